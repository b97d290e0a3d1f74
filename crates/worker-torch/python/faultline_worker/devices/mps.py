"""Apple's GPUs. Their allocator keeps no peak, and has its limit in a watermark."""

from __future__ import annotations

import ctypes
import importlib
import os
import subprocess

import torch

from .base import Registered, unavailable

HIGH_WATERMARK = 1.7


def working_set_from_metal() -> int:
    """What `torch.mps.recommended_max_memory` returns from torch 2.5 on; 0 if Metal does not say."""
    try:
        # Without Core Graphics, a command-line program has no default device.
        ctypes.CDLL("/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics")
        metal = ctypes.CDLL("/System/Library/Frameworks/Metal.framework/Metal")
        objc = ctypes.CDLL("/usr/lib/libobjc.A.dylib")
    except OSError:
        return 0
    metal.MTLCreateSystemDefaultDevice.restype = objc.sel_registerName.restype = ctypes.c_void_p
    send = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_void_p)(("objc_msgSend", objc))
    selector = objc.sel_registerName(b"recommendedMaxWorkingSetSize")
    return int(send(metal.MTLCreateSystemDefaultDevice(), selector))


class Mps(Registered):
    out_of_memory = ("MPS backend out of memory", "Invalid buffer size")

    def __init__(self) -> None:
        if not torch.backends.mps.is_available():
            needs = "it needs a Mac with macOS 12.3 or later, and an arm64 Python on Apple silicon"
            raise unavailable(f"torch {torch.__version__} finds no MPS device; {needs}")
        # torch 2.0 does not import it by itself.
        self.module = importlib.import_module("torch.mps")
        self.device = torch.device("mps")
        self._working_set = int(getattr(self.module, "recommended_max_memory", working_set_from_metal)())

    def name(self) -> str:
        if hasattr(torch.backends.mps, "get_name"):
            return str(torch.backends.mps.get_name())
        try:
            chip = subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True)
        except (OSError, subprocess.CalledProcessError):
            chip = ""
        return chip.strip() if chip.startswith("Apple") else "Metal GPU"

    def capacity(self) -> int | None:
        # A ratio of 0 lifts the limit, which faultline then keeps from outside.
        ratio = float(os.getenv("PYTORCH_MPS_HIGH_WATERMARK_RATIO") or 0) or HIGH_WATERMARK
        return int(self._working_set * ratio) or None

    def whole(self) -> int:
        return self._working_set

    def counters(self) -> dict[str, int]:
        return {
            "framework_allocated": int(self.module.current_allocated_memory()),
            "framework_reserved": int(self.module.driver_allocated_memory()),
        }
