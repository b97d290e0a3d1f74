"""A call that a followed program has written down, made again on the CPU."""

from __future__ import annotations

import struct
from functools import reduce
from typing import Any, Callable

import torch

from ..tensors import DTYPES
from ..trace.attention import written_out
from . import kinds, public


def number(bits: int) -> float:
    return float(struct.unpack("<d", bits.to_bytes(8, "little"))[0])


def value_of(written: Any, variables: dict[str, Any]) -> Any:
    if written == "none":
        return None
    ((kind, own),) = written.items()
    readers: dict[str, Callable[[Any], Any]] = {
        "tensor": variables.__getitem__,
        "list": lambda items: [value_of(item, variables) for item in items],
        "number": number,
        "complex": lambda parts: complex(*map(number, parts)),
        "dtype": DTYPES.__getitem__,
        "memory_format": lambda name: getattr(torch, name),
    }
    return readers[kind](own) if kind in readers else own


def is_aten(step: dict[str, Any]) -> bool:
    """Otherwise it is one of torch's functions, for which a script has put in one of its own."""
    return not step["op"].startswith("torch.")


def full_name(step: dict[str, Any]) -> str:
    return f"torch.ops.{step['op']}" if is_aten(step) else str(step["op"])


def op_of(step: dict[str, Any]) -> Any:
    return reduce(getattr, full_name(step).split(".")[1:], torch)


def arguments(step: dict[str, Any], variables: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    args = [value_of(own, variables) for own in step["args"]]
    return args, {key: value_of(own, variables) for key, own in step["kwargs"].items()}


def names_of(call: dict[str, Any]) -> list[str]:
    return [kinds.plain_name(op_of(step)) for step in call["steps"]]


def run(call: dict[str, Any], variables: dict[str, Any]) -> Any:
    """Adds each step's results to `variables`, and returns those of the last."""
    result = None
    for step in call["steps"]:
        op, (args, kwargs) = op_of(step), arguments(step, variables)
        if not is_aten(step):
            return (written_out if step["op"].endswith("attention") else op)(*args, **kwargs)
        # The slope of a function's values goes through it.
        result = args[0] if kinds.plain_name(op) == "detach" else public.call(op, args, kwargs)
        variables.update(zip(step["out"], result if isinstance(result, (list, tuple)) else [result]))
    return result
