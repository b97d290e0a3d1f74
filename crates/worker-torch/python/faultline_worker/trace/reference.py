"""What the references of a call share."""

from __future__ import annotations

from typing import Any

import torch

DRAWS = "it draws random numbers"


class Unchecked(Exception):
    """Says why a call has no reference."""


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def tame(value: Any) -> Any:
    """Without its infinities, and as a mask, without anything masked."""
    if is_float(value):
        return value.where(~value.isinf(), value.sign())
    is_mask = isinstance(value, torch.Tensor) and value.dtype == torch.bool
    return torch.ones_like(value) if is_mask else value
