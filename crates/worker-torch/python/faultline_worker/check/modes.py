"""Ways to run work on the CPU, one of the dispatcher's ops at a time."""

from __future__ import annotations

import math
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Iterator, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..trace.calls import mapped, tensors_in
from . import kinds, numpy_ops, special

# What one rounding counts as. The judge's `rounding` has the same figures, and their reasons.
ROUNDINGS = {32: 8, 64: 1024}
# The signs of a draw repeat after so many elements.
PERIOD = 65521


def is_inexact(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_floating_point() or value.is_complex())


def widest(dtype: Any) -> Any:
    return torch.complex128 if dtype.is_complex else torch.float64 if dtype.is_floating_point else dtype


def reals(tensor: Any) -> Any:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def rounding(dtype: Any) -> float:
    return float(torch.finfo(dtype).eps) / 2 * ROUNDINGS.get(torch.finfo(dtype).bits, 1)


@lru_cache(maxsize=64)
def signs(seed: int, count: int) -> Any:
    return (torch.randint(2, (count,), generator=torch.Generator().manual_seed(seed)) * 2 - 1).double()


def moved(tensor: Any, by: float, draw: int) -> Any:
    """Each element up or down by this share of itself. An odd draw mirrors the one before it."""
    count = tensor.numel()
    factors = (signs(count + draw // 2, min(count, PERIOD)) * (-by if draw % 2 else by)).add_(1)
    spread = (factors.repeat(count // PERIOD + 1)[:count] if count > PERIOD else factors).view(tensor.shape)
    if tensor.is_complex():
        return torch.view_as_complex(reals(tensor) * torch.stack([spread, 2 - spread], -1)).to(tensor.dtype)
    return spread.mul_(tensor).to(tensor.dtype)


@contextmanager
def lazy_conjugates() -> Iterator[None]:
    """Under a mode, a kernel's own calls would ignore that a tensor is a conjugated or negated view."""
    keys = (torch._C.DispatchKey.Conjugate, torch._C.DispatchKey.Negative)
    before = [torch._C._dispatch_tls_is_dispatch_key_excluded(key) for key in keys]
    try:
        for key in keys:
            torch._C._dispatch_tls_set_dispatch_key_excluded(key, False)
        yield
    finally:
        for key, was in zip(keys, before):
            torch._C._dispatch_tls_set_dispatch_key_excluded(key, was)


class Called(NamedTuple):
    name: str
    op: Any
    args: Any
    kwargs: Any

    def argument(self, name: str, default: Any = None) -> Any:
        return kinds.argument(self.op, self.args, self.kwargs, name, default)


class Plain(TorchDispatchMode):  # type: ignore[misc]
    """torch's own kernels. With `widens`, an op that is asked for a narrow dtype gets the widest."""

    def __init__(self, widens: bool) -> None:
        super().__init__()
        self._widens = widens

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first op imports the compiler, which takes seconds."""
        return False

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = kinds.plain_name(op), kwargs or {}
        # This runs for every op of every reference, and few of them have a dtype or a list as an argument.
        given = [*args, *kwargs.values()]
        given += [item for own in given if type(own) in (list, tuple) for item in own]
        if self._widens and name != "view_dtype" and torch.dtype in map(type, given):
            args, kwargs = mapped(
                lambda own: widest(own) if isinstance(own, torch.dtype) else own, (args, kwargs)
            )
        if not any(isinstance(own, torch.Tensor) and own.is_complex() for own in given):
            return self.run(Called(name, op, args, kwargs))
        with lazy_conjugates():
            return self.run(Called(name, op, args, kwargs))

    def run(self, call: Called) -> Any:
        return call.op(*call.args, **call.kwargs)


class Noting(Plain):
    def __init__(self, widens: bool) -> None:
        super().__init__(widens)
        self.calls: list[Called] = []

    def run(self, call: Called) -> Any:
        self.calls.append(call)
        return super().run(call)


class Second(Plain):
    """Other code than the kernels: NumPy's, mpmath's, and with `decomposes`, torch's decompositions."""

    def __init__(self, widens: bool, decomposes: bool) -> None:
        super().__init__(widens)
        self._decomposes = decomposes
        self._inside: list[Called] = []
        self.used: set[str] = set()
        # How many ops have given values.
        self.computed = 0
        # Whether some value still came from the kernel of its own op.
        self.shares_a_kernel = False

    def run(self, call: Called) -> Any:
        if not kinds.computes(call.op):
            return call.op(*call.args, **call.kwargs)
        result = numpy_ops.run(call.name, call.op, call.args, call.kwargs)
        if result is not NotImplemented:
            self.computed += 1
            self.used.add("mpmath" if call.name in special.FUNCTIONS else "NumPy")
            return self.made(call, result)
        result = self._decomposed(call) if self._decomposes else NotImplemented
        if result is not NotImplemented:
            self.used.add("torch's decomposition")
            return result
        self.computed += 1
        # A primitive runs the kernel of the op that it is named after.
        is_own = call.name in (outer.name for outer in self._inside) or str(call.op).startswith("prims.")
        self.shares_a_kernel |= is_own or not self._inside
        return self.made(call, call.op(*call.args, **call.kwargs))

    def made(self, call: Called, result: Any) -> Any:
        return result

    def _decomposed(self, call: Called) -> Any:
        from torch._decomp import decomposition_table

        if any(outer.op is call.op for outer in self._inside):
            return NotImplemented
        self._inside.append(call)
        try:
            with self:
                return decomposition_table.get(call.op, call.op.decompose)(*call.args, **call.kwargs)
        finally:
            self._inside.pop()


def round_result(call: Called, result: Any, dtype: Any, draw: int) -> None:
    """Makes it what a right kernel may give in `dtype`."""
    if not kinds.computes(call.op) and call.name not in ("to_copy", "copy"):
        return
    given = [own for own in tensors_in((call.args, call.kwargs)) if is_inexact(own)]
    for tensor in filter(is_inexact, tensors_in(tuple(result) if isinstance(result, tuple) else result)):
        if (
            tensor.layout != torch.strided
            or tensor.is_conj()
            # Forward mode works out the shape of a tangent of zeros there.
            or tensor.is_meta
            or tensor._is_zerotensor()
            or not tensor.numel()
        ):
            continue
        values = reals(tensor)
        if kinds.computes(call.op) and not kinds.EXACT.fullmatch(call.name):
            off = moved(values, rounding(dtype) + drift(call, given, tensor, dtype), draw)
            # What the dtype holds as it is was not rounded, and nothing rounds its way past the range.
            stays = (values.to(dtype).double() == values) & (dtype != torch.float64)
            values.copy_(values.where(stays | ~off.to(dtype).double().isfinite(), off))
        values.copy_(values.to(dtype))


def drift(call: Called, given: list[Any], result: Any, dtype: Any) -> float:
    """How far a sum in order may be off, as a share of itself: in f32, as the Rust reference allows."""
    if not given or getattr(torch.Tag, "pointwise", None) in call.op.tags:
        return 0.0
    terms = max(max(own.numel() // result.numel(), *own.shape, 1) for own in given)
    roundings = min(max(math.sqrt(terms), terms / 24), max(math.sqrt(terms), 4096))
    return roundings * float(torch.finfo(dtype if dtype == torch.float64 else torch.float32).eps) / 2


class Rounding(Plain):
    """Each op's result is rounded to `dtype`, as between the kernels of a composite op or a gradient."""

    def __init__(self, widens: bool, dtype: Any, draw: int) -> None:
        super().__init__(widens)
        self._dtype, self._draw, self._count = dtype, draw, 0

    def run(self, call: Called) -> Any:
        result = call.op(*call.args, **call.kwargs)
        # Each op's error goes its own way, or two of them would cancel.
        self._count += 64
        round_result(call, result, self._dtype, self._draw + self._count)
        return result


class RoundingInside(Second):
    """The same between the steps of a kernel, which computes narrower dtypes in f32."""

    def __init__(self, widens: bool, dtype: Any, draw: int) -> None:
        super().__init__(widens, decomposes=True)
        self._dtype, self._draw, self._count = dtype if dtype == torch.float64 else torch.float32, draw, 0

    def made(self, call: Called, result: Any) -> Any:
        self._count += 64
        round_result(call, result, self._dtype, self._draw + self._count)
        return result
