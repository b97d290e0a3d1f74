"""Any device that has no file here: one that torch registers, or a plug-in does."""

from __future__ import annotations

import difflib
import importlib
import re
from importlib import metadata
from typing import Any

import torch

from .. import fallback
from ..failure import Failure, signature
from ..script.imports import top_modules
from .base import Registered, device_module, unavailable

SOFTWARE = re.compile("llvmpipe|lavapipe|SwiftShader|Basic Render Driver", re.IGNORECASE)


def is_registered(kind: str) -> bool:
    try:
        torch.device(kind)
        return hasattr(device_module(kind), "is_available")
    except (RuntimeError, AttributeError):
        return False


def suspects(kind: str, named: list[str]) -> dict[str, metadata.Distribution]:
    """The packages that may bring a device: any that is called like `torch-KIND`, then those named."""
    installed: dict[str, metadata.Distribution] = {}
    for release in metadata.distributions():
        installed.setdefault(re.sub(r"[-_.]+", "-", release.metadata["Name"] or "").lower(), release)
    alike = [name for name in sorted(installed) if "torch" in name and kind.replace("_", "-") in name]
    return {name: installed[name] for name in [*alike, *named] if name in installed and name != "torch"}


class PlugIn(Registered):
    out_of_memory = ("OutOfMemoryError", "out of memory", "Out of memory", "OUT_OF_DEVICE_MEMORY")

    def __init__(self, kind: str, named: list[str], *, probing: bool) -> None:
        self._probing = probing
        self._budget: int | None = None
        self._at_the_end: dict[str, int] = {}
        self._releases = suspects(kind, named)
        # torch has by now imported the plug-ins that ask for it.
        imported = None if is_registered(kind) else self._import(kind)
        self.open(kind)
        owner = getattr(self.module, "__module__", None) or getattr(self.module, "__name__", "torch")
        self._plug_in = imported or owner.split(".")[0]
        if not self.module.is_available():
            raise unavailable(f"torch {torch.__version__} finds no {kind} device; check its driver")
        # The first copy starts the device.
        if (found := torch.ones(2).to(self.device).device).type != kind:
            raise unavailable(f"a tensor that is sent to {kind} lies on {found}")

    def _import(self, kind: str) -> str:
        """Returns the module whose import registers the device."""
        failures = []
        for package, release in self._releases.items():
            for name in sorted(top_modules(package, release)):
                try:
                    importlib.import_module(name)
                except Exception as error:
                    failures.append(f"{package} {release.version} does not import ({signature(error)})")
                if is_registered(kind):
                    return name
        lacks = f"torch {torch.__version__} does not register `{kind}`"
        if failures:
            raise unavailable(f"{lacks}, and {failures[0]}; choose a torch that suits it, with --with")
        kinds = [name for name in dir(torch) if name.islower() and is_registered(name)]
        nearest = "".join(f"; the nearest: torch:{own}" for own in difflib.get_close_matches(kind, kinds, 1))
        remedy = "A plug-in's device needs its package: --with PKG==VER"
        raise unavailable(f"{lacks}{nearest}. It registers {', '.join(kinds)}. {remedy}")

    def packages(self) -> dict[str, str]:
        releases = self._releases.items()
        return {name: own.version for name, own in releases if self._plug_in in top_modules(name, own)}

    def can_cap(self) -> bool:
        return super().can_cap() or "framework_reserved" in self.counters()

    def cap(self, more: int) -> int:
        if super().can_cap():
            return super().cap(more)
        self._budget = self.counters()["framework_reserved"] + more
        return self._budget

    def counters(self) -> dict[str, int]:
        now = super().counters()
        if self._budget is not None and now["framework_reserved"] > self._budget:
            budget, self._budget, self._at_the_end = self._budget, None, now
            raise self._over(budget, now)
        return now

    def peaks(self) -> dict[str, int]:
        return {**self._at_the_end, **super().peaks()}

    def _over(self, budget: int, now: dict[str, int]) -> Failure:
        """An allocator at a real limit might give back its cache, so only what it cannot give counts."""
        held = ", ".join(f"{size / 2**20:.0f} MiB {name.split('_')[1]}" for name, size in now.items())
        over = f"{held}, over its budget of {budget / 2**20:.0f} MiB"
        self.synchronize()
        self.empty_cache()
        if super().counters()["framework_reserved"] > budget:
            return Failure("oom", f"{over} even with its cache emptied")
        doubt = "it fits with its cache emptied, and has no cap to show whether it would empty that by itself"
        return Failure("unfinished", f"{over}; {doubt}")

    def supports(self, dtype: Any) -> bool:
        """Not a dtype in which the CPU does what the device itself does in f32."""
        # Without this, torch gives most of its warnings once.
        torch.set_warn_always(True)
        with fallback.heard() as in_f32:
            super().supports(torch.float32)
        with fallback.heard() as own:
            works = super().supports(dtype)
        return works and bool(in_f32 or not own)

    def floats(self) -> list[str]:
        """Only a job that does no work tries them, since a try may use up the one warning of a fallback."""
        return super().floats() if self._probing else []

    def describe(self) -> dict[str, Any]:
        plug_in = None if self._plug_in == "torch" else self._plug_in
        return {**super().describe(), "software": bool(SOFTWARE.search(self.name())), "plug_in": plug_in}
