"""Holds 64 MiB more for 20 ms, and leaves the kernel's own high-water mark in a file."""

import mmap
import os
import resource
import time

time.sleep(0.2)
start = time.monotonic()
with mmap.mmap(-1, 64 << 20, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE):
    time.sleep(max(0.0, start + 0.02 - time.monotonic()))
time.sleep(0.2)
with open(os.environ["MARK"], "w") as file:
    file.write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024))
