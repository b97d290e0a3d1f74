"""The devices. A vendor's file has what differs from any that torch registers."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ..failure import Failure, signature

if TYPE_CHECKING:
    from .base import Device

ADAPTERS = {
    "torch:cpu": ("cpu", "Cpu"),
    "torch:cuda": ("cuda", "Cuda"),
    "torch:rocm": ("cuda", "Rocm"),
    "torch:mps": ("mps", "Mps"),
    "torch:xpu": ("xpu", "Xpu"),
    "torch:directml": ("directml", "DirectMl"),
}
PLUG_IN = ("plug_in", "PlugIn")


def adapter(backend: str) -> type[Device]:
    module, name = ADAPTERS.get(backend, PLUG_IN)
    try:
        found: type[Device] = getattr(importlib.import_module(f".{module}", __name__), name)
    except Exception as error:
        remedy = "install torch there again, or choose another Python with --python"
        raise Failure("unavailable", f"Python cannot import torch ({signature(error)}); {remedy}") from error
    return found


def find(job: dict[str, Any]) -> Device:
    """Opens the device, or fails as `unavailable` with the way to get it."""
    backend = job["backend"]
    kind: Any = adapter(backend)
    try:
        if backend in ADAPTERS:
            device: Device = kind()
        else:
            device = kind(backend.split(":")[1], job["packages"], probing=job["task"]["kind"] == "probe")
    except Exception as error:
        message = f"the device does not start ({signature(error)}); check its driver"
        raise Failure("unavailable", message) from error
    return device


def out_of_memory(backend: str) -> tuple[str, ...]:
    try:
        return adapter(backend).out_of_memory
    except Failure:
        return ()
