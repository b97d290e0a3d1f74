"""Calls, written down so that another process can make them again."""

from __future__ import annotations

import struct
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from ..tensors import NAMES, leaves, plain
from ..trace.calls import tensors_in
from ..trace.reference import DRAWS, Unchecked
from .ops import Facts, may_be_coarse

# Of the inputs together, and of the results: 256 MiB in f64, or more where it is checked in slices.
MOST_VALUES, MOST_IN_SLICES = 1 << 25, 1 << 28
MOST_STEPS = 900
TOO_LARGE = "it is too large"
NOT_PLAIN = "it has a tensor that is sparse, nested, of a subclass or of a rare dtype"


def is_plain(tensor: Any) -> bool:
    is_dense = tensor.layout == torch.strided and not (tensor.is_meta or tensor.is_nested)
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_dense and tensor.dtype in NAMES


def most_values(facts: Facts) -> int:
    return MOST_IN_SLICES if facts.can_be_sliced else MOST_VALUES


def require_plain(tensors: list[Any], most: int = MOST_VALUES) -> None:
    if not all(map(is_plain, tensors)):
        raise Unchecked(NOT_PLAIN)
    if sum(own.numel() for own in tensors) > most:
        raise Unchecked(TOO_LARGE)


class Tape:
    """With `copies`, it keeps its inputs as they are now. Otherwise they have to be saved at once."""

    def __init__(self, copies: bool, most: int = MOST_VALUES) -> None:
        self._most = most
        self.values: dict[str, Any] = {}
        self.inputs: list[dict[str, Any]] = []
        self.steps: list[dict[str, Any]] = []
        # Of a custom function: the name of each that is a tensor.
        self.arguments: list[str | None] = []
        self.is_coarse = False
        self.device = "cpu"
        # Why it cannot stand for the code that it has followed.
        self.gap: str | None = None
        self._copies, self._names, self._size = copies, WeakIdKeyDictionary(), 0

    def name(self, tensor: Any) -> str:
        """A tensor that it has not met is an input."""
        if tensor not in self._names:
            require_plain([tensor], self._most)
            self._size += tensor.numel()
            if self._size > self._most:
                raise Unchecked(TOO_LARGE)
            name = self._names[tensor] = f"x{len(self.inputs)}"
            self.values[name] = plain(tensor).clone() if self._copies else tensor
            self.inputs.append({"name": name, "strides": tensor.stride(), "offset": tensor.storage_offset()})
            self.device = self.device if tensor.device.type == "cpu" else tensor.device.type
        return str(self._names[tensor])

    def has(self, tensor: Any) -> bool:
        return tensor in self._names

    def _written(self, value: Any) -> Any:
        """As the Rust side's `Argument`."""
        if isinstance(value, torch.Tensor):
            return {"tensor": self.name(value)}
        if isinstance(value, (list, tuple)):
            return {"list": [self._written(own) for own in value]}
        if isinstance(value, float):
            return {"number": int.from_bytes(struct.pack("<d", value), "little")}
        if isinstance(value, complex):
            return {"complex": [self._written(part)["number"] for part in (value.real, value.imag)]}
        if isinstance(value, torch.dtype) and value in NAMES:
            return {"dtype": NAMES[value]}
        if isinstance(value, torch.memory_format):
            return {"memory_format": str(value).split(".")[1]}
        if value is None or isinstance(value, (torch.device, torch.layout)):
            return "none"
        if type(value) not in KINDS:
            raise Unchecked("it has an argument that cannot be written down")
        return {KINDS[type(value)]: value}

    def add(self, facts: Facts, args: Any, kwargs: Any) -> None:
        if not facts.is_torchs:
            raise Unchecked("it is an extension's op")
        if facts.draws(args, kwargs):
            raise Unchecked(DRAWS)
        if len(self.steps) >= MOST_STEPS:
            raise Unchecked(TOO_LARGE)
        self.write(facts.name, facts.short, args, kwargs)

    def write(self, name: str, short: str, args: Any, kwargs: Any) -> None:
        written = list(map(self._written, args))
        named = {key: self._written(own) for key, own in kwargs.items() if key not in PLACING}
        self.steps.append({"op": name, "args": written, "kwargs": named, "out": []})
        if any(own.dtype == torch.float32 for own in tensors_in(args)):
            self.is_coarse |= may_be_coarse(short, self.device)

    def bind(self, result: Any) -> None:
        """Names what the last step has returned."""
        listed = result if isinstance(result, (list, tuple)) else [] if result is None else [result]
        self.steps[-1]["is_list"] = listed is result
        for at, own in enumerate(listed):
            name = f"y{len(self.steps) - 1}_{at}"
            self.steps[-1]["out"].append(name)
            if isinstance(own, torch.Tensor):
                self._names[own] = name
                self.device = self.device if own.device.type == "cpu" else own.device.type
            elif leaves(own, numbers=False):
                raise Unchecked("its results are nested")


KINDS = {bool: "flag", int: "integer", str: "text"}
PLACING = ("device", "layout", "pin_memory", "non_blocking")
