"""A trained model from the Hugging Face Hub, on an input of the kind that it was trained on."""

from __future__ import annotations

from typing import Any

import torch
import transformers

import faultline
from faultline_worker.failure import Failure, signature

from . import checks

TEXT = "The keeper climbed the tower at dusk, trimmed the wick, and wrote the weather into the log."
CALLS = 4


def scene() -> Any:
    """Smooth shapes with some grain, at the scale of a normalised photograph."""
    generator = torch.Generator().manual_seed(faultline.seed())
    coarse, grain = (torch.randn(1, 3, side, side, generator=generator) for side in (7, 224))
    return torch.nn.functional.interpolate(coarse, size=224, mode="bicubic") + grain / 10


def main(name: str, reads_text: bool) -> None:
    kind = transformers.AutoModelForCausalLM if reads_text else transformers.AutoModelForImageClassification
    try:
        model = kind.from_pretrained(name).eval().to(faultline.dtype()).to(faultline.device())
        tokenizer = transformers.AutoTokenizer.from_pretrained(name) if reads_text else None
    except OSError as error:
        raise Failure("unavailable", f"cannot download {name} ({signature(error)[:200]})") from error
    given = (
        scene().to(faultline.dtype()) if tokenizer is None else tokenizer(TEXT, return_tensors="pt").input_ids
    )

    def infer() -> Any:
        return model(given.to(model.device, given.dtype if reads_text else model.dtype)).logits.cpu()

    with checks.timed(model, "forward"):
        logits = [infer() for _ in range(CALLS)][-1]
    faultline.measured()
    checks.check("logits", {name.rsplit("/", 1)[-1]: model}, infer, logits)
