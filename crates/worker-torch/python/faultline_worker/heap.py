"""The C allocator's cache."""

from __future__ import annotations

import ctypes
import sys


def trim() -> bool:
    """Gives freed memory back to the system, and returns whether there is a way to."""
    library = None if sys.platform == "win32" else ctypes.CDLL(None)
    if release := getattr(library, "malloc_trim", None):
        release(ctypes.c_size_t(0))
    elif relieve := getattr(library, "malloc_zone_pressure_relief", None):
        relieve(None, ctypes.c_size_t(0))
    else:
        return False
    return True
