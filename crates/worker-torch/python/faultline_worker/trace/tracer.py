"""Gives every op's own inputs to a wider run, so that an error shows only where it is made."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import contextmanager
from functools import partial
from typing import Any, Callable, Iterator, Mapping

import torch

from ..runtime import Runtime
from ..tensors import NAMES
from . import reference, saved
from .calls import intercepted, mapped, whereabouts

# These make no values of their own, or random ones.
UNCHECKED = re.compile(
    r"\.(__get__|__getitem__|__setitem__|new_\w+|\w+_like|normal_?|uniform_|bernoulli_?|multinomial|dropout"
    r"|view|view_as|expand|expand_as|permute|transpose|squeeze|unsqueeze|detach|size|dim|item|tolist|numpy)$"
)
# How often one op of one module is checked at one size. A sampler's later steps add little.
TIMES = 2
MOST_SUSPECTS = 3


class Tracer:
    def __init__(self, runtime: Runtime, stack: list[str]) -> None:
        self._runtime = runtime
        self._stack = stack
        self._seen: Counter[Any] = Counter()
        self._suspects = 0
        self.checked = 0

    def __call__(self, name: str, op: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        floats: list[Any] = []
        if self._suspects < MOST_SUSPECTS and not UNCHECKED.search(name):
            mapped(lambda value: floats.append(value) if reference.is_float(value) else None, (args, kwargs))
        key = (self._stack[-1], name, *(tensor.shape for tensor in floats))
        self._seen[key] += 1
        if not floats or self._seen[key] > TIMES:
            return op(*args, **kwargs)
        narrow = any(tensor.element_size() < 4 for tensor in floats)
        widen = partial(reference.widened, torch.float32 if narrow else torch.float64)
        before = mapped(widen, (args, kwargs))
        result = op(*args, **kwargs)
        if reference.is_float(result) and result.dtype in NAMES:
            self._runtime.beat()
            self._check(name, op, (args, kwargs), before, result.detach().cpu())
        return result

    def _check(self, name: str, op: Callable[..., Any], call: Any, before: Any, actual: Any) -> None:
        def again(change: Callable[[Any], Any]) -> Any:
            args, kwargs = mapped(change, before)
            return op(*args, **kwargs).cpu()

        writes = "out" in call[1] or call[1].get("inplace") or re.search(r"[^_]_$|\.__i\w+__$", name)
        truth = again(lambda value: value.clone() if writes and reference.is_float(value) else value)
        self.checked += 1
        if not reference.stands_out(actual, truth, truth.to(actual.dtype)):
            return
        honest = again(partial(reference.jittered, actual.dtype)).to(actual.dtype)
        if not reference.stands_out(actual, truth, honest):
            return
        self._suspects += 1
        op_name = name.rsplit(".", 1)[-1].strip("_")
        title = f"{self._stack[-1]}: {op_name}"
        self._runtime.compare(title, actual, truth, honest)
        path = self._runtime.scratch(f"{op_name.replace('_', '-')}-{self._suspects}")
        files = saved.save(path, title, name, call, before, {"truth": truth.float(), "honest": honest})
        for label, file in zip(("case", "inputs"), files):
            self._runtime.attach(label, file, about=title)


@contextmanager
def traced(runtime: Runtime, models: Mapping[str, Any]) -> Iterator[None]:
    with whereabouts(models) as stack:
        tracer = Tracer(runtime, stack)
        with intercepted(tracer):
            yield
    runtime.traced(tracer.checked)
