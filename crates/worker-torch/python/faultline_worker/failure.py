"""From an exception to the protocol's kinds of failure."""

from __future__ import annotations

import re
import traceback
from typing import Callable

OUT_OF_MEMORY = (
    "DefaultCPUAllocator: can't allocate memory",
    "DefaultCPUAllocator: not enough memory",
)
LOST = re.compile(
    "DEVICE_LOST|887A000[56]|CL_OUT_OF_RESOURCES|Command buffer execution failed(?!: Insufficient Memory)"
    "|device instance has been suspended|GPU will not respond to more commands"
    # After one of these, every CUDA or HIP call of the process fails.
    "|(CUDA|HIP) error: (an illegal|misaligned address|device-side assert|unspecified launch failure"
    "|the launch timed out|uncorrectable|invalid program counter|hardware stack error"
    "|operation not supported on global/shared address space)"
)
UNSUPPORTED = re.compile(
    r"not (currently |yet )?implemented|not supported|does(n't| not) support|unsupported (dtype|scalar)"
    r"|module 'torch[\w.]*' has no attribute",
    re.IGNORECASE,
)
COMMENT = re.compile(r"""\s+#[^'"]*$""")


class Failure(BaseException):
    """Ends a job. It is no `Exception`, so that a script's own handlers let it pass."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "message": str(self)}


def signature(error: BaseException) -> str:
    """The exception's type and its whole message. The runner shortens it after matching it."""
    kind = type(error).__name__
    if isinstance(error, AssertionError) and kind != "AssertionError":
        kind = f"AssertionError ({kind})"
    try:
        message = "\n".join([str(error), *getattr(error, "__notes__", [])]).strip()
    except Exception:
        message = ""
    if not message and isinstance(error, AssertionError) and error.__traceback__:
        message = COMMENT.sub("", traceback.extract_tb(error.__traceback__)[-1].line or "")
    return f"{kind}: {message}" if message else kind


def chain(error: BaseException, follows: Callable[[BaseException], bool]) -> list[BaseException]:
    """The exception, those that it wraps or groups, and where `follows` says, the one being handled."""
    found = [error]
    for own in found:
        members = getattr(own, "exceptions", ()) if "ExceptionGroup" in type(own).__name__ else ()
        handled = own.__context__ if follows(own) else None
        for inner in (own.__cause__, getattr(own, "inner_exception", None), handled, *members):
            if isinstance(inner, BaseException) and not any(inner is known for known in found):
                found.append(inner)
    return found


def classify(error: BaseException, out_of_memory: tuple[str, ...] = (), *, in_op: bool = False) -> Failure:
    """Only an op's error can mean `unsupported`: a script says so itself."""
    text = "; from ".join(map(signature, chain(error, lambda own: not own.__suppress_context__)))
    if isinstance(error, MemoryError) or any(phrase in text for phrase in OUT_OF_MEMORY + out_of_memory):
        return Failure("oom", text)
    if LOST.search(text):
        return Failure("lost", text)
    if in_op and (isinstance(error, NotImplementedError) or UNSUPPORTED.search(text)):
        return Failure("unsupported", text)
    return Failure("error", text)
