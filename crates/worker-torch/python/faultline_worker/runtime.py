"""What a translated program calls for each step that is not torch's own."""

from __future__ import annotations

import math
import os
import platform
import time
from importlib import metadata
from typing import Any, Iterator

import torch

from . import operators, tensors
from .compiler import Compiler, lacking
from .devices.base import Device
from .failure import Failure
from .link import Link
from .timing import Clock


def versions(packages: list[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in packages:
        try:
            found[package] = metadata.version(package)
        except metadata.PackageNotFoundError as error:
            remedy = f"install it, or add --with {package}==VERSION"
            raise Failure("unavailable", f"this Python has no {package}; {remedy}") from error
    return {**found, "torch": str(torch.__version__)}


class Runtime:
    # Where memory is measured, the inputs have to be in it from the start.
    maps_streams = False

    def __init__(self, link: Link, job: dict[str, Any], device: Device) -> None:
        self.device = device
        self.synchronize = device.synchronize
        self.clock = Clock(link, device.synchronize)
        self._link = link
        self._job = job
        streams = job["task"].get("streams")
        self._streams = tensors.load(streams, self.maps_streams) if streams else {}
        self._variables: dict[str, Any] = {}
        self._peak: dict[str, int] = {}
        self._beat = time.monotonic()
        self._compiler: Compiler | None = None

    def start(self) -> None:
        if self._job["threads"]:
            torch.set_num_threads(self._job["threads"])
        described = self.device.describe()
        if self._job["task"]["kind"] == "probe":
            described["other_dtypes"] = self.device.other_dtypes()
        described["backend"] = self._job["backend"]
        described["packages"] = {**versions(self._job["packages"]), **self.device.packages()}
        self._link.send("ready", device=described, pci=self.device.pci())
        if self._job["cap"] is not None:
            self._link.send("capped", at=self.device.cap(self._job["cap"]))
        self.sample("start")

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

    def at(self, path: list[int]) -> None:
        if not self.clock.quiet:
            self._counters()
            self._link.send("step", at=path)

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

    @staticmethod
    def repeat(least: int, most: int, seconds: float) -> Iterator[None]:
        start = time.perf_counter()
        for done in range(most):
            if done >= least and time.perf_counter() - start >= seconds:
                return
            yield

    def empty_cache(self) -> None:
        self.device.empty_cache()

    def _counters(self) -> dict[str, int]:
        """Some devices keep no peak, so every reading counts toward one."""
        now = self.device.counters()
        for counter, value in now.items():
            self._peak[counter] = max(value, self._peak.get(counter, 0))
        return now

    def sample(self, mark: str) -> None:
        self.synchronize()
        now = self._counters()
        if self._job["task"]["kind"] != "script":
            alive = [value for value in self._variables.values() if isinstance(value, torch.Tensor)]
            bases = {id(base): base for base in (t if t._base is None else t._base for t in alive)}
            now["live_tensors"] = sum(base.numel() * base.element_size() for base in bases.values())
        gauge = {"now": now, "peak": {**self._peak, **self.device.peaks()}}
        self._link.send_and_wait("sample", mark=mark, gauge=gauge)

    def _save(self, **named: Any) -> str:
        file = self._link.new_file("safetensors")
        tensors.save(self.scratch(file), named)
        return file

    def read(self, index: int, tensor: Any) -> None:
        self._link.send("tensor", read=index, file=self._save(actual=tensor))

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

    def compare(self, name: str, named: dict[str, Any]) -> None:
        self._link.send("compared", name=name, file=self._save(**named))

    def unjudged(self, why: str) -> None:
        self._link.send("unjudged", why=why)

    def judge(self, named: dict[str, Any], op: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """What the runner says of a traced call; and where an `op` is wrong, its references, flat."""
        file = self._save(**named)
        ruling = self._link.send_and_wait("call", file=file, op=op) or "unchecked it ran in a forked child"
        references = tensors.load(self.scratch(file)) if op and ruling.startswith("wrong") else {}
        os.remove(self.scratch(file))
        return ruling, references

    def scratch(self, name: str) -> str:
        return os.path.join(self._job["folder"], name)

    def attach(self, name: str, file: str, about: str | None = None) -> None:
        self._link.send("attached", name=name, file=file, about=about)

    def measured(self) -> None:
        self.sample("end")
        self._link.send("measured")

    def traced(self, ops: int, unchecked: dict[str, int]) -> None:
        self._link.send("traced", ops=ops)
        for why, count in unchecked.items():
            self._link.send("untraced", why=why, ops=count)

    def beat(self) -> None:
        """Shows that long work goes on."""
        if time.monotonic() > self._beat + 1:
            self._beat = time.monotonic()
            self._link.send("step", at=[])

    def inspect(self, name: str, tensor: Any) -> None:
        layout = "contiguous" if tensor.is_contiguous() else "strided"
        self._link.send("inspected", name=name, found=f"{tensors.NAMES.get(tensor.dtype)} {layout}")
