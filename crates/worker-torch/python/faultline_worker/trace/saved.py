"""One op's call as a script case, with its tensors in a file beside it."""

from __future__ import annotations

import json
import os
from typing import Any

import torch

from ..tensors import NAMES
from .calls import mapped, tensors_in

SCRIPT = '''# /// faultline
# backends = ["torch"]
# summary = {summary}
# dtypes = ["{dtype}"]
# symptom = ["wrong", "nonfinite"]
# ///
import pathlib

import faultline
import torch

saved = torch.load(pathlib.Path(__file__).with_suffix(".pt"))
inf, nan = float("inf"), float("nan")


def tensor(number, strides, offset, on_device):
    """A saved tensor, laid out in memory as it was in the model."""
    values = saved["inputs"][number]
    span = offset + 1 + sum(max(size - 1, 0) * stride for size, stride in zip(values.shape, strides))
    storage = values.new_zeros(span)
    places = torch.arange(span).as_strided(values.shape, strides, offset)
    storage[places.flatten()] = values.flatten()
    return storage.to(faultline.device() if on_device else "cpu").as_strided(values.shape, strides, offset)


args = {args}
kwargs = {kwargs}
result = {name}(*args, **kwargs)
faultline.compare("result", result, saved["truth"], saved["honest"])
'''


class Source(str):
    """Python that stands for an argument."""

    def __repr__(self) -> str:
        return str(self)


def save(path: str, title: str, name: str, call: Any, before: Any, results: dict[str, Any]) -> list[str]:
    """`before` has the values that the tensors of `call` had. Returns the names of the two files."""
    values = tensors_in(before)
    inputs: list[Any] = []

    def written(value: Any) -> Any:
        if isinstance(value, torch.device):
            return Source("faultline.device()")
        if not isinstance(value, torch.Tensor):
            return value
        inputs.append(values[len(inputs)].to(value.dtype).contiguous())
        # A number on the CPU may meet tensors anywhere.
        on_device = value.device.type != "cpu" or value.dim() > 0
        return Source(f"tensor({len(inputs) - 1}, {value.stride()}, {value.storage_offset()}, {on_device})")

    args, kwargs = mapped(written, call)
    summary = json.dumps(f"{title} departs from its reference")
    text = SCRIPT.format(
        summary=summary, dtype=NAMES[results["honest"].dtype], name=name, args=args, kwargs=kwargs
    )
    torch.save({"inputs": inputs, **results}, f"{path}.pt")
    with open(f"{path}.py", "w", encoding="utf-8") as file:
        file.write(text)
    return [f"{os.path.basename(path)}.{extension}" for extension in ("py", "pt")]
