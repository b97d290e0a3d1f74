"""DirectML. It has no wait, no way to empty its cache, no cap and no total."""

from __future__ import annotations

import importlib
from importlib import metadata
from typing import Any

import torch

from .base import Device, unavailable

TILE_MIB = 1024
SAFE = (torch.float32, torch.float16, torch.int32, torch.int64, torch.uint8, torch.bool)


class DirectMl(Device):
    out_of_memory = ("Could not allocate tensor with", "DML allocator out of memory")

    def __init__(self) -> None:
        try:
            self.module = importlib.import_module("torch_directml")
        except ModuleNotFoundError as error:
            raise unavailable("this Python has no torch-directml; `pip install torch-directml`") from error
        if not self.module.is_available():
            raise unavailable("DirectML finds no DirectX 12 GPU; install the GPU's driver")
        self._index = self.module.default_device()
        self.device = self.module.device(self._index)
        self._one = torch.ones(1, device=self.device)

    def name(self) -> str:
        return str(self.module.device_name(self._index)).rstrip("\0").strip()

    def packages(self) -> dict[str, str]:
        return {"torch-directml": metadata.version("torch-directml")}

    def supports(self, dtype: Any) -> bool:
        # Merely trying a dtype that it lacks, such as bf16, aborts the process.
        return dtype in SAFE and super().supports(dtype)

    def synchronize(self) -> None:
        # The queue runs in order, so a value read back has waited for all before it.
        (self._one + self._one).cpu()

    def counters(self) -> dict[str, int]:
        fills = self.module.gpu_memory(self._index, TILE_MIB)
        return {"framework_allocated": int(sum(fills) * TILE_MIB * 2**20)}
