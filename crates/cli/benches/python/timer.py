"""For each line of a size and some seconds, prints the it/s of that matmul by torch.utils.benchmark."""

import sys

import torch
from torch.utils.benchmark import Timer

torch.set_grad_enabled(False)
for line in sys.stdin:
    size, seconds = int(line.split()[0]), float(line.split()[1])
    tensors = {"torch": torch, "a": torch.randn(size, size), "b": torch.randn(size, size)}
    timer = Timer("out = torch.matmul(a, b)", globals=tensors, num_threads=1)
    print(1 / timer.blocked_autorange(min_run_time=seconds).median, flush=True)
