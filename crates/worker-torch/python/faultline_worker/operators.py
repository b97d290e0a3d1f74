"""Which names are torch's operators. A file of steps is data: it may call these, and nothing else."""

from __future__ import annotations

import difflib
import inspect
import re
from functools import lru_cache, reduce
from typing import Any

import torch

from .failure import Failure

# Of `torch.ops`. Others talk to the network, read files or run code.
LIBRARIES = ("aten", "prims", "quantized", "mkldnn")
# The dispatcher has these, though they reach outside their tensors.
OUTSIDE = re.compile(r"from_file|_print|^_?(save|load)$")
# Tensor's methods that are operators under another name.
METHODS = re.compile(
    r"b?float(16)?|half|double|cfloat|cdouble|long|int|short|char|byte|bool|unique(_consecutive)?|lu"
    r"|__(get|set)item__|__(neg|pos|abs|invert|eq|ne|lt|le|gt|ge)__"
    r"|__[ri]?(add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift)__"
)
# A name that is this much like another is a slip, and no operator of a later release.
MISTYPED = 0.85


@lru_cache(maxsize=None)
def dispatched() -> frozenset[str]:
    """As `aten.add` and `aten.add.Tensor`. TorchScript's own, such as `aten.save`, are not among them."""
    overloads = [name.replace("::", ".") for name in torch._C._dispatch_get_all_op_names()]
    kept = [name for name in overloads if name.split(".")[0] in LIBRARIES]
    kept = [name for name in kept if not OUTSIDE.search(name.split(".")[1])]
    packets = [".".join(name.split(".")[:2]) for name in kept]
    return frozenset([*packets, *(name if name.count(".") == 2 else f"{name}.default" for name in kept)])


def resolved(name: str) -> Any:
    return reduce(lambda home, part: getattr(home, part, None), name.split(".")[1:], torch)


def is_operator(name: str) -> bool:
    if name.startswith("torch.ops."):
        return name[len("torch.ops.") :] in dispatched()
    home, _, last = name.rpartition(".")
    prefix = home[len("torch.") :] + "_" if home in ("torch.linalg", "torch.fft", "torch.special") else ""
    if f"aten.{prefix}{last}" in dispatched():
        return callable(resolved(name))
    if home == "torch.Tensor":
        return bool(METHODS.fullmatch(last)) and callable(resolved(name))
    if home == "torch":
        return last in torch.functional.__all__
    own = None if last.startswith("_") else resolved(name)
    is_written_there = inspect.isfunction(own) and own.__module__.startswith(home)
    return is_written_there or (inspect.isbuiltin(own) and own.__module__ == "torch._C._nn")


def all_operators() -> list[str]:
    homes = ["torch", *(f"torch.{own}" for own in ("Tensor", "nn.functional", "linalg", "fft", "special"))]
    names = [f"{home}.{last}" for home in homes for last in dir(resolved(home))]
    return [*filter(is_operator, names), *(f"torch.ops.{name}" for name in sorted(dispatched()))]


def nearest_operator(name: str) -> tuple[str, float]:
    """With how alike the two are. The right name in the wrong module is as near as can be."""

    def parts(own: str) -> tuple[str, str]:
        cut = 3 if own.startswith("torch.ops.") else own.count(".")
        return ".".join(own.split(".")[:cut]), ".".join(own.split(".")[cut:]).lower()

    def likeness(other: str) -> tuple[float, bool]:
        ratio = difflib.SequenceMatcher(None, parts(name)[1], parts(other)[1]).ratio()
        return ratio, parts(name)[0] == parts(other)[0]

    is_overload = name.startswith("torch.ops.")
    best = max((own for own in all_operators() if own.startswith("torch.ops.") == is_overload), key=likeness)
    return best, likeness(best)[0]


class Refused(Failure):
    """A call that this torch does not have. Unless it is a slip, another release may."""

    def __init__(self, message: str, is_slip: bool) -> None:
        super().__init__("unsupported", message)
        self.is_slip = is_slip


def require(name: str) -> None:
    if is_operator(name):
        return
    if resolved(name) is not None:
        raise Refused(f"`{name}` is no operator; steps call only operators, so write a script", True)
    nearest, likeness = nearest_operator(name)
    words = f"torch {torch.__version__} has no operator `{name}`; did you mean `{nearest}`?"
    raise Refused(words, likeness >= MISTYPED)


def schemas(name: str) -> list[Any]:
    parts = name.split(".")
    if parts[1] == "ops":
        return list(torch._C._jit_get_schemas_for_operator(f"{parts[2]}::{parts[3]}"))
    prefix = f"{parts[1]}_" if parts[1] in ("linalg", "fft", "special") else ""
    return list(torch._C._jit_get_schemas_for_operator(f"aten::{prefix}{parts[-1]}"))


def parameters(name: str) -> list[str]:
    own = resolved(name)
    if inspect.isfunction(own):
        named = inspect.signature(own).parameters.values()
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in named):
            return [parameter.name for parameter in named]
    found = {argument.name for schema in schemas(name) for argument in schema.arguments}
    return sorted(found if name.startswith("torch.ops.") else {"input", "out", *found} - {"self"})


def wrong_arguments(name: str, keywords: list[str], error: BaseException) -> Refused | None:
    """If `error` says that the operator takes no such arguments."""
    said = " ".join(str(error).split())
    by_schema = re.search(r"Declaration: |Overloaded torch operator|failed to match any schema", said)
    if not (by_schema or (isinstance(error, TypeError) and re.search(r"\w\(\) ?:? |\w\(\):", said))):
        return None
    valid = parameters(name)
    for keyword in (keyword for keyword in keywords if valid and keyword not in valid):
        nearest = difflib.get_close_matches(keyword, valid, 1, 0)[0]
        words = f"`{name}` has no argument `{keyword}`; did you mean `{nearest}`? It has {', '.join(valid)}"
        return Refused(words, difflib.SequenceMatcher(None, keyword, nearest).ratio() >= MISTYPED)
    return Refused(f"`{name}` does not take these arguments: {said[:400]}", False)
