"""The runtimes that take whole graphs. Each has one file, and none needs torch."""

from __future__ import annotations

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from ..failure import Failure, signature

if TYPE_CHECKING:
    from .engine import Engine

ENGINES = {"onnxruntime": "OnnxRuntime", "openvino": "OpenVino", "iree": "Iree", "mlx": "Mlx"}


def silence_telemetry() -> None:
    """Both of these would send some as they are imported, whoever imports them."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    modules: dict[str, Any] = sys.modules
    modules["openvino_telemetry"] = None


def has(backend: str) -> bool:
    return backend.split(":")[0] in ENGINES


def find(job: dict[str, Any]) -> Engine:
    """Opens the device, or fails as `unavailable` with the way to get it."""
    name, device = job["backend"].split(":")
    try:
        kind = getattr(importlib.import_module(f".{name}", __name__), ENGINES[name])
    except Exception as error:
        remedy = "install what is missing there, or leave out --python, and faultline installs its own"
        raise Failure("unavailable", f"Python cannot import {name} ({signature(error)}); {remedy}") from error
    try:
        engine: Engine = kind(device, job["threads"])
    except Exception as error:
        message = f"the device does not start ({signature(error)}); check its driver"
        raise Failure("unavailable", message) from error
    return engine
