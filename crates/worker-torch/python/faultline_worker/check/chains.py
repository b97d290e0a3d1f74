"""Judges what several steps make together: a derivative, or the result of compiled code."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from ..derivatives import direction
from ..runtime import Runtime
from ..trace.reference import Unchecked
from . import kinds
from .calls import coarsest
from .differences import Slope, places_to_try, size_of, slope
from .evidence import Evidence, Weigher, unchecked
from .modes import Plain, is_inexact, reals, widest
from .reference import Reference, is_finite
from .steps import DERIVES, TRACKS, Chain, Done, Step, Tensor

NO_SLOPE = "its reference would be the code under test, and finite differences cannot confirm it"
FINITE_DIFFERENCES = "finite differences"


def reference_of(steps: list[Done], wanted: list[str], follows_device: bool) -> Reference:
    chain = Chain(steps, wanted, follows_device)
    made = [own.value for done in steps if not done.is_source for own in done.results]
    is_bound = any(done.step.is_bound() for done in steps)
    return Reference(chain, chain.given, coarsest(made) or coarsest(chain.given), is_bound)


def goes_on_from_nan(done: Done) -> bool:
    return any(bool((own != own).any()) for own in done.before)


def from_the_inputs(runtime: Runtime, steps: list[Done], step: Step, tensor: Tensor) -> Evidence:
    """For a tensor that is not what the same steps gave one at a time."""
    if any(done.is_unrepeatable for done in steps):
        return unchecked(step, tensor, "it depends on a result that may differ from one run to the next")
    try:
        reference = reference_of(steps, [tensor.variable], follows_device=False)
    except Unchecked as why:
        return unchecked(step, tensor, str(why))
    derives = any(done.step.name in DERIVES for done in steps)
    if not derives:
        reference.ask_second_opinion(False)
    at_nan = derives and any(goes_on_from_nan(own) for own in steps if own.step.name not in DERIVES + TRACKS)
    doubt = "an op has no defined derivative at NaN" if at_nan else None
    found = Weigher(runtime, reference).weigh(step, tensor, tensor.leaf)
    return replace(found, doubt=found.doubt or doubt)


class DerivativeJudge:
    def __init__(self, runtime: Runtime, done: Done) -> None:
        self._runtime, self._done, self._steps = runtime, done, done.ancestors()
        self._forward = Chain(self._steps[:-1], done.step.args[:1], follows_device=False)

    def judge(self, results: list[Tensor]) -> list[Evidence]:
        step = self._done.step
        try:
            found = self._judge(results)
        except Unchecked as why:
            return [unchecked(step, own, str(why)) for own in results]
        doubt = next((done.doubt for done in self._steps if done.doubt and not done.is_source), None)
        # A tangent follows its op's own choice among ties and signs, which the reference cannot take over.
        if step.name == "tangent_of" and any(
            done.is_unrepeatable and done.function is done.step.function for done in self._steps
        ):
            doubt = doubt or "it goes through a result that is not unique"
        if step.name == "gradients" and self._done.before[-1].dtype != self._done.before[0].dtype:
            doubt = doubt or "its cotangent is rounded to the dtype of the result first"
        return [
            replace(own, doubt=own.doubt or doubt or self._is_left_over(own) or self._is_undefined(own))
            for own in found
        ]

    def _ops(self) -> list[Done]:
        """The steps of the function that is differentiated."""
        return [done for done in self._steps if not done.is_source and done.step.name not in TRACKS + DERIVES]

    def _is_undefined(self, own: Evidence) -> str | None:
        if own.ruling != "wrong":
            return None
        ops = self._ops()
        if any(bool((made.value != made.value).any()) for done in ops for made in done.results):
            return "torch promises no derivative where a function is NaN"
        if any(kinds.short_name(done.step.name) == "linalg_eigvals" for done in ops):
            return "its eigenvalues may come in another order than the reference's"
        # No step moves an infinite value, so any function seems flat there.
        if own.reference == FINITE_DIFFERENCES and not all(map(is_finite, self._forward.given)):
            return "finite differences say nothing at infinity"
        return None

    def _is_left_over(self, own: Evidence) -> str | None:
        """A derivative that is 0 because its terms cancel inside one kernel has no size to be judged by."""
        if own.ruling != "wrong" or not is_inexact(own.tensor.value) or not own.tensor.value.numel():
            return None
        direction = self._done.before[-1] if self._done.step.name == "gradients" else torch.ones(1)
        scale = float(direction.abs().max()) if direction.numel() else 0.0
        most = min(10 * torch.finfo(own.tensor.value.dtype).eps ** 0.5, 0.02) * scale
        is_nothing = own.named["truth"].abs().max() <= 1e-9 * scale and own.tensor.value.abs().max() <= most
        return "its terms cancel, and leave only their roundings" if is_nothing else None

    def _judge(self, results: list[Tensor]) -> list[Evidence]:
        step = self._done.step
        plain = reference_of(self._steps, step.outs, follows_device=False)
        opinions = ["none"] * len(results)
        # All dtypes share the formula, so a sweep leaves it to the programs of those that have more digits.
        if self._done.is_hasty and plain.widens and all(own.value.element_size() == 2 for own in results):
            weigher = Weigher(self._runtime, plain, is_hasty=True)
            found = [weigher.weigh(step, tensor, at) for at, tensor in enumerate(results)]
            if all(own.ruling == "right" for own in found):
                return found
        if plain.widens and not any(done.is_surrogate for done in self._steps):
            with suppress(RuntimeError):
                opinions = [self._check_the_formula(plain, at) for at in range(len(results))]
        weighers = [Weigher(self._runtime, plain, self._done.is_hasty)]
        if self._done.is_hasty and opinions == ["agrees"] * len(results):
            found = [weighers[0].weigh(step, tensor, at) for at, tensor in enumerate(results)]
            if all(own.ruling == "right" for own in found):
                return found
        with suppress(Unchecked):
            weighers.insert(
                0, Weigher(self._runtime, reference_of(self._steps, step.outs, follows_device=True))
            )
        found = []
        for at, (tensor, opinion) in enumerate(zip(results, opinions)):
            own = weighers[-1 if opinion == "differs" else 0].weigh(step, tensor, at)
            if own.ruling == "wrong" and opinion != "differs":
                other = weighers[-1].weigh(step, tensor, at)
                own = own if other.ruling == "wrong" else other
            # What a rounded result of the forward pass has lost is no reason to call its derivative right.
            elif own.ruling == "right" and len(weighers) > 1:
                other = weighers[-1].weigh(step, tensor, at)
                own = other if other.ruling == "unchecked" else own
            is_wider = plain.widens and any(
                own.dtype != widest(own.dtype) for own in (*self._forward.given, tensor.value)
            )
            is_same_code = self._runtime.device.device.type == "cpu" and not is_wider
            if opinion == "differs" or (opinion == "agrees" and is_same_code):
                own.reference = FINITE_DIFFERENCES
            elif is_same_code and own.ruling != "wrong":
                own = unchecked(step, tensor, NO_SLOPE)
            found.append(own)
        return found

    def _slope(self, moves: dict[Done, Any], weights: Any = None) -> Slope:
        """Of the result, as each tracked tensor moves along its direction."""

        def along(by: float) -> Any:
            self._runtime.beat()
            given = [own.to(widest(own.dtype), copy=True) for own in self._forward.given]
            nudges = {done: by * own for done, own in moves.items()}
            with Plain(True):
                result = self._forward(given, nudges)[0].detach()
            return reals(result.to(widest(result.dtype)))

        size = min(
            size_of(done.before[0].to(widest(own.dtype))) / (float(own.abs().max()) or 1)
            for done, own in moves.items()
        )
        torch.set_default_dtype(torch.float64)
        try:
            return slope(along, size, weights)
        finally:
            torch.set_default_dtype(torch.float32)

    def _check_the_formula(self, reference: Reference, at: int) -> str:
        """`agrees`, `none`, or `differs`; in the last case the reference now has the measured slopes."""
        # What torch's own formula gives has to stay as it is.
        reference.truths[at] = reference.truths[at].clone()
        truth, tracks = (
            reals(reference.truths[at]),
            [done for done in self._steps if done.step.name in TRACKS],
        )
        if not truth.numel():
            return "agrees"
        if self._done.step.name == "tangent_of":
            moves = {
                done: done.before[1].to(widest(done.before[1].dtype))
                for done in tracks
                if len(done.before) > 1
            }
            measured = self._slope(moves)
            if not self._contradicts(measured, truth).any():
                return "agrees" if 2 * measured.is_smooth.sum() > truth.numel() else "none"
            truth.copy_(measured.value.where(self._contradicts(measured, truth), truth))
            return "differs"
        start = self._done.step.args[1 + at]
        track = next(done for done in reversed(tracks) if done.step.outs[0] == start)
        cotangent = self._done.before[-1]
        weights, whole = reals(cotangent.to(widest(cotangent.dtype))), direction(reference.truths[at], 0)
        overall, along = self._slope({track: whole}, weights), (truth * reals(whole)).sum()
        if overall.is_smooth and not overall.contradicts(along):
            return "agrees"
        cost, agreed, differs = sum(own.numel() for own in self._forward.given), 0, False
        places, tried = places_to_try(reference.truths[at], cost), torch.zeros(truth.shape, dtype=torch.bool)
        for place in places:
            one = torch.zeros_like(whole)
            reals(one).view(-1)[place] = 1
            measured = self._slope({track: one}, weights)
            tried.view(-1)[place] = measured.is_smooth
            if self._contradicts(measured, truth.view(-1)[place]):
                truth.view(-1)[place], differs = measured.value, True
            agreed += bool(measured.is_smooth)
        if differs or overall.contradicts(along):
            reference.doubts[at] |= ~tried
            return "differs"
        return "agrees" if 2 * agreed > len(places) else "none"

    def _contradicts(self, measured: Slope, derivative: Any) -> Any:
        """Through several ops, 0 times infinity is NaN in every framework, as for `where` of a root."""
        ops = [done for done in self._ops() if not done.aliases]
        return measured.contradicts(derivative) & (derivative.isfinite() | (len(ops) == 1))
