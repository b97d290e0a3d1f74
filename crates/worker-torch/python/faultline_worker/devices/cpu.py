from __future__ import annotations

import ctypes
import sys
from typing import Any

import torch

from .base import Device


class Cpu(Device):
    host_memory = True

    def __init__(self) -> None:
        self.device = torch.device("cpu")

    def supports(self, dtype: Any) -> bool:
        return True

    def empty_cache(self) -> bool:
        """torch keeps no cache on the CPU. The C allocator does."""
        library = None if sys.platform == "win32" else ctypes.CDLL(None)
        if trim := getattr(library, "malloc_trim", None):
            trim(ctypes.c_size_t(0))
        elif relieve := getattr(library, "malloc_zone_pressure_relief", None):
            relieve(None, ctypes.c_size_t(0))
        else:
            return False
        return True
