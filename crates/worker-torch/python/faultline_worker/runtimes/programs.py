"""What a program that was translated for a runtime calls."""

from __future__ import annotations

import math
import os
from typing import Any, Callable, Sequence

import numpy

from ..answers import answer_each
from ..failure import Failure, classify, signature
from ..link import Link
from ..stepper import Stepper
from . import arrays
from .engine import Engine

Graph = Callable[..., Sequence[Any]]


class Programs(Stepper):
    device: Engine

    def __init__(self, link: Link, job: dict[str, Any], engine: Engine) -> None:
        super().__init__(link, job, engine)
        self._streams = arrays.load(job["task"]["streams"]) if "streams" in job["task"] else {}
        # Of one of many programs.
        self._answer: list[bytes] | None = None

    def describe(self) -> dict[str, Any]:
        return self.device.describe()

    def live_bytes(self) -> int:
        alive = (own for own in self._variables.values() if isinstance(own, self.device.tensor))
        return sum(map(self.device.size, alive))

    def write(self, path: str, named: dict[str, Any]) -> None:
        arrays.save(path, named)

    def execute(self, source: str) -> None:
        self._variables = {**self.device.names(), "run": self}
        exec(compile(source, "<program>", "exec"), self._variables)

    def answer(self, sources: list[str]) -> None:
        def attempt(source: str) -> list[bytes] | Failure:
            self._answer = []
            try:
                self.execute(source)
            except Failure as failure:
                return failure
            except Exception as error:
                return classify(error, self.device.out_of_memory, in_op=True)
            return self._answer

        self.device.hurried = True
        answer_each(self._link, self._job["folder"], sources, attempt)

    def load(self, model: Any, dtype: str) -> Graph:
        """A model that the runtime will not take is one that it lacks, whatever its words."""
        try:
            loaded = self.device.load(model, dtype)
        except Exception as error:
            failure = classify(error, self.device.out_of_memory)
            if failure.kind != "error":
                raise failure from error
            why = str(error) if isinstance(error, NotImplementedError) else signature(error)
            raise Failure("unsupported", why) from error
        if self.device.hurried and loaded.fallback:
            raise Failure("unsupported", f"the work fell back to the CPU: {loaded.fallback}")
        if loaded.fallback:
            self._link.send("fallback", message=loaded.fallback)
        if not self.device.hurried:
            other = loaded.computed_in if loaded.computed_in != dtype else None
            self._link.send("loaded", provider=loaded.provider, computed_in=other)
        return loaded.run

    def graph(self, dtype: str, text: str, **weights: Any) -> Graph:
        import onnx.parser

        model = onnx.parser.parse_model(text)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(own, name) for name, own in weights.items()
        )
        return self.load(model, dtype)

    def function(self, write: Graph) -> Graph:
        def run(*tensors: Any) -> Sequence[Any]:
            results = write(*tensors)
            self.device.evaluate(results)
            return results

        return run

    def values(self, stream: str, shape: list[int]) -> Any:
        return self._streams[stream][: math.prod(shape)].reshape(shape)

    def input(self, stream: str, shape: list[int]) -> Any:
        return self.device.upload(self.values(stream, shape).copy())

    def full(self, shape: list[int], dtype: str, value: float) -> Any:
        with numpy.errstate(over="ignore"):
            return self.device.upload(numpy.full(shape, value, arrays.DTYPES[dtype]))

    def read(self, index: int, tensor: Any) -> None:
        array = self.device.download(tensor)
        if self._answer is None:
            super().read(index, array)
        else:
            line = f"{index} {arrays.NAMES[array.dtype]} {' '.join(map(str, array.shape))}\n"
            self._answer += (line.encode(), array.tobytes())

    def inspect(self, name: str, tensor: Any) -> None:
        # These runtimes show no layout, so none can be claimed.
        self._link.send("inspected", name=name, found=arrays.NAMES[self.device.download(tensor).dtype])

    def rule(self, named: dict[str, Any]) -> str:
        """What the runner says of `actual`, beside its `truth` and `honest`."""
        file = self._save(**named)
        ruling = self._link.send_and_wait("call", file=file, op=None)
        os.remove(self.scratch(file))
        return ruling or "unchecked it ran in a forked child"
