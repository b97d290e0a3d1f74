"""One of OpInfo's samples as a call that a case file can make."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .. import operators, tensors
from ..trace.calls import mapped

# They say where a new tensor goes, which is for the backend to decide.
PLACING = ("device", "requires_grad", "layout", "pin_memory")


class Unwritable(Exception):
    """Says why."""


@dataclass(eq=False)
class Call:
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # Each once, in the order of the arguments.
    tensors: list[Any]

    def place(self, tensor: Any) -> int:
        return next(at for at, own in enumerate(self.tensors) if own is tensor)

    def written(self, value: Any) -> Any:
        """As `Argument` of the crate `program` is."""
        if isinstance(value, torch.Tensor):
            return {"tensor": str(self.place(value))}
        if isinstance(value, (list, tuple)):
            return {"list": [self.written(item) for item in value]}
        if isinstance(value, (bool, str)):
            return {"flag" if isinstance(value, bool) else "text": value}
        if isinstance(value, int) and -(2**63) <= value < 2**63:
            return {"integer": int(value)}
        if isinstance(value, float):
            return {"number": bits(value)}
        if isinstance(value, complex):
            return {"complex": [bits(value.real), bits(value.imag)]}
        if isinstance(value, torch.dtype) and value in tensors.NAMES:
            return {"dtype": tensors.NAMES[value]}
        if isinstance(value, torch.memory_format):
            return {"memory_format": str(value).rpartition(".")[2]}
        if value is None:
            return "none"
        raise Unwritable("a case file cannot state its arguments")

    def signature(self) -> str:
        shapes = [(own.shape, own.dtype) for own in self.tensors]
        return repr((self.name, shapes, self.written(self.args), self.written(list(self.kwargs.items()))))

    def run(self, given: list[Any], sizes: dict[int, int] | None = None) -> Any:
        """On other tensors; and with each integer that is a key of `sizes` replaced."""

        def other(own: Any) -> Any:
            if isinstance(own, torch.Tensor):
                return given[self.place(own)]
            return (sizes or {}).get(own, own) if type(own) is int else own

        args, kwargs = mapped(other, (self.args, self.kwargs))
        return operators.resolved(self.name)(*args, **kwargs)


def bits(value: float) -> int:
    return int(struct.unpack("<Q", struct.pack("<d", value))[0])


@lru_cache(maxsize=None)
def names_by_function() -> dict[Any, str]:
    return {operators.resolved(name): name for name in operators.all_operators() if ".ops." not in name}


def overload_name(function: Any) -> str | None:
    is_one = isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket))
    return f"torch.ops.{function}" if is_one and operators.is_operator(f"torch.ops.{function}") else None


class Listening(TorchFunctionMode):  # type: ignore[misc]
    """Hears the outermost calls that a test's own wrapper of an op makes."""

    def __init__(self) -> None:
        super().__init__()
        self.heard: list[tuple[str, Any, Any]] = []

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = overload_name(function) or names_by_function().get(function)
        if name and name.rpartition(".")[2] not in ("size", "dim", "numel"):
            self.heard.append((name, args, kwargs or {}))
        return function(*args, **(kwargs or {}))


def named(info: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Any, Any]:
    if overload := overload_name(info.op):
        return overload, args, kwargs
    homes = [own for own in (f"torch.{info.name}", f"torch.Tensor.{info.name}") if is_operator(own)]
    for name in homes:
        if operators.resolved(name) is info.op:
            return name, args, kwargs
    if not homes and info.op is operators.resolved(f"torch.{info.name}"):
        raise Unwritable("it is a function in Python, and no operator")
    with Listening() as listening:
        try:
            info.op(*args, **kwargs)
        except Exception as error:
            raise Unwritable("torch refuses its own sample") from error
    last = info.name.rpartition(".")[2].strip("_")
    own = [call for call in listening.heard if call[0].rpartition(".")[2].strip("_") == last]
    if not own and len(listening.heard) != 1:
        raise Unwritable("its test is no single call of an operator")
    call: tuple[str, Any, Any] = (own or listening.heard)[-1]
    return call


def is_operator(name: str) -> bool:
    return operators.resolved(name) is not None and operators.is_operator(name)


def plain(value: Any) -> Any:
    return tuple(map(plain, value)) if isinstance(value, (list, tuple)) else value


def call_of(info: Any, sample: Any) -> Call:
    name, args, kwargs = named(info, (sample.input, *sample.args), sample.kwargs)
    kwargs = {key: plain(own) for key, own in kwargs.items() if key not in PLACING}
    given = {id(own): own for own in tensors.leaves([args, list(kwargs.values())], numbers=False)}
    if any(own.layout != torch.strided or own.dtype not in tensors.NAMES for own in given.values()):
        raise Unwritable("it takes sparse tensors, or a dtype that case files lack")
    call = Call(name, plain(args), kwargs, list(given.values()))
    call.signature()
    return call
