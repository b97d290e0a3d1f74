"""Stands in for the vendor module that VENDOR names, with the names and quirks of its source."""

import os
import sys
from importlib import machinery, metadata
from types import ModuleType, SimpleNamespace

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import torch
from gpu import TOTAL, Gpu

VENDOR = os.environ["VENDOR"]
NAME = "Stand-in GPU"


def module(name, **members):
    made = sys.modules[name] = ModuleType(name)
    made.__spec__ = machinery.ModuleSpec(name, None)
    vars(made).update(members)
    return made


def like_cuda(gpu, **properties):
    return {
        "is_available": lambda: True,
        "get_device_name": lambda device=None: NAME,
        "get_device_properties": lambda device=None: SimpleNamespace(total_memory=TOTAL, **properties),
        "synchronize": lambda device=None: gpu.synchronize(),
        "empty_cache": gpu.empty_cache,
        "memory_allocated": lambda device=None: gpu.allocated,
        "memory_reserved": lambda device=None: gpu.reserved(),
        "max_memory_allocated": lambda device=None: gpu.peak_allocated,
        "max_memory_reserved": lambda device=None: gpu.peak_reserved,
        "set_per_process_memory_fraction": lambda fraction, device=None: gpu.set_fraction(fraction, 1, TOTAL),
    }


def cuda(toolkit, word):
    gpu = Gpu("cuda", f"{word} out of memory. Tried to allocate 2.00 GiB")
    torch.version.cuda = torch.version.hip = None
    setattr(torch.version, toolkit, "6.4")
    members = like_cuda(gpu, pci_domain_id=0, pci_bus_id=3, pci_device_id=0)
    torch.cuda = module("torch.cuda", **members, is_bf16_supported=lambda: True)
    return gpu


def mps(old):
    text = "MPS backend out of memory (MPS allocated: 3.90 GB, max allowed: 9.07 GB)"
    warning = "The operator 'aten::lerp' is not currently supported on the MPS backend and will fall back to run on the CPU."  # noqa: E501
    gpu = Gpu("mps", text, frees_under_pressure=not old, bf16="raises" if old else "works", fallback=warning)
    working_set = round(TOTAL / 1.7)
    torch.backends.mps.is_available = lambda: True
    torch.backends.mps.get_name = lambda: NAME
    # It has no peak counter.
    torch.mps = module(
        "torch.mps",
        synchronize=gpu.synchronize,
        empty_cache=gpu.empty_cache,
        current_allocated_memory=lambda: gpu.allocated,
        driver_allocated_memory=gpu.reserved,
        set_per_process_memory_fraction=lambda fraction: gpu.set_fraction(fraction, 2, working_set),
    )
    if old:
        del torch.mps
    else:
        torch.mps.recommended_max_memory = lambda: working_set
    return gpu


def xpu(ipex):
    native = "XPU out of memory. Tried to allocate 2.00 GiB"
    text = "Current platform can NOT allocate memory block with size larger than 4GB!" if ipex else native
    gpu = Gpu("xpu", text, fallback=None if ipex else "Aten Op fallback from XPU to CPU happends.")
    members = like_cuda(gpu) if ipex else like_cuda(gpu, driver_version="1.6.32567")
    torch.xpu = module("torch.xpu", **members)
    if ipex:
        del torch.xpu.set_per_process_memory_fraction
        module("intel_extension_for_pytorch", __version__="2.1.10+xpu")
    return gpu


def directml():
    warning = "The operator 'aten::lerp' is not currently supported on the DML backend and will fall back to run on the CPU."  # noqa: E501
    gpu = Gpu("privateuseone", "Could not allocate tensor with 2 bytes.", bf16="aborts", fallback=warning)

    def gpu_memory(device_id=0, mb_per_tile=1):
        tiles = gpu.allocated / (mb_per_tile << 20)
        return [min(max(tiles - tile, 0.0), 1.0) for tile in range(8)]

    module(
        "torch_directml",
        is_available=lambda: True,
        default_device=lambda: 0,
        device=lambda device_id=None: torch.device("privateuseone", device_id),
        device_name=lambda device_id: NAME + "\0",
        gpu_memory=gpu_memory,
    )
    version = metadata.version
    metadata.version = lambda name: "0.2.5.dev240914" if name == "torch-directml" else version(name)
    return gpu


VENDORS = {
    "cuda": lambda: cuda("cuda", "CUDA"),
    "rocm": lambda: cuda("hip", "HIP"),
    "mps": lambda: mps(old=False),
    "mps-2.0": lambda: mps(old=True),
    "xpu": lambda: xpu(ipex=False),
    "ipex": lambda: xpu(ipex=True),
    "directml": directml,
}


def trouble():
    """TROUBLE is an error to raise, or after `print:`, one that the driver only prints."""
    words = os.environ["TROUBLE"]
    if not words.startswith("print:"):
        raise RuntimeError(words)
    print(words, file=sys.stderr, flush=True)


GPU = VENDORS[VENDOR]()
GPU.trouble = trouble if "TROUBLE" in os.environ else None
GPU.__enter__()
