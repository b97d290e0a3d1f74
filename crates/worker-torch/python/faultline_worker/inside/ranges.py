"""How large a tensor's values are."""

from __future__ import annotations

import math
from typing import Any

import torch

NOT_FINITE = "not finite"
# The worst value of a tensor.
FINITE, INFINITE, NAN = range(3)
# On any other, a reduction of ours might warn, or be wrong itself.
TRUSTED = ("cpu", "cuda", "mps", "xpu")
LACKS_F16 = torch.__version__ < "2.2"


def memory(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def has_a_range(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() and tensor.numel() and tensor.element_size() > 1)


def ends(tensor: Any) -> tuple[float, float]:
    """Its least and its greatest value; NaN if it has one."""
    if tensor._is_zerotensor():
        return 0.0, 0.0
    own = tensor.detach() if tensor.device.type in TRUSTED else tensor.detach().cpu()
    if LACKS_F16 and own.dtype == torch.float16 and own.device.type == "cpu":
        own = own.float()
    low, high = torch.aminmax(own)
    return low.item(), high.item()


def range_of(tensor: Any) -> Any:
    """Coarsely, how large its values are and how far apart."""
    low, high = ends(tensor)
    if not (math.isfinite(low) and math.isfinite(high)):
        return NOT_FINITE
    largest = max(-low, high)
    return math.frexp(largest)[1] // 3, math.frexp((high - low) / (largest or 1))[1] // 3


def state_of_numbers(value: Any) -> int:
    if isinstance(value, (list, tuple)):
        return max(map(state_of_numbers, value), default=FINITE)
    if not isinstance(value, float) or math.isfinite(value):
        return FINITE
    return NAN if math.isnan(value) else INFINITE


def state_of(tensor: Any) -> int:
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.detach().resolve_conj())
    return state_of_numbers(ends(tensor)) if has_a_range(tensor) else FINITE


def are_finite(tensors: list[Any]) -> bool:
    return all(state_of(own) == FINITE for own in tensors)
