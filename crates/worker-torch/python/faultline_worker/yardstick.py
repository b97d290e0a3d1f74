"""What tells a slow machine from slow work. `yardstick.rs` in the crate `worker` does the same."""

from __future__ import annotations

import os
import time
from contextlib import suppress

# No framework has a part in its square, so none can slow it down.
NUMBER = 7**2000


def measure() -> int:
    """The nanoseconds that fixed arithmetic takes now. Of a few short tries, some keep their core."""
    times = []
    for _ in range(3):
        start = time.perf_counter_ns()
        for _ in range(6):
            NUMBER * NUMBER
        times.append(time.perf_counter_ns() - start)
    return min(times)


def waits() -> dict[str, int]:
    """How long each thread has been ready to run and without a core. Only Linux says."""
    found = {}
    with suppress(OSError):
        for thread in os.listdir("/proc/self/task"):
            with suppress(OSError), open(f"/proc/self/task/{thread}/schedstat", "rb", buffering=0) as file:
                found[thread] = int(file.read(100).split()[1])
    return found


def longest_since(before: dict[str, int]) -> int:
    return max([0, *(waited - before.get(thread, 0) for thread, waited in waits().items())])
