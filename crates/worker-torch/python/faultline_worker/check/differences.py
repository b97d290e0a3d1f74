"""Finite differences, the second opinion on a derivative: every dtype shares autograd's formulas."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import torch

from .modes import reals

# Of the size of the inputs.
STEPS = (1e-4, 1e-6)
NOISE = 1e-14
# From smaller inputs, the steps would be subnormal.
SMALLEST = 1e-290
# The elements of a gradient that are tried one by one, and the input values that all those tries may take.
MOST_PLACES, MOST_VALUES = 48, 1 << 21


class Slope(NamedTuple):
    value: Any
    # How far off it may be.
    error: Any
    # It is the same from both sides and at both steps.
    is_smooth: Any

    def contradicts(self, derivative: Any) -> Any:
        return self.is_smooth & ~(
            (derivative - self.value).abs() <= 16 * self.error + 1e-4 * self.value.abs()
        )


def slope(along: Callable[[float], Any], size: float, weights: Any = None) -> Slope:
    """Of a function of one number, at 0; with `weights`, of the weighted sum of its values."""
    # Over a long step, any bounded function seems flat.
    middle, found, flat = along(0.0), [], 1e-9 / max(size, 1)
    for step in (own * size for own in STEPS):
        ahead, behind = (along(step) - middle) / step, (middle - along(-step)) / step
        noise = NOISE * middle.abs() / step
        if weights is not None:
            # A value that does not move is no part of it. One that is not finite has no slope to measure.
            still = (weights == 0) | ((ahead == 0) & (behind == 0) & (middle.abs() < 1e3) & (noise < 1e-3))
            ahead, behind, noise = ((own * weights).masked_fill(still, 0) for own in (ahead, behind, noise))
            ahead, behind, noise = ahead.sum(), behind.sum(), noise.norm()
        found.append(((ahead + behind) / 2, (ahead - behind).abs() + noise + flat))
    (coarse, coarse_error), (fine, fine_error) = found
    value, error = fine.where(fine_error < coarse_error, coarse), fine_error.minimum(coarse_error)
    if size < SMALLEST:
        error = error + float("inf")
    typical = value.abs().nan_to_num(0, 0, 0).mean() + value.abs() if value.numel() else value
    is_steady = (coarse - fine).abs() <= coarse_error + fine_error
    return Slope(
        value,
        error + (coarse - fine).abs().minimum(16 * error),
        is_steady & (error <= 1e-3 * typical + 100 * flat),
    )


def size_of(tensor: Any) -> float:
    sizes = reals(tensor).abs()
    sizes = sizes[sizes.isfinite() & (sizes > 0)]
    return float(sizes.median()) if sizes.numel() else 1.0


def places_to_try(gradient: Any, cost: int) -> list[int]:
    """Those that are not finite, and others from the first to the last."""
    flat = reals(gradient).flatten()
    count = min(len(flat), max(2, min(MOST_PLACES, MOST_VALUES // max(cost, 1))))
    spread = torch.linspace(0, len(flat) - 1, count, dtype=torch.float64).long().tolist()
    return sorted({*(~flat.isfinite()).nonzero().flatten()[:8].tolist(), *spread})
