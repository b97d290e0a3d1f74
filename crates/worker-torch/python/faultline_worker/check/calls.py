"""Judges one step from the arguments that it had on the device, so that an error shows where it is made."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from ..dtypes import FLOATS
from ..runtime import Runtime
from ..tensors import NAMES
from ..trace import portable
from ..trace.calls import intercepted
from ..trace.reference import Unchecked
from . import kinds, promises
from .evidence import Evidence, Weigher, exactly, unchecked
from .kinds import short_name
from .modes import is_inexact, reals, widest
from .reference import Draws, Reference, alike
from .steps import Done, Tensor

SAME_KERNEL = "its reference would be the kernel under test, and there is no second opinion on it"
LOST_DIGITS = "an argument is so near 0 that it has lost its digits"
DROPOUT = re.compile(r"(native_|feature_)?dropout(\dd)?")
# TF32 has more digits, and the same range. A custom backward need only be roughly right.
COARSE = torch.bfloat16
# By design these take the root of a difference of squares, which has half of the digits.
HALF_THE_DIGITS = re.compile(r"euclidean_dist|cdist.*")
# Of all its tensors together. The Rust reference takes 28 bytes for each.
MOST_FOR_THE_ORACLE = 1 << 22
# How many standard deviations the share of dropped values may be off.
DEVIATIONS = 6


def coarsest(tensors: list[Any]) -> Any:
    """Of their real dtypes; `None` if all are exact."""
    dtypes = [own.real.dtype if own.is_complex() else own.dtype for own in tensors if is_inexact(own)]
    return max(dtypes, key=lambda dtype: torch.finfo(dtype).eps, default=None)


def is_subnormal(tensor: Any) -> bool:
    """Kernels compute narrower dtypes in f32, and may take such values for 0."""
    if not is_inexact(tensor) or not tensor.numel() or tensor.layout != torch.strided:
        return False
    parts = reals(tensor)
    return bool(0 < parts.double().abs().max() < torch.finfo(torch.float32).tiny * (parts.element_size() < 8))


class CallJudge:
    def __init__(self, runtime: Runtime, done: Done) -> None:
        self._runtime, self._done, self._step = runtime, done, done.step
        self._on_cpu = done.on_cpu

    def judge(self, results: list[Tensor]) -> list[Evidence]:
        """`results` are those of the step, or others that stand for them."""
        found = self._judge(results)
        if any(own.ruling == "wrong" for own in found) and any(map(is_subnormal, self._done.before)):
            self._done.doubt = self._done.doubt or LOST_DIGITS
            return [replace(own, doubt=LOST_DIGITS) for own in found]
        return found

    def _judge(self, results: list[Tensor]) -> list[Evidence]:
        done, name = self._done, short_name(self._step.name)
        self._runtime.beat()
        if kinds.UNINITIALISED.fullmatch(name):
            done.is_unrepeatable = done.is_source = done.step.is_uninitialised = True
            return []
        changed = [
            exactly(self._step, after, before, "the argument as it was before the call")
            for after, before, changed, written in zip(done.after, done.before, done.changed, done.is_written)
            if changed and not written
        ]
        done.is_surrogate = bool(kinds.SURROGATE.fullmatch(name))
        by_oracle = self._by_the_oracle(results)
        if by_oracle and by_oracle.ruling != "unchecked":
            return [*changed, by_oracle]
        try:
            if kinds.LAYOUT_BOUND.fullmatch(name):
                raise Unchecked("its meaning depends on the layout of its argument")
            if any(own.layout != torch.strided or own.is_quantized for own in done.before):
                raise Unchecked("its arguments are not dense")
            return self._by_torch(results)
        except Unchecked as why:
            done.is_unrepeatable, done.doubt = True, str(why)
            done.is_source = not any(map(is_inexact, done.before)) and not done.writes
            return [unchecked(self._step, own, str(why)) for own in results or done.after[:1]]

    def _by_the_oracle(self, results: list[Tensor]) -> Evidence | None:
        given = self._done.before
        if len(results) != 1 or NAMES.get(results[0].value.dtype) not in FLOATS or not given:
            return None
        actual, op = results[0].value, self._step.op
        if (
            any(own.dtype != actual.dtype for own in given)
            or sum(own.numel() for own in given) > MOST_FOR_THE_ORACLE
        ):
            return None
        known = self._portable(actual.dtype) if op is None else (op[0], given[: op[1]])
        if known is None:
            return None
        named = {"actual": actual, **{str(at): own for at, own in enumerate(known[1])}}
        return Evidence(self._step, results[0], named, "faultline's own f64 code", known[0]).ask(
            self._runtime
        )

    def _portable(self, dtype: Any) -> portable.Call:
        """The call as a portable op, if it is one."""
        name = short_name(self._step.name)
        if name not in portable.ADAPTERS or self._step.name.startswith("torch.ops."):
            return None
        found = []

        def note(_name: str, _op: Any, args: Any, kwargs: Any) -> Any:
            found.append(
                portable.find(name, args, {key: kwargs[key] for key in kwargs if key != "out"}, dtype)
            )
            return args[0]

        with suppress(Exception), intercepted(note):
            self._done.work(self._done.before)
        return found[0] if len(found) == 1 else None

    def _by_torch(self, results: list[Tensor]) -> list[Evidence]:
        done, found = self._done, []
        dtype = coarsest([own.value for own in results]) or coarsest(done.before)
        if "out" in self._step.keywords and dtype is not None:
            # It computes in its arguments' dtype, and casts to that of `out` afterwards.
            taken = [own for own, is_written in zip(done.before, done.is_written) if not is_written]
            dtype = coarsest([torch.empty(0, dtype=own) for own in (dtype, coarsest(taken) or torch.float32)])
        dtype = COARSE if HALF_THE_DIGITS.fullmatch(short_name(self._step.name)) else done.precision or dtype
        try:
            is_kernel = done.is_hasty and self._step.name.startswith("torch.ops.")
            reference = Reference(done.work, done.before, dtype, self._step.is_bound(), is_kernel)
        except Draws as draws:
            if not DROPOUT.fullmatch(short_name(self._step.name)):
                raise
            found += self._take_the_mask(draws, results)
            reference = Reference(done.work, done.before, dtype)
        if len(reference.truths) != len(results) + len(done.before):
            raise Unchecked("the reference gives another number of results")
        if any(map(promises.compares_past_the_range, reference.calls)):
            raise Unchecked("it compares with a number that its dtype has no room for")
        names = [call.name for call in reference.calls]
        done.is_surrogate |= any(map(kinds.SURROGATE.fullmatch, names))
        done.is_surrogate |= any(map(promises.has_no_slope_to_measure, reference.calls))
        tensors = [*done.before, *(own.value for own in results)]
        is_wider = reference.widens and any(own.dtype != widest(own.dtype) for own in tensors)
        needs_second = self._on_cpu and not is_wider and done.function is self._step.function
        reference.ask_second_opinion(needs_second)
        is_same_kernel = needs_second and not reference.has_second_opinion
        if is_same_kernel and reference.agrees_in_f64():
            is_same_kernel, reference.name = False, "torch on the CPU in f64"
        weigher = Weigher(self._runtime, reference, done.is_hasty)
        found += self._results(weigher, results) + self._arguments(weigher, len(results))
        doubt = promises.why_others_may_be_right(reference.calls)
        if doubt is None and any(map(promises.AMBIGUOUS.fullmatch, names)):
            done.is_unrepeatable = True
        is_wrong = any(own.ruling == "wrong" for own in found)
        if is_wrong and dtype is not None:
            doubt = doubt or promises.why_its_dtype_is_too_narrow(reference.calls, reference.truths, dtype)
        if is_wrong and "out" in self._step.keywords and reference.is_changed_by_watching():
            doubt = doubt or "its reference does not write to out= as the call does"
        done.is_unrepeatable |= doubt is not None
        done.doubt = done.doubt or doubt
        found = [replace(own, doubt=own.doubt or doubt) for own in found]
        if is_same_kernel:
            # On a plain copy it can still show a fault of a layout, or of memory that is shared.
            return [
                own if own.ruling == "wrong" else unchecked(self._step, own.tensor, SAME_KERNEL)
                for own in found
            ]
        return found

    def _take_the_mask(self, draws: Draws, results: list[Tensor]) -> list[Evidence]:
        """From here on the step is a product with the mask that the device drew."""
        done, given = self._done, self._done.before[0]
        draw = next(call for call in draws.calls if call.name in ("bernoulli", "native_dropout"))
        keep = draw.argument("p") if draw.name == "bernoulli" else 1 - draw.argument("p")
        if keep == 0 or results[0].value.shape != given.shape or not given.double().isfinite().all():
            raise draws
        mask, is_seen = results[0].value != 0, given != 0
        if len(results) > 1:
            mask, is_seen = results[1].value, torch.ones_like(mask)
        if not is_seen.all():
            done.doubt = "dropout hides its mask where its argument is 0"

        def masked(_device: Any, x: Any, *_: Any) -> Any:
            kept = x.mul_(mask).div_(keep) if done.writes else x * mask / keep
            return (kept, mask.clone()) if len(results) > 1 else kept

        done.function, done.is_unrepeatable = masked, True
        seen = int(is_seen.sum())
        # A whole channel may share one draw.
        count = seen * draw.args[0].numel() / max(given.numel(), 1)
        share = float((mask & is_seen).sum()) / max(seen, 1)
        if count * keep * (1 - keep) < 9 or abs(share - keep) <= DEVIATIONS * math.sqrt(
            keep * (1 - keep) / count
        ):
            return []
        tensor = replace(
            results[0], label=f"the share of {results[0].label} that is kept", value=torch.tensor(share)
        )
        named = {"actual": tensor.value, "truth": torch.tensor(keep, dtype=torch.float64)}
        return [Evidence(self._step, tensor, named, "the probability", is_repeatable=False, ruling="wrong")]

    def _results(self, weigher: Weigher, results: list[Tensor]) -> list[Evidence]:
        truths, name = weigher.reference.truths, short_name(self._step.name)
        has_forms = all(own.value.shape == truth.shape for own, truth in zip(results, truths))
        if name in promises.FACTORISATIONS and has_forms:
            with suppress(RuntimeError, IndexError):
                return self._factors(weigher, results, promises.FACTORISATIONS[name])
        last, count = promises.last_computed(weigher.reference.calls), len(results)
        if last and promises.is_unsorted(last) and has_forms and count == 2:
            ordered = promises.in_order(last, [own.value for own in results])
            results = [replace(own, value=value) for own, value in zip(results, ordered)]
            weigher.reference.reorder(lambda run: [*promises.in_order(last, run[:2]), *run[2:]])
            truths = weigher.reference.truths
        found = []
        for at, tensor in enumerate(results[: kinds.promised_results(name)]):
            more, ties = self._form(at), promises.tied(last, tensor.value, truths[at], at)
            if ties:
                more["ties"] = ties[1]
                self._done.is_unrepeatable |= bool(ties[1].any())
                tensor = replace(tensor, value=truths[at].where(ties[0], tensor.value))
            own = weigher.weigh(self._step, tensor, at, more)
            own.is_repeatable = not promises.is_unsorted(last) and self._done.function is self._step.function
            if at and not self._on_cpu and tensor.value.shape != truths[at].shape:
                own.doubt = "its further results have other shapes on the CPU"
            if last and promises.AMBIGUOUS.fullmatch(last.name) and count > 1:
                own.doubt = "it has many right answers"
            found.append(own)
        return found

    def _form(self, at: int) -> dict[str, Any]:
        """The dtype that the first result has on the CPU."""
        if at == 0 and (self._done.seems_narrowed if self._done.is_hasty else not self._on_cpu):
            with suppress(Exception), torch.random.fork_rng([]):
                return {"like": self._done.work([own.clone() for own in self._done.before])[0].new_empty(0)}
        return {}

    def _factors(self, weigher: Weigher, results: list[Tensor], promise: Any) -> list[Evidence]:
        def promised(run: list[Any]) -> dict[str, Any]:
            return dict(promise(*(own.to(widest(own.dtype)) for own in run[: len(results)])))

        found, real = [], coarsest([own.value for own in results])
        for part, value in promised([own.value for own in results]).items():
            narrow = value.to(torch.promote_types(real, torch.cfloat) if value.is_complex() else real)
            label = f"{part} of {', '.join(self._step.outs)}"
            own = weigher.weigh(
                self._step,
                replace(results[0], label=label, value=narrow),
                lambda run: promised(run)[part],  # noqa: B023
            )
            found.append(replace(own, is_repeatable=False))
        return found

    def _arguments(self, weigher: Weigher, first: int) -> list[Evidence]:
        """Those that it wrote, or should have."""
        done, found = self._done, []
        for at, (before, after) in enumerate(zip(done.before, done.after)):
            if done.is_hasty and not done.is_written[at]:
                continue
            truth = weigher.reference.truths[first + at]
            is_kept = truth.shape == before.shape and bool(alike(truth, before.to(truth.dtype)).all())
            if is_kept and done.changed[at] and not done.is_written[at]:
                found.append(exactly(self._step, after, before, "the argument as it was before the call"))
            elif not is_kept and not done.is_returned[at]:
                found.append(weigher.weigh(self._step, after, first + at))
        return found
