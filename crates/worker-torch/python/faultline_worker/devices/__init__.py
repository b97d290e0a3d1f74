"""One small adapter for each kind of device."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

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


def adapter(backend: str) -> type[Device]:
    module, name = ADAPTERS[backend]
    try:
        found: type[Device] = getattr(importlib.import_module(f".{module}", __name__), name)
    except Exception as error:
        remedy = "install torch there, or leave out --python"
        raise Failure("unavailable", f"Python cannot import torch ({signature(error)}); {remedy}") from error
    return found


def find(backend: str) -> Device:
    """Opens the device, or fails as `unavailable` with the way to get it."""
    try:
        return adapter(backend)()
    except Exception as error:
        message = f"the device does not start ({signature(error)}); check its driver"
        raise Failure("unavailable", message) from error


def out_of_memory(backend: str) -> tuple[str, ...]:
    try:
        return adapter(backend).out_of_memory
    except Failure:
        return ()
