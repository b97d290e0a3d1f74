"""Stretches of fixed work under a progress bar. Usage: FILE PAIRS.

In one stretch of each pair, the parent process is stopped. FILE gets the other's time over that one's.
"""

import os
import signal
import sys
import time

import torch
from tqdm import tqdm

STEPS = 200
a, bar = torch.randn(384, 384), tqdm()


def stretch(watched: bool = True) -> float:
    if not watched:
        os.kill(os.getppid(), signal.SIGSTOP)
    start = time.perf_counter()
    for _ in range(STEPS):
        a @ a
        bar.update()
    took = time.perf_counter() - start
    if not watched:
        os.kill(os.getppid(), signal.SIGCONT)
    return took


for _ in range(5):
    stretch()
with open(sys.argv[1], "w") as file:
    for pair in range(int(sys.argv[2])):
        times = {watched: stretch(watched) for watched in (pair % 2 == 0, pair % 2 == 1)}
        print(times[True] / times[False], file=file)
