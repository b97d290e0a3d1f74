"""Prints the seconds that attention takes in f64, written out or fused."""

import sys
import time

import torch

q, k, v = (torch.randn(2, 10, 4096, 64, dtype=torch.float64) for _ in range(3))
start = time.perf_counter()
if sys.argv[1] == "fused":
    torch.nn.functional.scaled_dot_product_attention(q, k, v)
else:
    (q / 8 @ k.mT).softmax(-1) @ v
with open(sys.argv[2], "w") as file:
    file.write(str(time.perf_counter() - start))
