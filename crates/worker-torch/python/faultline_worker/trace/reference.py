"""The same op on the CPU, in a wider dtype."""

from __future__ import annotations

from typing import Any

import torch

# Whole models have sums of thousands of terms, which every kernel adds in an order of its own.
F32_ROUNDINGS = 128
# As in the runner's judge, which has the last word on whatever this lets through.
MULTIPLE = 4


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def rounding(dtype: Any) -> float:
    return float(torch.finfo(dtype).eps) / 2 * (F32_ROUNDINGS if dtype == torch.float32 else 1)


def widened(wide: Any, value: Any) -> Any:
    """A copy, since the op may overwrite its argument."""
    if isinstance(value, torch.Tensor):
        hosted = value.detach().cpu()
        return hosted.to(wide if is_float(value) else value.dtype, copy=True)
    if isinstance(value, torch.dtype) and value.is_floating_point:
        return wide
    return torch.device("cpu") if isinstance(value, torch.device) else value


def jittered(dtype: Any, value: Any) -> Any:
    """Each element one rounding up or down: what the roundings inside a right kernel may amount to."""
    if not is_float(value):
        return value
    signs = torch.randint(2, value.shape, generator=torch.Generator().manual_seed(value.numel())) * 2 - 1
    return value * (1 + rounding(dtype) * signs.to(value.dtype))


def stands_out(actual: Any, truth: Any, honest: Any) -> bool:
    """Whether any row is far enough from the truth for the runner to judge it."""
    if actual.shape != truth.shape:
        return True
    if actual.numel() == 0:
        return False
    known = truth.isfinite() & honest.isfinite()
    rows = [actual.to(truth.dtype) - truth, honest.to(truth.dtype) - truth, truth]
    if not known.all():
        rows = [row.where(known, row.new_zeros(())) for row in rows]
    error, honest_error, size = (torch.atleast_1d(row).norm(dim=-1) for row in rows)
    return not (error <= MULTIPLE * torch.maximum(honest_error, rounding(actual.dtype) * size)).all()
