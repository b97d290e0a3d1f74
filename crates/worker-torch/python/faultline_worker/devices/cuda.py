"""NVIDIA, and AMD through ROCm, whose builds answer to the name `cuda` too."""

from __future__ import annotations

from typing import Any

import torch

from .base import Registered, unavailable


class Cuda(Registered):
    out_of_memory: tuple[str, ...] = (
        "CUDA out of memory",
        "CUDA error: out of memory",
        "_STATUS_ALLOC_FAILED",
    )
    # The field of `torch.version` that such a build sets.
    toolkit = "cuda"
    remedy = "install NVIDIA's driver, and see that `nvidia-smi` lists the GPU"

    def __init__(self) -> None:
        if not getattr(torch.version, self.toolkit, None):
            wheels = "rocm6.4" if self.toolkit == "hip" else "auto"
            install = f"uv pip install --reinstall torch --torch-backend {wheels}"
            raise unavailable(
                f"torch {torch.__version__} was built without {self.toolkit.upper()}; `{install}`"
            )
        if not torch.cuda.is_available():
            raise unavailable(f"torch {torch.__version__} finds no GPU; {self.remedy}")
        self.open("cuda")
        # These documented shortcuts lose precision on purpose, which is no bug.
        torch.backends.cudnn.allow_tf32 = False
        for shortcut in ("tf32", "fp16_reduced_precision_reduction", "bf16_reduced_precision_reduction"):
            if hasattr(torch.backends.cuda.matmul, f"allow_{shortcut}"):
                setattr(torch.backends.cuda.matmul, f"allow_{shortcut}", False)

    def packages(self) -> dict[str, str]:
        return {self.toolkit: str(getattr(torch.version, self.toolkit))}

    def pci(self) -> str | None:
        card = torch.cuda.get_device_properties(0)
        if not hasattr(card, "pci_bus_id"):
            return None
        return f"{card.pci_domain_id:04x}:{card.pci_bus_id:02x}:{card.pci_device_id:02x}.0"

    def supports(self, dtype: Any) -> bool:
        return (dtype != torch.bfloat16 or torch.cuda.is_bf16_supported()) and super().supports(dtype)


class Rocm(Cuda):
    # Newer ROCm builds no longer rewrite the word CUDA in their messages.
    out_of_memory = ("HIP out of memory", "HIP error: out of memory", *Cuda.out_of_memory)
    toolkit = "hip"
    remedy = "install the amdgpu driver, and join the `render` group (`sudo usermod -aG render $USER`)"
