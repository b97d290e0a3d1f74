"""A call that a followed program has written down, made again on the CPU."""

from __future__ import annotations

import struct
from functools import reduce
from typing import Any

import torch

from ..tensors import DTYPES
from . import kinds, public


def number(bits: int) -> float:
    return float(struct.unpack("<d", bits.to_bytes(8, "little"))[0])


def value_of(written: Any, variables: dict[str, Any]) -> Any:
    if written == "none":
        return None
    ((kind, own),) = written.items()
    readers = {
        "tensor": variables.__getitem__,
        "list": lambda items: [value_of(item, variables) for item in items],
        "number": number,
        "complex": lambda parts: complex(*map(number, parts)),
        "dtype": DTYPES.__getitem__,
        "memory_format": lambda name: getattr(torch, name),
    }
    return readers[kind](own) if kind in readers else own  # type: ignore[operator]


def op_of(step: dict[str, Any]) -> Any:
    return reduce(getattr, step["op"].split("."), torch.ops)


def names_of(call: dict[str, Any]) -> list[str]:
    return [kinds.plain_name(op_of(step)) for step in call["steps"]]


def run(call: dict[str, Any], variables: dict[str, Any]) -> Any:
    """Adds each step's results to `variables`, and returns those of the last."""
    result = None
    for step in call["steps"]:
        op, args = op_of(step), [value_of(own, variables) for own in step["args"]]
        kwargs = {key: value_of(own, variables) for key, own in step["kwargs"].items()}
        # The slope of a function's values goes through it.
        result = args[0] if kinds.plain_name(op) == "detach" else public.call(op, args, kwargs)
        variables.update(zip(step["out"], result if isinstance(result, (list, tuple)) else [result]))
    return result
