"""What some work should give, and how far from that a right kernel may be."""

from __future__ import annotations

import itertools
import math
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Callable, List

import torch

from ..tensors import plain
from ..trace.calls import tensors_in
from ..trace.reference import DRAWS, Unchecked, tame
from . import kinds, special
from .modes import (
    Called,
    Noting,
    Plain,
    Rounding,
    RoundingInside,
    Second,
    is_inexact,
    moved,
    reals,
    rounding,
    widest,
)

# From tensors on the CPU, which it may overwrite, to its results.
Work = Callable[[List[Any]], List[Any]]
# In fewer values than this, one honest run may be close to the truth by luck.
FEW = 32
# From so many input values, one run takes seconds.
LARGE = 1 << 22


def alike(one: Any, other: Any) -> Any:
    """For each value. Both parts of a complex number count."""
    one, other = reals(one), reals(other)
    return (one == other) | ((one != one) & (other != other))


def is_finite(tensor: Any) -> bool:
    if not is_inexact(tensor) or not tensor.numel():
        return True
    # Ten times as quick as `isfinite`. An old torch has it for no narrower dtype.
    values = reals(tensor) if reals(tensor).element_size() > 2 else reals(tensor).float()
    return all(map(math.isfinite, torch.aminmax(values.detach())))


class Draws(Unchecked):
    def __init__(self, calls: list[Called]) -> None:
        super().__init__(DRAWS)
        self.calls = calls


class Reference:
    """Runs `work` eagerly on the CPU, on contiguous copies of `given`, in the widest dtype that suits it."""

    def __init__(
        self, work: Work, given: list[Any], dtype: Any, is_bound: bool = False, is_kernel: bool = False
    ) -> None:
        """With `is_kernel`, it is one op that draws nothing, and needs no setting that other threads see."""
        self._is_quiet = is_kernel and any(map(is_inexact, given))
        self._work, self._given, self._dtype = work, given, dtype
        self._order: Work = list
        self.widens = not is_bound
        mode = Noting(self.widens)
        try:
            self.truths = self._run(mode)
        except Unchecked:
            if is_bound or not self._is_bound(mode):
                raise
        if self.widens and self._is_bound(mode):
            self.widens, mode = False, Noting(False)
            self.truths = self._run(mode)
        self.calls = mode.calls
        # What torch's kernels give. A second opinion may put other values into `truths`.
        self.plain = list(self.truths)
        self.name = "torch on the CPU" + (" in f64" if self.widens and dtype is not None else "")
        # Whether it is other code than the kernels that torch has for these very dtypes.
        self.has_second_opinion = False
        # Whether it has the formula of the op under test, and no more digits or range.
        self.has_its_formula = False
        self._is_second_needed = False
        # For each result, the values on which the references disagree.
        self.doubts = [torch.zeros(reals(own).shape, dtype=torch.bool) for own in self.truths]

    @staticmethod
    def _is_bound(mode: Noting) -> bool:
        return any(kinds.DTYPE_BOUND.fullmatch(call.name) for call in mode.calls)

    def _run(self, mode: Any, change: Callable[[Any], Any] = lambda own: own) -> list[Any]:
        copies = [
            own.to(
                widest(own.dtype) if self.widens else own.dtype,
                copy=True,
                memory_format=torch.contiguous_format,
            )
            for own in self._given
        ]
        copies = [change(own) for own in copies]
        state, usual = torch.get_rng_state(), torch.get_default_dtype()
        if not self._is_quiet:
            torch.set_default_dtype(torch.float64 if self.widens else torch.float32)
        try:
            with mode:
                results = self._work(copies)
        except Exception as error:
            raise Unchecked(f"the reference refuses it ({' '.join(str(error).split())[:200]})") from error
        finally:
            torch.set_default_dtype(usual)
            drew = not (self._is_quiet or torch.equal(state, torch.get_rng_state()))
            if drew:
                torch.set_rng_state(state)
        if drew:
            raise Draws(getattr(mode, "calls", []))
        dense = [own if own.layout == torch.strided else own.to_dense() for own in results]
        return self._order([plain(own) for own in dense])

    def reorder(self, order: Work) -> None:
        """Puts the results of every run into an order."""
        self._order, self.truths, self.plain = order, order(self.truths), order(self.plain)

    def _others(self, mode: Any, change: Callable[[Any], Any] = lambda own: own) -> list[Any] | None:
        """Another run's results, if it gives any of the same form."""
        with suppress(Unchecked):
            results = self._run(mode, change)
            if [(own.shape, own.dtype) for own in results] == [(own.shape, own.dtype) for own in self.truths]:
                return results
        return None

    def ask_second_opinion(self, is_needed: bool) -> None:
        """A wider kernel is often the same code, and shares its faults, most of all with NaN and infinity."""
        takes_numbers = all(map(is_finite, self._given))
        is_special = not (takes_numbers and all(map(is_finite, self.truths)))
        mode = Second(self.widens, decomposes=is_needed or is_special)
        seconds = self._others(mode)
        if seconds is None:
            return
        self.has_second_opinion = not mode.shares_a_kernel
        if mode.used:
            self.name = " and ".join(sorted(mode.used)) if self.has_second_opinion else self.name
        takes_nan = not takes_numbers and any(bool((own != own).any()) for own in self._given)
        self.has_its_formula = is_needed and mode.computed > 1
        self._is_second_needed = is_needed and self.has_second_opinion
        for at, (first, second) in enumerate(zip(self.truths, seconds)):
            if is_inexact(first) and (is_special or not is_finite(second)):
                # Simple formulas overflow and drop NaN where a kernel takes care.
                is_unsure = ~reals(second).isfinite() | (reals(first).isnan() & takes_nan)
                self.doubts[at] = is_unsure & ~alike(first, second)
                if self.has_its_formula and takes_numbers:
                    self.doubts[at] |= is_unsure
                reals(second).copy_(reals(first).where(is_unsure, reals(second)))
            self.truths[at] = second
        if not takes_numbers and len(work := self._computing()) == 1 and work[0].name in special.FUNCTIONS:
            # mpmath has no opinion there, and torch's kernel for f64 is the same formula.
            with suppress(RuntimeError):
                self.doubts[0] |= special.unconfirmed(tensors_in(work[0].args), self.truths[0])

    def is_changed_by_watching(self) -> bool:
        """A few composite ops take another way under a mode, on which they forget their `out`."""
        pairs = zip(self._others(nullcontext()) or [], self.plain)
        return not all(torch.allclose(own, other, rtol=1e-4, equal_nan=True) for own, other in pairs)

    def agrees_in_f64(self) -> bool:
        """Whether the kernels for f64 give the same as those for integers. If not, that shows nothing."""
        if self._dtype is not None or not self._given:
            return False
        first = self._given[0].dtype
        with suppress(Unchecked):
            results = self._run(Plain(True), lambda own: own.double() if own.dtype == first else own)
            pairs = list(zip(results, self.truths))
            return all(one.shape == other.shape and bool((one == other).all()) for one, other in pairs)
        return False

    def conventions(self) -> list[Any]:
        """Marks each NaN that was made from infinities or a mask."""
        nans = [reals(own).isnan() for own in self.truths]
        tamed = self._others(Plain(self.widens), tame_any) if any(own.any() for own in nans) else None
        return [nan & ~reals(own).isnan() for nan, own in zip(nans, tamed or self.truths)]

    def _computing(self) -> list[Called]:
        return [call for call in self.calls if kinds.computes(call.op)]

    def _is_exact(self) -> bool:
        return all(kinds.EXACT.fullmatch(call.name) for call in self._computing())

    def _mode(self) -> Any:
        """For moved inputs. The kernel under test may jump where it goes from one formula to another."""
        return Second(self.widens, True) if self._is_second_needed else Plain(self.widens)

    def honest_runs(self) -> list[list[Any]]:
        """The results with each op rounded, and with each input moved by one rounding."""
        if self._dtype is None:
            return []
        is_few = min((own.numel() for own in self.truths), default=0) < FEW
        is_large = sum(own.numel() for own in self._given) > LARGE
        draws = range(1 if is_large else 8 if is_few else 2)
        runs = [self._others(Rounding(self.widens, self._dtype, draw)) for draw in draws]
        if not self._is_exact():
            by = rounding(self._dtype)
            for draw in draws:
                run = self._others(self._mode(), partial(moved_if_inexact, by=by, draw=draw))
                runs.append(run and self._finite(run))
        return [run for run in runs if run]

    def finer_runs(self) -> list[list[Any]]:
        """More, which take longer: rounded inside each kernel, and with numbers rounded as tensors are."""
        if self._dtype is None:
            return [run for run in [self._others(NarrowNumbers(self.widens, torch.float32))] if run]
        runs = [self._others(RoundingInside(self.widens, self._dtype, draw)) for draw in range(4)]
        if sum(own.numel() for own in self._given) <= LARGE and not self._is_exact():
            # Two inputs of one size move alike in the first runs, which hides how their terms cancel.
            draws, by = itertools.count(2, 2), rounding(self._dtype)
            for _ in range(4):
                runs.append(self._others(self._mode(), lambda own: moved_if_inexact(own, by, next(draws))))
        work = self._computing()
        if self.widens and work and all(kinds.MAKES_FLOATS.fullmatch(call.name) for call in work):
            # It takes an integer for a float, and may round that as it goes.
            by = rounding(self._dtype)
            for draw in (0, 1):
                with suppress(Unchecked):
                    runs.append(self._run(self._mode(), partial(moved_as_float, by=by, draw=draw)))
        return [
            self._finite(run) for run in (*runs, self._others(NarrowNumbers(self.widens, self._dtype))) if run
        ]

    def _finite(self, run: list[Any]) -> list[Any]:
        """Leaving an op's domain or range that way excuses nothing."""
        largest = torch.finfo(self._dtype).max
        pairs = zip(run, self.truths)
        return [own.where(own.abs() <= largest, truth) if is_inexact(own) else own for own, truth in pairs]


class NarrowNumbers(Plain):
    """torch may round a number or an integer tensor to the float dtype of an op, so `x == 0.1` can hold."""

    def __init__(self, widens: bool, dtype: Any) -> None:
        super().__init__(widens)
        self._dtype = dtype

    def run(self, call: Any) -> Any:
        floats = [own for own in call.args if is_inexact(own) or type(own) is float]
        is_pointwise = getattr(torch.Tag, "pointwise", None) in call.op.tags
        promotes = (
            is_pointwise and (floats or kinds.MAKES_FLOATS.fullmatch(call.name)) and call.name != "where"
        )

        def narrow(own: Any) -> Any:
            if (
                promotes
                and isinstance(own, torch.Tensor)
                and own.dtype in (torch.int64, torch.int32, torch.int16)
            ):
                return own.to(self._dtype).double()
            return (
                torch.tensor(own, dtype=torch.float64).to(self._dtype).item() if type(own) is float else own
            )

        return call.op(*map(narrow, call.args), **{key: narrow(own) for key, own in call.kwargs.items()})


def moved_if_inexact(tensor: Any, by: float, draw: int) -> Any:
    return moved(tensor, by, draw) if is_inexact(tensor) else tensor


def moved_as_float(tensor: Any, by: float, draw: int) -> Any:
    return moved(tensor if is_inexact(tensor) else tensor.double(), by, draw)


def tame_any(tensor: Any) -> Any:
    return torch.view_as_complex(tame(reals(tensor))) if tensor.is_complex() else tame(tensor)
