"""MLX, on the CPU and on Metal."""

from __future__ import annotations

from typing import Any, Sequence

import mlx.core as mx
import mlx.nn as nn
import numpy

from .. import heap
from ..failure import Failure
from .arrays import DTYPES
from .engine import Engine

# Before 0.24 the counters were Metal's alone.
MEMORY = mx if hasattr(mx, "get_active_memory") else mx.metal


class Mlx(Engine):
    tensor = mx.array
    out_of_memory = ("[malloc] Unable to allocate", "[metal::malloc]", "Insufficient Memory")

    def __init__(self, device: str, threads: int | None) -> None:
        # It has no setting for threads.
        self.host_memory = device == "cpu"
        self.device = mx.cpu if self.host_memory else mx.gpu
        if not self.host_memory:
            if not mx.metal.is_available():
                raise Failure("unavailable", "MLX finds no Metal GPU; it needs a Mac with Apple silicon")
            facts = mx.device_info(mx.gpu) if hasattr(mx, "device_info") else mx.metal.device_info()
            self.name = facts.get("device_name", facts["architecture"])
            self.capacity = facts["max_recommended_working_set_size"]
        mx.set_default_device(self.device)

    def packages(self) -> dict[str, str]:
        return {"mlx": mx.__version__}

    def names(self) -> dict[str, Any]:
        return {"mx": mx, "nn": nn}

    def evaluate(self, results: Sequence[Any]) -> None:
        mx.eval(results)

    def synchronize(self) -> None:
        mx.synchronize()

    def empty_cache(self) -> bool:
        MEMORY.clear_cache()
        heap.trim()
        return True

    def counters(self) -> dict[str, int]:
        active = MEMORY.get_active_memory()
        return {"framework_allocated": active, "framework_reserved": active + MEMORY.get_cache_memory()}

    def peaks(self) -> dict[str, int]:
        return {"framework_allocated": MEMORY.get_peak_memory()}

    def upload(self, array: Any) -> Any:
        if array.dtype != DTYPES["bf16"]:
            return mx.array(array)
        tensor = mx.array(array.view(numpy.uint16)).view(mx.bfloat16)
        mx.eval(tensor)
        return tensor

    def download(self, tensor: Any) -> Any:
        if tensor.dtype != mx.bfloat16:
            return numpy.array(tensor)
        return numpy.array(tensor.view(mx.uint16)).view(DTYPES["bf16"])

    def size(self, tensor: Any) -> int:
        return int(tensor.nbytes)
