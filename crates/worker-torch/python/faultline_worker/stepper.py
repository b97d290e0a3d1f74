"""What a translated program or a script calls that no framework changes."""

from __future__ import annotations

import os
import platform
import time
from importlib import metadata
from typing import Any, Iterator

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
    return found


class Stepper:
    def __init__(self, link: Link, job: dict[str, Any], device: Any) -> None:
        self.device = device
        self.synchronize = device.synchronize
        self.clock = Clock(link, device.synchronize)
        self._link = link
        self._job = job
        self._variables: dict[str, Any] = {}
        self._peak: dict[str, int] = {}
        self._beat = time.monotonic()

    def describe(self) -> dict[str, Any]:
        """The device, with its framework's `packages`."""
        raise NotImplementedError

    def live_bytes(self) -> int:
        """Of the program's tensors."""
        raise NotImplementedError

    def write(self, path: str, named: dict[str, Any]) -> None:
        """As a safetensors file."""
        raise NotImplementedError

    def start(self) -> None:
        described = {**self.describe(), "backend": self._job["backend"]}
        described["packages"] = {**versions(self._job["packages"]), **described["packages"]}
        self._link.send("ready", device=described, pci=self.device.pci())
        if self._job["cap"] is not None:
            self._link.send("capped", at=self.device.cap(self._job["cap"]))
        self.sample("start")

    def at(self, path: list[int]) -> None:
        if not self.clock.quiet:
            self._counters()
            self._link.send("step", at=path)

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
        now: dict[str, int] = self.device.counters()
        for counter, value in now.items():
            self._peak[counter] = max(value, self._peak.get(counter, 0))
        return now

    def sample(self, mark: str) -> None:
        self.synchronize()
        now = self._counters()
        if self._job["task"]["kind"] != "script":
            now["live_tensors"] = self.live_bytes()
        gauge = {"now": now, "peak": {**self._peak, **self.device.peaks()}}
        self._link.send_and_wait("sample", mark=mark, gauge=gauge)

    def _save(self, **named: Any) -> str:
        file = self._link.new_file("safetensors")
        self.write(self.scratch(file), named)
        return file

    def read(self, index: int, tensor: Any) -> None:
        self._link.send("tensor", read=index, file=self._save(actual=tensor))

    def compare(self, name: str, named: dict[str, Any]) -> None:
        self._link.send("compared", name=name, file=self._save(**named))

    def unjudged(self, why: str) -> None:
        self._link.send("unjudged", why=why)

    def scratch(self, name: str) -> str:
        return os.path.join(self._job["folder"], name)

    def attach(self, name: str, file: str, about: str | None = None) -> None:
        self._link.send("attached", name=name, file=file, about=about)

    def measured(self) -> None:
        self.sample("end")
        self._link.send("measured")

    def beat(self) -> None:
        """Shows that long work goes on."""
        if time.monotonic() > self._beat + 1:
            self._beat = time.monotonic()
            self._link.send("step", at=[])
