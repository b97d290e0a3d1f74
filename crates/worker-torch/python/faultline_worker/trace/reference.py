"""The same op on the CPU, in a wider dtype."""

from __future__ import annotations

from functools import partial
from itertools import product
from typing import Any, Callable

import torch

from .calls import mapped, tensors_in

# Whole models have sums of thousands of terms, which every kernel adds in an order of its own.
F32_ROUNDINGS = 128
# In fewer values than this, one honest run may be close to the truth by luck.
FEW = 32
DRAWS = 4


class Unchecked(Exception):
    """Says why a call has no reference."""


def is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point())


def hosted(value: Any) -> Any:
    """A copy, since the op may overwrite its argument."""
    if isinstance(value, torch.Tensor):
        return value.detach().to(torch.device("cpu"), copy=True)
    return torch.device("cpu") if isinstance(value, torch.device) else value


def jittered(dtype: Any, value: Any, draw: int = 0, way: int = 1) -> Any:
    """Each element one rounding up or down: what the roundings inside a right kernel may amount to."""
    if not is_float(value):
        return value
    rounding = float(torch.finfo(dtype).eps) / 2 * (F32_ROUNDINGS if torch.finfo(dtype).bits > 16 else 1)
    generator = torch.Generator().manual_seed(value.numel() + draw)
    signs = torch.randint(2, value.shape, generator=generator) * 2 - 1
    return value * (1 + way * rounding * signs.to(value.dtype))


def tame(value: Any) -> Any:
    """Without its infinities, and as a mask, without anything masked."""
    if is_float(value):
        return value.where(~value.isinf(), value.sign())
    is_mask = isinstance(value, torch.Tensor) and value.dtype == torch.bool
    return torch.ones_like(value) if is_mask else value


class Reference:
    """`call` has the op's arguments on the CPU, as they were before it ran."""

    def __init__(self, op: Callable[..., Any], call: Any, dtype: Any) -> None:
        self._op, self._call, self._dtype = op, call, dtype
        narrow = torch.finfo(dtype).bits < 32 and all(
            own.element_size() < 4 for own in tensors_in(call) if is_float(own)
        )
        self._wide = torch.float32 if narrow else torch.float64
        self.truth = self._run(lambda value: value)
        if not bool(self.truth.isfinite().all()) and narrow:
            # It may have overflowed inside.
            self._wide = torch.float64
            self.truth = self._run(lambda value: value)

    def _widened(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.to(self._wide if is_float(value) else value.dtype, copy=True)
        return self._wide if isinstance(value, torch.dtype) and value.is_floating_point else value

    def _run(self, change: Callable[[Any], Any]) -> Any:
        args, kwargs = mapped(lambda value: change(self._widened(value)), self._call)
        state = torch.get_rng_state()
        try:
            with torch.autocast("cpu", enabled=False):
                result = self._op(*args, **kwargs).cpu()
        except Exception as error:
            raise Unchecked("the reference refuses it") from error
        finally:
            drew = not torch.equal(state, torch.get_rng_state())
            torch.set_rng_state(state)
        if drew:
            raise Unchecked("it draws random numbers")
        return result

    def conventions(self) -> dict[str, Any]:
        """Marks each NaN that the op made from infinities or a mask, if it made any."""
        nan = self.truth.isnan()
        return {"conventions": nan & ~self._run(tame).isnan()} if nan.any() else {}

    def honest(self) -> Any:
        furthest = self.truth
        # Each draw goes both ways, since an op such as `remainder` has its step on one side.
        for draw, way in product(range(DRAWS if self.truth.numel() < FEW else 1), (1, -1)):
            moved = self._run(partial(jittered, self._dtype, draw=draw, way=way))
            furthest = furthest.where((moved - self.truth).abs() <= (furthest - self.truth).abs(), moved)
        return furthest.to(self._dtype)
