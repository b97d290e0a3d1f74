"""A job of many programs on torch."""

from __future__ import annotations

import gc
import json
from typing import Any

import torch

from . import fallback, tensors
from .answers import answer_each
from .failure import Failure, classify
from .runtime import Runtime


class Batch(Runtime):
    maps_streams = True
    _answer: list[bytes]
    # Each different call, compiled.
    _functions: dict[str, Any]

    def read(self, index: int, tensor: Any) -> None:
        line = f"{index} {tensors.NAMES[tensor.dtype]} {' '.join(map(str, tensor.shape))}\n"
        self._answer += (line.encode(), tensors.raw(tensor))

    def _follow(self, steps: list[list[Any]], names: dict[str, Any]) -> None:
        """The steps that `compact.rs` writes."""
        held: dict[str, Any] = {}
        device = self.device.device
        for kind, name, first, second, third in steps:
            if kind == "read":
                self.read(first, held[name])
            elif kind == "input":
                held[name] = self._streams[second][:third].view(first).to(device, copy=True)
            elif kind == "call":
                if first not in self._functions:
                    self._functions[first] = eval(first, names)
                result = self._functions[first](*[held[own] for own in second])
                if third:
                    self.same(result, held[name])
                held[name] = result
            elif kind == "full":
                held[name] = torch.full(first, float(third), dtype=tensors.DTYPES[second], device=device)
            elif kind == "narrow":
                held[name] = held[first].narrow(*second)
            elif kind == "slice":
                held[name] = held[first][(*[slice(None)] * second, slice(*third))]
            elif kind == "free":
                del held[name]
            else:
                held[name] = getattr(held[first], kind)(second)

    def _try(self, source: str, names: dict[str, Any]) -> list[bytes] | Failure:
        self._answer = []
        try:
            if source.startswith("["):
                self._follow(json.loads(source), names)
            else:
                exec(source, names, {})
        except Exception as error:
            return classify(error, self.device.out_of_memory, in_op=True)
        return self._answer

    def _try_on_device(self, source: str, names: dict[str, Any]) -> list[bytes] | Failure:
        if self.device.host_memory:
            return self._try(source, names)
        with fallback.heard() as first:
            answer = self._try(source, names)
        if not first or (isinstance(answer, Failure) and answer.kind == "lost"):
            return answer
        failure = Failure("unsupported", f"the work fell back to the CPU: {first[0]}")
        with fallback.heard() as again:
            self._try(source, names)
        if not again:
            # It warns once in a process, so the next program needs a new one.
            raise failure
        return failure

    def answer(self, sources: list[str]) -> None:
        names, self._functions = self.names(), {}
        # The process is short-lived, and tensors go without the collector.
        gc.disable()
        torch.set_warn_always(not self.device.host_memory)
        with torch.no_grad():
            answer_each(self._link, self._job["folder"], sources, lambda own: self._try_on_device(own, names))
