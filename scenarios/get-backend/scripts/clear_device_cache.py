"""After an out-of-memory error, `clear_device_cache` has to release what the failed step left."""

import gc
import weakref

import torch
from accelerate.utils import memory

import faultline

SIZE = 64 << 20

if not hasattr(memory, "clear_device_cache"):
    faultline.unsupported("this release of accelerate has no clear_device_cache")
device = faultline.device()


def cached() -> int:
    if device.type == "mps":
        return int(torch.mps.driver_allocated_memory())
    reserved = getattr(getattr(torch, device.type, None), "memory_reserved", None)
    return int(reserved()) if reserved else 0


def failing_step() -> "weakref.ref[torch.Tensor]":
    # A cycle, as a traceback makes, so that only a collection frees the tensor.
    cycle = [torch.ones(SIZE, dtype=torch.uint8, device=device)]
    cycle.append(cycle)
    try:
        torch.empty(1 << 50, dtype=torch.uint8, device=device)
    except RuntimeError:
        return weakref.ref(cycle[0])
    faultline.unsupported("a petabyte was not refused")


gc.disable()
left = failing_step()
faultline.sample("loaded")
before = cached()
if "garbage_collection" in memory.clear_device_cache.__code__.co_varnames:
    memory.clear_device_cache(garbage_collection=True)
else:
    memory.clear_device_cache()
assert left() is None, "the failed step's tensor is still alive"
assert before == 0 or cached() <= before - SIZE, f"the cache went from {before} to {cached()} bytes"
