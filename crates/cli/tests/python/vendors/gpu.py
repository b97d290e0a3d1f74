"""A pretend GPU under the real torch: tensors stay on the CPU, and are counted as a device's."""

import os
import time
import warnings
import weakref

import torch
from torch.overrides import TorchFunctionMode

TOTAL = 1 << 30
# A matmul is queued, and its time is paid by whoever waits for the device.
MATMUL_SECONDS = 0.02


class Gpu(TorchFunctionMode):
    def __init__(self, kind, out_of_memory, *, frees_under_pressure=True, bf16="works", fallback=None):
        super().__init__()
        self.kind, self.out_of_memory, self.bf16, self.fallback = kind, out_of_memory, bf16, fallback
        self.frees_under_pressure = frees_under_pressure
        # What a negation does besides.
        self.trouble = None
        self.allocated = self.cached = self.peak_allocated = self.peak_reserved = 0
        self.limit, self.queued, self.storages = TOTAL, 0.0, set()

    def reserved(self):
        return self.allocated + self.cached

    def synchronize(self):
        time.sleep(self.queued)
        self.queued = 0.0

    def empty_cache(self):
        self.cached = 0

    def set_fraction(self, fraction, most, of):
        if not isinstance(fraction, float):
            raise TypeError("Invalid type for fraction argument, must be `float`")
        if not 0 <= fraction <= most:
            raise ValueError(f"Invalid fraction value: {fraction}")
        self.limit = int(fraction * of)

    def release(self, address, size):
        self.storages.discard(address)
        self.allocated -= size
        # Only small blocks are reused, so a dropped model stays in the cache.
        self.cached += size if size >= 1 << 20 else 0

    def adopt(self, tensor):
        storage = tensor.untyped_storage()
        size, address = storage.nbytes(), storage.data_ptr()
        if address in self.storages:
            return
        if self.reserved() + size > self.limit and self.frees_under_pressure:
            self.empty_cache()
        if self.reserved() + size > self.limit:
            raise RuntimeError(self.out_of_memory)
        self.storages.add(address)
        self.allocated += size
        self.peak_allocated = max(self.peak_allocated, self.allocated)
        self.peak_reserved = max(self.peak_reserved, self.reserved())
        weakref.finalize(storage, self.release, address, size)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        named = [arg for arg in (*args, kwargs.get("device")) if isinstance(arg, torch.device)]
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        moved = any(device.type == self.kind for device in named)
        if not (moved or any(t.untyped_storage().data_ptr() in self.storages for t in tensors)):
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "")
        if name == "cpu":
            self.synchronize()
            return args[0].clone()
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        if self.kind == "privateuseone" and torch.is_inference_mode_enabled():
            raise RuntimeError("Cannot set version_counter for inference tensor")
        if name == "lerp" and self.fallback:
            warnings.warn(self.fallback, stacklevel=1)
        if name == "neg" and self.trouble:
            self.trouble()
        self.queued += MATMUL_SECONDS * (name == "matmul")
        result = function(
            *(torch.device("cpu") if isinstance(a, torch.device) else a for a in args), **kwargs
        )
        if isinstance(result, torch.Tensor):
            if result.dtype == torch.bfloat16 and self.bf16 == "aborts":
                os.abort()
            if result.dtype == torch.bfloat16 and self.bf16 == "raises":
                raise TypeError("BFloat16 is not supported on MPS")
            self.adopt(result)
        return result
