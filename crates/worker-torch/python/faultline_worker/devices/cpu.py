from __future__ import annotations

from typing import Any

import torch

from .. import heap
from .base import Device


class Cpu(Device):
    host_memory = True

    def __init__(self) -> None:
        self.device = torch.device("cpu")

    def supports(self, dtype: Any) -> bool:
        return True

    def empty_cache(self) -> bool:
        """torch keeps no cache on the CPU. The C allocator does."""
        return heap.trim()
