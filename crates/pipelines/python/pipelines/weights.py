"""Where a pipeline's weights come from: the user's model, or a seed."""

from __future__ import annotations

from typing import Any, Callable

import torch
from diffusers import DiffusionPipeline

import faultline
from faultline_worker.failure import Failure, signature


def unreadable(model: str, error: Exception) -> Failure:
    remedy = "give --model a diffusers folder, or an ID that this machine can download"
    return Failure("unavailable", f"cannot load {model} ({signature(error)[:200]}); {remedy}")


def choose(kind: Any) -> str | None:
    """The one of `--model` that is such a pipeline; `None` for random weights."""
    found = []
    for model in faultline.models():
        try:
            found.append(DiffusionPipeline.load_config(model).get("_class_name"))
        except Exception as error:
            raise unreadable(model, error) from error
        if found[-1] == kind.__name__:
            return model
    if found:
        faultline.unsupported(
            f"it needs a {kind.__name__}, and --model is a {' and a '.join(map(str, found))}"
        )
    return None


def load(kind: Any, small: Callable[[], Any]) -> Any:
    """On the backend's device, in the cell's dtype."""
    model = choose(kind)
    if model is None:
        torch.manual_seed(faultline.seed())
        pipeline = small()
    else:
        try:
            pipeline = kind.from_pretrained(model, torch_dtype=faultline.dtype())
        # What diffusers raises for a folder that lacks a part, or has a wrong one.
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise unreadable(model, error) from error
    pipeline.set_progress_bar_config(disable=True)
    for part in pipeline.components.values():
        if isinstance(part, torch.nn.Module):
            torch.nn.Module.to(part.eval(), faultline.dtype()).to(faultline.device())
    return pipeline
