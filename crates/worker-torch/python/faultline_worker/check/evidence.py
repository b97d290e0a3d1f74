"""A result beside its references, as the runner's judge takes them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable

import torch

from ..compared import Unjudged, as_tensor
from ..runtime import Runtime
from . import kinds
from .modes import is_inexact, reals, widest
from .reference import Reference, alike, is_finite
from .steps import Step, Tensor

# From the results of a run to one tensor.
Pick = Callable[["list[Any]"], Any]


@dataclass
class Evidence:
    step: Step
    tensor: Tensor
    named: dict[str, Any] = field(default_factory=dict)
    reference: str = ""
    op: Any = None
    # With it, a difference shows nothing; and without any tensors, nothing was compared.
    doubt: str | None = None
    # Another run of the program has to give the same values.
    is_repeatable: bool = True
    # What the judge said of it.
    ruling: str = "unchecked"
    why: str = ""

    def ask(self, runtime: Runtime) -> Evidence:
        said = runtime.judge(self.named, self.op)[0] if self.named else "unchecked"
        self.ruling, _, self.why = said.partition(" ")
        return self

    def send(self, runtime: Runtime, is_result: bool) -> None:
        own = self.tensor
        runtime.checked(
            self.named,
            name=own.label,
            call=self.step.name,
            line=self.step.line,
            place=[self.step.index, own.variable, own.leaf] if self.is_repeatable else None,
            values=own.value.numel(),
            is_result=is_result,
            reference=self.reference,
            op=self.op,
            doubt=self.doubt,
        )


def unchecked(step: Step, tensor: Tensor, why: str) -> Evidence:
    return Evidence(step, tensor, doubt=why, is_repeatable=False)


def exactly(step: Step, tensor: Tensor, truth: Any, reference: str) -> Evidence:
    """For an input, which has to be what it was made as."""
    named = {"actual": tensor.value, "truth": truth, "input": torch.empty(0)}
    return Evidence(step, tensor, named, reference, ruling="wrong")


def furthest(truth: Any, actual: Any, runs: list[Any]) -> Any:
    honest, gap = reals(truth).clone(), torch.zeros_like(reals(truth))
    for run in map(reals, runs):
        # An overflow between two kernels explains an infinity, and need not explain a number.
        own = (run - reals(truth)).abs().nan_to_num(0, 0, 0)
        own = own.masked_fill(~run.isfinite() & ~reals(actual.to(truth.dtype)).isfinite(), float("inf"))
        honest, gap = run.where(own > gap, honest), own.maximum(gap)
    return (torch.view_as_complex(honest) if truth.is_complex() else honest).to(actual.dtype)


def around(truth: Any, plain: Any, run: Any) -> Any:
    """An honest run has the faults of the kernels that it is made with. Only its roundings count."""
    if not is_inexact(truth):
        return run.where(run != plain, truth)
    true, plain, own = (reals(tensor.to(widest(truth.dtype))) for tensor in (truth, plain, run))
    shifted = (true + (own - plain)).where(plain.isfinite(), true)
    stays = alike(plain, true) | ((own - true).abs() <= (shifted - true).abs())
    found = own.where(stays, shifted)
    return torch.view_as_complex(found) if truth.is_complex() else found


def is_the_truth(named: dict[str, Any]) -> bool:
    """Whether it is the finite truth, rounded once at the most. The judge need not be asked of that."""
    actual, truth = named["actual"], named["truth"]
    if named.keys() != {"actual", "truth", "modelled"} or not actual.numel():
        return False
    if not is_inexact(actual):
        return bool(actual.dtype == truth.dtype and torch.equal(actual, truth))
    is_finer = truth.dtype == widest(actual.dtype) and actual.element_size() > 1
    return is_finer and torch.equal(reals(actual), reals(truth.to(actual.dtype))) and is_finite(actual)


def typical(values: Any) -> Any:
    return values.abs().nan_to_num(0, 0, 0).mean()


class Weigher:
    """Holds results against one reference, whose honest runs it makes only once."""

    def __init__(self, runtime: Runtime, reference: Reference, is_hasty: bool = False) -> None:
        self._runtime, self.reference, self._is_hasty = runtime, reference, is_hasty
        self._runs: list[list[Any]] | None = None
        self._finer: list[list[Any]] | None = None
        self._conventions = reference.conventions()

    def weigh(
        self, step: Step, tensor: Tensor, at: int | Pick, more: dict[str, Any] | None = None
    ) -> Evidence:
        """`at` is the tensor's place among the reference's results, or makes it from them."""
        pick: Pick = at if callable(at) else lambda results: results[at]
        try:
            actual, truth = as_tensor(tensor.value), as_tensor(pick(self.reference.truths))
        except Unjudged as why:
            return unchecked(step, tensor, str(why))
        named = {"actual": actual, "truth": truth, "modelled": torch.empty(0), **(more or {})}
        evidence = Evidence(step, tensor, named, self.reference.name)
        if actual.shape != truth.shape or is_inexact(actual) != is_inexact(truth):
            return replace(evidence, named={**named, "like": named.get("like", truth.new_empty(0))}).ask(
                self._runtime
            )
        if isinstance(at, int):
            marks = {"conventions": self._conventions[at], "doubts": self.reference.doubts[at]}
            named.update({name: own for name, own in marks.items() if own.any()})
        if self._is_hasty and not self.reference.has_its_formula and is_the_truth(named):
            return replace(evidence, ruling="right")
        if not is_inexact(actual) and torch.equal(actual.to(truth.dtype), truth):
            return evidence.ask(self._runtime)
        # Most results are within a few roundings of the truth.
        if (
            self._is_hasty
            and not self.reference.has_its_formula
            and evidence.ask(self._runtime).ruling == "right"
        ):
            return evidence
        if self._runs is None:
            self._runs = self.reference.honest_runs()
        self._allow_for(named, pick, self._runs)
        if evidence.ask(self._runtime).ruling == "wrong":
            if self._finer is None:
                self._finer = self.reference.finer_runs()
            self._allow_for(named, pick, self._runs + self._finer)
            evidence.ask(self._runtime)
        return evidence

    def _allow_for(self, named: dict[str, Any], pick: Pick, whole: list[list[Any]]) -> None:
        self._runtime.beat()
        actual, truth = named["actual"], named["truth"]
        plain = as_tensor(pick(self.reference.plain))
        runs = [around(truth, plain, as_tensor(pick(run))) for run in whole]
        if is_inexact(actual):
            wide = widest(truth.dtype)
            named["honest"] = furthest(truth.to(wide), actual, [run.to(wide) for run in runs])
            true, unsure = reals(truth.to(wide)), torch.zeros(reals(truth).shape, dtype=torch.bool)
            if self.reference.has_its_formula:
                # Where terms cancel, to agree with the same formula shows nothing.
                unsure |= (reals(named["honest"].to(wide)) - true).abs() > reals(
                    truth.to(wide)
                ).abs().maximum(typical(true)) / 2
            if any(kinds.FACTORISES.fullmatch(call.name) for call in self.reference.calls):
                for run in runs:
                    unsure |= (true.isfinite() != reals(run).isfinite()) | (
                        (true == 0) & (reals(run).abs() == 1)
                    )
            if any(kinds.NORMALISES.fullmatch(call.name) for call in self.reference.calls):
                # Of equal values, the rounding of their mean is left, and divided by the root of epsilon.
                left = reals(actual.to(wide)).abs()
                unsure |= (true.abs() < 1e-9) & (left > 0) & (left < 1e-3)
            if unsure.any():
                named["doubts"] = named.get("doubts", False) | unsure
            return
        # A rounding inside the op may tip an integer or a boolean.
        tips = torch.zeros(truth.shape, dtype=torch.bool)
        for run in runs:
            tips |= ~alike(run, truth)
        named["doubts"] = named.get("doubts", False) | (tips & (actual != truth))
