"""Times a pipeline's steps, and has its ops and its result judged."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Callable, Iterator
from unittest import mock

import torch

import faultline

from . import pictures


def parts(pipeline: Any) -> dict[str, Any]:
    return {name: part for name, part in pipeline.components.items() if isinstance(part, torch.nn.Module)}


@contextmanager
def timed(model: Any, label: str) -> Iterator[None]:
    """Each call of `model` is an iteration, as in the pipeline's own progress bar."""
    with ExitStack() as lap:

        def start(*_: Any) -> None:
            lap.enter_context(faultline.lap(label))

        with model.register_forward_pre_hook(start), model.register_forward_hook(lambda *_: lap.close()):
            yield


@contextmanager
def same_noise() -> Iterator[None]:
    """torch draws other noise for each dtype and device. Here every run gets the same."""
    randn, generator, cell = torch.randn, torch.Generator().manual_seed(faultline.seed()), faultline.dtype()

    def draw(*size: Any, dtype: Any = None, device: Any = None, **_: Any) -> Any:
        return randn(*size, generator=generator).to(cell).to(device=device, dtype=dtype or torch.float32)

    with mock.patch.object(torch, "randn", draw):
        yield


def check(name: str, models: dict[str, Any], generate: Callable[[], Any], result: Any) -> None:
    """`result` is what `generate` gave on the device. This leaves the models on the CPU, in f32."""
    with faultline.trace(models):
        generate()
    for model in models.values():
        # Not the model's own `to`, which warns of a cast.
        torch.nn.Module.to(model.cpu(), torch.float32)
    with faultline.rounded(models, None):
        truth = generate()
    with faultline.rounded(models, faultline.dtype()):
        honest = generate()
    # A picture is judged by whole channels, since a right one's errors gather in some of its rows.
    rows = [tensor.flatten(2 if tensor.dim() > 3 else -1) for tensor in (result, truth, honest)]
    faultline.compare(name, rows[0], rows[1], rows[2], whole_model=True)
    if result.dim() == 4:
        pictures.attach(result, truth, honest)
