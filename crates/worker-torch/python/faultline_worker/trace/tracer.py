"""Gives every op's own inputs to a reference, so that an error shows only where it is made."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Mapping

import torch

from ..dtypes import FLOATS
from ..runtime import Runtime
from ..tensors import NAMES
from . import attention, portable, saved
from .calls import intercepted, mapped, tensors_in, whereabouts
from .reference import Reference, Unchecked, hosted, is_float

# These make no values from their arguments', so they are neither checked nor counted.
NO_WORK = re.compile(
    r"\.(__get__|__set__|new_\w+|\w+_like|view|view_as|expand|expand_as|permute|transpose|squeeze|unsqueeze"
    r"|detach|size|dim|item|tolist|numpy|__repr__|__format__|requires_grad_|is_\w+|numel|stride|__len__"
    r"|resize_|resize_as_|set_)$"
)
WRITES = re.compile(r"[^_]_$|\.__(i(add|sub|mul|matmul|truediv|div|floordiv|mod|pow|and|or|xor)|setitem)__$")
# In a wider dtype these mean something else.
DTYPE_BOUND = ("nextafter", "nan_to_num", "pinv", "pinverse", "ldexp")
# How often one op of one module is checked at one size. A sampler's later steps add little, and cost much.
TIMES, TIMES_IF_SMALL, SMALL = 2, 64, 1 << 12
MOST_SUSPECTS = 3


class Tracer:
    def __init__(self, runtime: Runtime, stack: list[str]) -> None:
        self._runtime = runtime
        self._stack = stack
        self._seen: Counter[Any] = Counter()
        self._suspects = 0
        self.checked = 0
        self.unchecked: Counter[str] = Counter()

    def __call__(self, name: str, op: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        given = [] if NO_WORK.search(name) else tensors_in((args, kwargs))
        if not given or self._suspects >= MOST_SUSPECTS:
            return op(*args, **kwargs)
        short = name.rsplit(".", 1)[-1].strip("_")
        why = self._excuse(name, short, given, kwargs)
        before = None if why else mapped(hosted, (args, kwargs))
        result = op(*args, **kwargs)
        writes = "out" in kwargs or kwargs.get("inplace") or WRITES.search(name)
        made = tensors_in(tuple(result) if isinstance(result, tuple) else result)
        # A view, or an argument that came back as it was.
        is_new = [
            not any(own is arg or own._base is (arg if arg._base is None else arg._base) for arg in given)
            for own in made
        ]
        if not (writes or any(is_new) or short == "backward"):
            return result
        try:
            if why:
                raise Unchecked(why)
            self._check(name, short, op, (args, kwargs), before, result)
            self.checked += 1
        except Unchecked as unchecked:
            self.unchecked[str(unchecked)] += 1
        return result

    def _excuse(self, name: str, short: str, given: list[Any], kwargs: Any) -> str | None:
        """Why the call is not to be checked, as far as that is known before it runs."""
        if short in ("backward", "grad"):
            return "it is a backward pass"
        if kwargs.get("generator") is not None:
            return "it draws random numbers"
        if not any(map(is_float, given)):
            return "it takes no real floats"
        if any(own.layout != torch.strided or own.is_meta or own.is_nested for own in given):
            return "its tensors are not dense"
        if short in DTYPE_BOUND or (short == "rms_norm" and kwargs.get("eps") is None):
            return "its meaning depends on its dtype"
        key = (self._stack[-1], name, *(own.shape for own in given))
        self._seen[key] += 1
        times = TIMES_IF_SMALL if sum(own.numel() for own in given) <= SMALL else TIMES
        return "it repeats a call that was checked" if self._seen[key] > times else None

    def _check(
        self, name: str, short: str, op: Callable[..., Any], call: Any, before: Any, result: Any
    ) -> None:
        if not is_float(result) or result.dtype not in NAMES or result.numel() == 0:
            raise Unchecked("its result is not one tensor of real floats")
        self._runtime.beat()
        actual = result.detach().cpu()
        known = (
            portable.find(short, before[0], before[1], actual.dtype)
            if NAMES[actual.dtype] in FLOATS
            else None
        )
        ruling = ""
        named: dict[str, Any] = {}
        # On the CPU, torch's wider kernel is the same code as the one under test, and may share its fault.
        if known and (
            portable.is_small(known) or (result.device.type == "cpu" and self._doubts(known, actual))
        ):
            ruling, named = self._by_the_oracle(known, actual)
        if ruling not in ("right", "wrong"):
            ruling, named = self._by_torch(short, op, before, result, actual)
        if ruling == "wrong":
            self._accuse(name, short, call, before, {"actual": actual, **named})
        elif ruling != "right":
            raise Unchecked(ruling.split(" ", 1)[-1])

    def _by_the_oracle(self, call: portable.Known, actual: Any) -> tuple[str, dict[str, Any]]:
        numbered = {str(at): own for at, own in enumerate(call[1])}
        ruling, flat = self._runtime.judge({"actual": actual, **numbered}, call[0])
        return ruling, {part: own.view(actual.shape) for part, own in flat.items()}

    def _doubts(self, call: portable.Known, actual: Any) -> bool:
        """Whether a few rows of a large call are wrong."""
        sample = portable.some_rows(call, actual)
        return sample is not None and self._by_the_oracle(*sample)[0] == "wrong"

    def _by_torch(
        self, short: str, op: Callable[..., Any], before: Any, result: Any, actual: Any
    ) -> tuple[str, dict[str, Any]]:
        fused, on_cpu = short == "scaled_dot_product_attention", result.device.type == "cpu"
        given = [own for own in tensors_in(before) if is_float(own)]
        if on_cpu and not fused and all(own.dtype == torch.float64 for own in (*given, actual)):
            raise Unchecked("in f64 on the CPU, its reference would be the same kernel")
        reference = Reference(attention.written_out if fused else op, before, actual.dtype)
        named = {"truth": reference.truth, **reference.conventions()}
        ruling, _ = self._runtime.judge({"actual": actual, **named})
        # Most calls are within a rounding of the truth, and are spared the honest run.
        if ruling == "wrong":
            named["honest"] = reference.honest()
            ruling, _ = self._runtime.judge({"actual": actual, **named})
        drops_nan = not actual.isnan().any() and any(own.isnan().any() for own in given)
        if ruling == "right" and on_cpu and not fused and drops_nan:
            raise Unchecked("it drops a NaN, and its reference is the same code in a wider dtype")
        return ruling, named

    def _accuse(self, name: str, short: str, call: Any, before: Any, named: dict[str, Any]) -> None:
        self._suspects += 1
        title = f"{self._stack[-1]}: {short}"
        self._runtime.compare(title, named)
        path = self._runtime.scratch(f"{short.replace('_', '-')}-{self._suspects}")
        files = saved.save(
            path, title, name, call, before, {part: named[part] for part in ("truth", "honest")}
        )
        for label, file in zip(("case", "inputs"), files):
            self._runtime.attach(label, file, about=title)


@contextmanager
def traced(runtime: Runtime, models: Mapping[str, Any]) -> Iterator[None]:
    with whereabouts(models) as stack:
        tracer = Tracer(runtime, stack)
        try:
            with intercepted(tracer):
                yield
        finally:
            runtime.traced(tracer.checked, tracer.unchecked)
    if not tracer.checked:
        reasons = ", ".join(f"{count} because {why}" for why, count in tracer.unchecked.items())
        runtime.unjudged(f"a trace checked no op{f', and passed over {reasons}' if reasons else ''}")
