"""Keeps a tensor of each step, or as many bytes."""

import sys
import time

import torch

kept, end = [], time.monotonic() + 5
while time.monotonic() < end:
    x = torch.ones(256, 256) * 2
    kept.append(x + 1 if sys.argv[1] == "tensors" else bytes([1]) * (1 << 18))
    time.sleep(0.01)
