"""Real torch work whose memory is flat, fills a bounded cache, or leaks. Usage: KIND SECONDS [bar]."""

import itertools
import os
import resource
import sys
import time

import torch

kind, seconds = sys.argv[1], float(sys.argv[2])
torch.set_num_threads(1)
weight, kept = torch.randn(8, 8, 3, 3, requires_grad=kind == "leak"), []
steps = itertools.count()
if "bar" in sys.argv:
    from tqdm import tqdm

    steps = tqdm(steps)
start = time.monotonic()
for step in steps:
    passed = (time.monotonic() - start) / seconds
    # oneDNN keeps a kernel for each of the last 1,024 shapes.
    shape = (8 + step % 40, 8 + step // 40 % 40) if kind == "bounded" else (48, 48)
    loss = torch.nn.functional.conv2d(torch.randn(2, 8, *shape), weight).square().mean()
    if kind == "leak":
        # Each loss keeps its graph, and with that its activations.
        kept.append(loss)
        time.sleep(0.01)
    if passed >= 1 and (kind != "bounded" or step >= 6400):
        break
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, flush=True)
# Unloading torch would raise the peak after it has been told.
os._exit(0)
