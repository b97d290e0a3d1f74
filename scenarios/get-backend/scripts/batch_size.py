"""`find_executable_batch_size` has to retry with smaller batches until one fits."""

import sys
from typing import Any

import torch
from accelerate.utils import find_executable_batch_size

import faultline

FITS = 16

if sys.platform == "win32":
    faultline.unsupported("accelerate does not know the words of this system's out-of-memory error")
device = faultline.device()
tried: "list[int]" = []


def step(batch_size: int) -> Any:
    tried.append(batch_size)
    batch = torch.ones(batch_size, 1024, device=device)
    if batch_size > FITS:
        # A real refusal. It is the host's, because accelerate knows only some devices' words for one.
        torch.empty(1 << 50, dtype=torch.uint8)
    return batch.sum().item()


try:
    total = find_executable_batch_size(step, starting_batch_size=64)()
except RuntimeError as error:
    raise AssertionError(f"it gave up after the batch sizes {tried}: {error}") from error
assert tried[0] == 64 and tried[-1] <= FITS < tried[-2], f"it tried the batch sizes {tried}"
assert total == tried[-1] * 1024, f"it returned {total}"
