"""A job of many programs. `answers.rs` in the protocol crate describes the file that it writes."""

from __future__ import annotations

import gc
import json
import os
import time
from typing import Any

import torch

from . import fallback, tensors
from .failure import Failure, classify
from .runtime import Runtime

BEAT = 0.05


class Batch(Runtime):
    _answer: list[bytes]

    def read(self, index: int, tensor: Any) -> None:
        line = f"{index} {tensors.NAMES[tensor.dtype]} {' '.join(map(str, tensor.shape))}\n"
        self._answer += (line.encode(), tensors.raw(tensor))

    def _try(self, source: str, names: dict[str, Any]) -> bytes:
        self._answer = []
        try:
            exec(source, names, {})
        except Exception as error:
            failure = classify(error, self.device.out_of_memory, in_op=True)
            if failure.kind == "lost":
                raise failure from error
            return f"{json.dumps(failure.to_json())}\n".encode()
        return b"".join([*self._answer, b"null\n"])

    def _try_on_device(self, source: str, names: dict[str, Any]) -> bytes:
        if self.device.host_memory:
            return self._try(source, names)
        with fallback.heard() as first:
            answer = self._try(source, names)
        if not first:
            return answer
        failure = Failure("unsupported", f"the work fell back to the CPU: {first[0]}")
        with fallback.heard() as again:
            self._try(source, names)
        if not again:
            # It warns once in a process, so the next program needs a new one.
            raise failure
        return f"{json.dumps(failure.to_json())}\n".encode()

    def answer(self, sources: list[str]) -> None:
        names, due = self.names(), time.monotonic()
        # The process is short-lived, and tensors go without the collector.
        gc.disable()
        torch.set_warn_always(not self.device.host_memory)
        try:
            with open(os.path.join(self._job["folder"], "answers"), "wb") as file, torch.no_grad():
                for index, source in enumerate(sources):
                    if time.monotonic() >= due:
                        self._link.send("step", at=[index])
                        due = time.monotonic() + BEAT
                    file.write(self._try_on_device(source, names))
                    file.flush()
        except OSError as error:
            raise Failure("unavailable", f"cannot save a tensor: {error}") from error
