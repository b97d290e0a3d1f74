"""A program's steps, and what each was given and gave on the device."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable

import torch

from ..tensors import leaves, plain
from ..trace.calls import mapped
from . import kinds

CPU = torch.device("cpu")
# The helpers of `derivatives.py`, which stand among the steps.
TRACKS, DERIVES = ("tracked", "with_tangent"), ("gradients", "tangent_of")
SOURCES = ("input", "direction")


def hosted(tensor: Any) -> Any:
    if tensor._is_zerotensor():
        return plain(tensor)
    return tensor.detach().to(CPU, copy=True).resolve_conj().resolve_neg()


def same(one: Any, other: Any) -> bool:
    """The same dtype, shape and values, with NaN for NaN."""
    if (one.dtype, one.shape, one.layout) != (other.dtype, other.shape, other.layout):
        return False
    if one.layout != torch.strided or one.is_quantized:
        return True
    if one.is_floating_point() and one.element_size() == 1:
        one, other = one.float(), other.float()
    return bool(torch.equal(one, other) or ((one == other) | ((one != one) & (other != other))).all())


def on_tensors(change: Callable[[Any], Any], value: Any) -> Any:
    unnamed = tuple(value) if isinstance(value, tuple) else value
    return mapped(lambda own: change(own) if isinstance(own, torch.Tensor) else own, unnamed)


@dataclass(eq=False)
class Step:
    # Among all of the program's steps.
    index: int
    name: str
    line: int | None
    # Takes the device, and then one value for each of `args`.
    function: Callable[..., Any]
    args: list[str]
    outs: list[str]
    keywords: list[str] = field(default_factory=list)
    # As the protocol writes a portable op.
    op: Any = None
    # The work did it more than once.
    is_looped: bool = False
    is_uninitialised: bool = False

    def is_bound(self) -> bool:
        """Whether its meaning depends on its dtype, which its name shows even where its kernels do not."""
        return bool(kinds.DTYPE_BOUND.fullmatch(kinds.short_name(self.name))) and "eps" not in self.keywords

    def place(self) -> str:
        return f"line {self.line}: " if self.line else ""

    def run(self, device: Any, variables: dict[str, Any], args: list[Any] | None = None) -> Any:
        result = self.function(device, *([variables[name] for name in self.args] if args is None else args))
        self.bind(variables, result)
        return result

    def bind(self, variables: dict[str, Any], result: Any) -> None:
        if len(self.outs) > 1 and len(result) != len(self.outs):
            raise ValueError(f"it gives {len(result)} results, and `out` has {len(self.outs)} names")
        variables.update(zip(self.outs, result if len(self.outs) > 1 else [result]))


@dataclass(eq=False)
class Tensor:
    """One of a step's results or arguments, on the CPU, as it was after the step."""

    variable: str
    # Among the tensors that the variable holds.
    leaf: int
    label: str
    value: Any
    # The index of the slice of it that `value` is, as Python writes it.
    part: str = ""


def tensors_of(names: Iterable[str], variables: dict[str, Any]) -> list[Tensor]:
    return [
        Tensor(name, at, name if len(leaves(variables[name])) == 1 else f"{name}[{at}]", hosted(own))
        for name in names
        for at, own in enumerate(leaves(variables[name]))
    ]


class Done:
    """Making one runs the step."""

    # Only whether it is right matters, and not by how much; nor what became of the arguments that it reads.
    is_hasty = False
    # Its first result has fewer bits than any argument, and it was given no dtype.
    seems_narrowed = False
    # A dtype whose roundings it may have, though its tensors are finer.
    precision: Any = None

    def __init__(self, step: Step, device: Any, variables: dict[str, Any], parents: list[Done]) -> None:
        self.step, self.parents = step, parents
        self.function, self.on_cpu = step.function, torch.device(device).type == "cpu"
        args = [variables[name] for name in step.args]
        given: list[Any] = []
        on_tensors(given.append, [tuple(own) if isinstance(own, tuple) else own for own in args])
        self._args = [on_tensors(lambda _: CPU, own) for own in args]
        versions, self.before = [own._version for own in given], [hosted(own) for own in given]
        old = dict(zip(step.args, args))
        result = step.run(device, variables, args)
        self.result = on_tensors(hosted, result)
        self.results = tensors_of(step.outs, variables)
        self.after = tensors_of((name for name in step.args if leaves(old[name], numbers=False)), old)
        self.changed = [not same(before, after.value) for before, after in zip(self.before, self.after)]
        for before, after, changed in zip(self.before, self.after, self.changed):
            after.value = after.value if changed else before
        # An argument that shares its memory with a written one counts as written too.
        self.is_written = [own._version != version for own, version in zip(given, versions)]
        made = leaves(result, numbers=False)
        self.is_returned = [any(own is other for other in made) for own in given]
        bases = [own if own._base is None else own._base for own in given]
        self.aliases = any(own is base or own._base is base for own in made for base in bases) or any(
            self.is_returned
        )
        self.writes = any(self.changed) or any(self.is_written)
        # Whether its result is one of several right ones, or was not made from its arguments alone.
        self.is_unrepeatable = step.is_uninitialised or (step.is_looped and self.writes)
        self.is_source = step.name in SOURCES
        # Why a derivative through it may be right, though it differs from the reference's.
        self.doubt: str | None = None
        self.is_surrogate = False

    def work(self, tensors: list[Any]) -> list[Any]:
        """The step on these in place of its arguments: its results, and then its arguments."""
        rest = iter(tensors)
        args = [mapped(lambda own: next(rest) if own is CPU else own, arg) for arg in self._args]
        return [*leaves(self.function(CPU, *args)), *tensors]

    def ancestors(self) -> list[Done]:
        """All that it depends on, and itself, in order."""
        return lineage([self])


def lineage(last: list[Done]) -> list[Done]:
    found, waiting = {}, list(last)
    while waiting:
        done = waiting.pop()
        if done.step.index not in found:
            found[done.step.index] = done
            waiting += done.parents
    return [found[index] for index in sorted(found)]


class Chain:
    """Several steps as one piece of work, from the inputs to some variables."""

    def __init__(self, steps: list[Done], wanted: list[str], follows_device: bool) -> None:
        self.steps, self._wanted = steps, wanted
        # Each step then gives what it gave on the device, so that ties fall and signs turn as they did there.
        self._follows_device = follows_device
        self.given = [own.value for done in steps if done.is_source for own in done.results]

    def __call__(self, tensors: list[Any], nudges: dict[Done, Any] | None = None) -> list[Any]:
        rest = iter(tensors)
        variables: dict[str, Any] = {}
        derives = any(done.step.name in TRACKS for done in self.steps)
        with torch.enable_grad() if derives else nullcontext():
            for done in self.steps:
                if done.is_source:
                    done.step.bind(variables, on_tensors(lambda _: next(rest), done.result))
                else:
                    self._step(done, variables, (nudges or {}).get(done))
        return [own for name in self._wanted for own in leaves(variables[name])]

    def _step(self, done: Done, variables: dict[Any, Any], nudge: Any) -> None:
        args = [variables[name] for name in done.step.args]
        is_plain = not (done.writes or done.aliases or done.step.name in TRACKS + DERIVES)
        if is_plain:
            args = [on_tensors(torch.Tensor.contiguous, own) for own in args]
        if nudge is not None:
            args[0] = args[0] + nudge
        result = done.function(CPU, *args)
        if is_plain and self._follows_device:
            for own, seen in zip(leaves(result), done.results):
                own.data.copy_(seen.value)
        done.step.bind(variables, result)
