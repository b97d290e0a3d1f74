"""SDXL with the attention that reads an uninitialised buffer, with and without the four workarounds."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Callable
from unittest import mock

import torch

import faultline

from . import checks, sdxl

TIMED_STEPS = 8


def in_f32(op: Callable[..., Any], seen: Callable[[Any], None]) -> Callable[..., Any]:
    def widened(first: Any, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        def wide(value: Any) -> Any:
            return value.float() if isinstance(value, torch.Tensor) and value.element_size() < 4 else value

        result = op(wide(first), *map(wide, args), **{key: wide(value) for key, value in kwargs.items()})
        seen(result)
        return result.to(first.dtype) if out is None else out.copy_(result)

    return widened


def main(head: int, size: tuple[int, int], steps: int, workarounds: bool) -> None:
    pipeline = sdxl.load(head, "bmm")
    told: list[bool] = []

    def prove(result: Any) -> None:
        if not told:
            told.append(True)
            faultline.inspect("layer_norm", result)

    permute, functional = torch.Tensor.permute, torch.nn.functional
    patches = [
        (functional, "layer_norm", in_f32(functional.layer_norm, prove)),
        (torch, "lerp", in_f32(torch.lerp, lambda _: None)),
        (torch.Tensor, "lerp", in_f32(torch.Tensor.lerp, lambda _: None)),
        (torch.Tensor, "permute", lambda *args, **kwargs: permute(*args, **kwargs).contiguous()),
        (torch, "empty", torch.zeros),
    ]
    with ExitStack() as undo:
        for patch in patches if workarounds else []:
            undo.enter_context(mock.patch.object(*patch))
        with checks.timed(pipeline.unet, "unet"):
            # Several pictures, since a workaround's cost takes more than a sample or two.
            for _ in range(max(1, TIMED_STEPS // steps)):
                picture = sdxl.generate(pipeline, size, steps, brief=False)
        sdxl.check(pipeline, size, steps, False, picture)
