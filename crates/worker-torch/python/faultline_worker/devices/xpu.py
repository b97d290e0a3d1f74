"""Intel's GPUs: torch's own support, or the Intel Extension for PyTorch where it is installed."""

from __future__ import annotations

import importlib
import importlib.util

import torch

from .base import Registered, unavailable

IPEX = "intel_extension_for_pytorch"


class Xpu(Registered):
    out_of_memory = (
        "XPU out of memory",
        "can NOT allocate memory block with size larger than 4GB",
        "Allocation is out of device memory",
        "OUT_OF_DEVICE_MEMORY",
        # https://github.com/intel/torch-xpu-ops/issues/1170
        "ERROR_OUT_OF_RESOURCES",
    )

    def __init__(self) -> None:
        # Importing it is what gives an old torch its `xpu` module.
        self._ipex = importlib.import_module(IPEX) if importlib.util.find_spec(IPEX) else None
        if not (hasattr(torch, "xpu") and torch.xpu.is_available()):
            remedy = "install Intel's GPU driver, and `uv pip install --reinstall torch --torch-backend xpu`"
            raise unavailable(f"torch {torch.__version__} finds no XPU device; {remedy}")
        self.open("xpu")

    def packages(self) -> dict[str, str]:
        return {"intel-extension-for-pytorch": str(self._ipex.__version__)} if self._ipex else {}
