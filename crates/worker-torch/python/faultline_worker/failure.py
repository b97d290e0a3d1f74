"""From an exception to the protocol's kinds of failure."""

from __future__ import annotations

import re

OUT_OF_MEMORY = (
    "DefaultCPUAllocator: can't allocate memory",
    "DefaultCPUAllocator: not enough memory",
)
LOST = ("DEVICE_LOST", "device instance has been suspended", "GPU will not respond to more commands")
UNSUPPORTED = re.compile(
    r"not (currently |yet )?implemented|not supported|does(n't| not) support|unsupported (dtype|scalar)"
    r"|module 'torch[\w.]*' has no attribute",
    re.IGNORECASE,
)
LONGEST = 600


class Failure(BaseException):
    """Ends a job. It is no `Exception`, so that a script's own handlers let it pass."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind, "message": str(self)}


def signature(error: BaseException) -> str:
    """The exception's type and message, on one line."""
    message = " ".join(str(error).split())[:LONGEST]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def classify(error: BaseException, out_of_memory: tuple[str, ...] = (), *, in_op: bool = False) -> Failure:
    """Only an op's error can mean `unsupported`: a script says so itself."""
    text = signature(error)
    if isinstance(error, MemoryError) or any(phrase in text for phrase in OUT_OF_MEMORY + out_of_memory):
        return Failure("oom", text)
    if any(phrase in text for phrase in LOST):
        return Failure("lost", text)
    if in_op and (isinstance(error, NotImplementedError) or UNSUPPORTED.search(text)):
        return Failure("unsupported", text)
    return Failure("error", text)
