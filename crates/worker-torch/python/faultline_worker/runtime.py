"""What a translated program calls for each step that is not torch's own."""

from __future__ import annotations

import math
import os
from typing import Any

import torch

from . import operators, tensors
from .compiler import Compiler, lacking
from .devices.base import Device
from .failure import Failure
from .link import Link
from .stepper import Stepper


class Runtime(Stepper):
    # Where memory is measured, the inputs have to be in it from the start.
    maps_streams = False

    def __init__(self, link: Link, job: dict[str, Any], device: Device) -> None:
        super().__init__(link, job, device)
        streams = job["task"].get("streams")
        self._streams = tensors.load(streams, self.maps_streams) if streams else {}
        self._compiler: Compiler | None = None

    def describe(self) -> dict[str, Any]:
        if self._job["threads"]:
            torch.set_num_threads(self._job["threads"])
        described: dict[str, Any] = self.device.describe()
        if self._job["task"]["kind"] == "probe":
            described["other_dtypes"] = self.device.other_dtypes()
        return {**described, "packages": {"torch": str(torch.__version__), **self.device.packages()}}

    def live_bytes(self) -> int:
        alive = [value for value in self._variables.values() if isinstance(value, torch.Tensor)]
        bases = {id(base): base for base in (t if t._base is None else t._base for t in alive)}
        return sum(base.numel() * base.element_size() for base in bases.values())

    def write(self, path: str, named: dict[str, Any]) -> None:
        tensors.save(path, named)

    def names(self) -> dict[str, Any]:
        """What a translated program sees."""
        return {"torch": torch, "F": torch.nn.functional, "device": self.device.device, "run": self}

    def execute(self, source: str) -> None:
        self._variables.update(self.names())
        # Not `inference_mode`, under which DirectML fails.
        with torch.no_grad():
            try:
                exec(compile(source, "<program>", "exec"), self._variables)
            except Exception as error:
                raise (self._compiler and lacking(error)) or error  # noqa: B904
        if self._compiler and not self._compiler.has_compiled():
            self.unjudged("torch.compile compiled none of its steps")

    def input(self, stream: str, shape: list[int], device: Any = None) -> Any:
        return (
            self._streams[stream][: math.prod(shape)].view(shape).to(device or self.device.device, copy=True)
        )

    def open(self, names: list[tuple[int | None, str]], derives: bool) -> int:
        """Starts a program that is not portable, with the line and name of each call. Returns its seed."""
        for line, name in names:
            try:
                operators.require(name)
            except operators.Refused as refused:
                raise Failure("unsupported", f"line {line}: {refused}" if line else str(refused)) from None
        seed = int(self._job["seed"]) % 2**62
        torch.manual_seed(seed)
        torch.set_grad_enabled(derives)
        return seed

    def compiler(self, name: str) -> Compiler:
        self._compiler = Compiler(name)
        return self._compiler

    @staticmethod
    def same(result: Any, target: Any) -> None:
        if result is not target:
            raise RuntimeError("the call did not return the tensor that it was to write")

    def read_all(self, index: int, result: Any) -> None:
        """Whatever an operator returns."""
        named = {str(at): tensors.comparable(own) for at, own in enumerate(tensors.leaves(result))}
        if not named or any(own.dtype not in tensors.NAMES for own in named.values()):
            return self.unjudged("what is read is no tensor of a dtype that the judge knows")
        return self._link.send("tensor", read=index, file=self._save(**named))

    def checked(self, named: dict[str, Any], **facts: Any) -> None:
        self._link.send("checked", file=self._save(**named) if named else None, **facts)

    def needs(self, least: int, most: int) -> None:
        self._link.send("needs", least=min(least, 2**62), most=min(most, 2**62))

    def judge(self, named: dict[str, Any], op: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """What the runner says of a traced call; and where an `op` is wrong, its references, flat."""
        file = self._save(**named)
        ruling = self._link.send_and_wait("call", file=file, op=op) or "unchecked it ran in a forked child"
        references = tensors.load(self.scratch(file)) if op and ruling.startswith("wrong") else {}
        os.remove(self.scratch(file))
        return ruling, references

    def traced(self, ops: int, unchecked: dict[str, int]) -> None:
        self._link.send("traced", ops=ops)
        for why, count in unchecked.items():
            self._link.send("untraced", why=why, ops=count)

    def inspect(self, name: str, tensor: Any) -> None:
        layout = "contiguous" if tensor.is_contiguous() else "strided"
        self._link.send("inspected", name=name, found=f"{tensors.NAMES.get(tensor.dtype)} {layout}")
