"""One op's call as a script case, with its tensors in a file beside it."""

from __future__ import annotations

import json
import os
from typing import Any

import torch

from ..check import replay
from ..check.evidence import Evidence
from ..tensors import NAMES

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


{inputs}
args = {args}
kwargs = {kwargs}
result = {name}(*args, **kwargs)
faultline.compare("result", {wrong}, saved["truth"], saved["honest"])
'''


class Source(str):
    """Python that stands for an argument."""

    def __repr__(self) -> str:
        return str(self)


def save(path: str, title: str, call: dict[str, Any], given: dict[str, Any], wrong: Evidence) -> list[str]:
    """`given` has the values of the call's inputs. Returns the names of the two files."""
    step, made = call["steps"][0], wrong.tensor
    sources = {}
    for number, own in enumerate(call["inputs"]):
        # A number on the CPU may meet tensors anywhere.
        on_device = call["device"] == "cpu" or given[own["name"]].dim() > 0
        sources[own["name"]] = Source(f"tensor({number}, {own['strides']}, {own['offset']}, {on_device})")
    args, kwargs = replay.arguments(step, {name: Source(name) for name in sources})
    leaf = f"[{made.leaf}]" if step.get("is_list") else ""
    text = SCRIPT.format(
        summary=json.dumps(f"{title} departs from its reference"),
        dtype=NAMES[wrong.named["actual"].dtype],
        inputs="\n".join(f"{name} = {source}" for name, source in sources.items()),
        name=replay.full_name(step),
        args=args,
        kwargs=kwargs,
        wrong=(f"result{leaf}" if made.variable == "result" else made.variable) + made.part,
    )
    references = {part: wrong.named.get(part) for part in ("truth", "honest")}
    torch.save({"inputs": [given[name].clone() for name in sources], **references}, f"{path}.pt")
    with open(f"{path}.py", "w", encoding="utf-8") as file:
        file.write(text)
    return [f"{os.path.basename(path)}.{extension}" for extension in ("py", "pt")]
