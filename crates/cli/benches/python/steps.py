"""Fixed work under a progress bar. Leaves the seconds of its loop in a file."""

import sys
import time

import torch
from tqdm import trange

a = torch.randn(384, 384)
start = time.perf_counter()
for _ in trange(2000):
    a @ a
with open(sys.argv[1], "w") as file:
    file.write(str(time.perf_counter() - start))
