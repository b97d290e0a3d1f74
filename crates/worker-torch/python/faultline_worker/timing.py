"""Laps and benchmarks. `timing.rs` in the Rust workers follows the same rules."""

from __future__ import annotations

import time
from itertools import repeat
from typing import Any, Callable, Generator, Iterator

from .link import Link

SHORTEST_BATCH_NS = 2_000_000
FEWEST = 3
STABLE_AFTER = 15
MOST = 100
STABLE_SPREAD = 0.03


def enough(samples: list[int], out_of_time: bool) -> bool:
    count = len(samples)
    if count >= MOST or (count >= FEWEST and out_of_time):
        return True
    ordered = sorted(samples)
    return (
        count >= STABLE_AFTER
        and ordered[count * 3 // 4] - ordered[count // 4] <= STABLE_SPREAD * ordered[count // 2]
    )


class Clock:
    """Each method is a generator: the loop that consumes it is the work that it times."""

    def __init__(self, link: Link, synchronize: Callable[[], None]) -> None:
        self._link = link
        self._synchronize = synchronize
        self._warmed: set[str] = set()
        # Inside a timed pass, where nothing is reported.
        self.quiet = False

    def _time(self, label: str, calls: int) -> Generator[None, None, dict[str, Any]]:
        warm_up, was_quiet = label not in self._warmed, self.quiet
        self._warmed.add(label)
        self.quiet = was_quiet or not warm_up
        self._synchronize()
        cpu, start = time.process_time_ns(), time.perf_counter_ns()
        yield from repeat(None, calls)
        self._synchronize()
        wall, cpu = time.perf_counter_ns() - start, time.process_time_ns() - cpu
        self.quiet = was_quiet
        return {"label": label, "warm_up": warm_up, "calls": calls, "wall_ns": wall, "cpu_ns": cpu}

    def lap(self, label: str) -> Iterator[None]:
        lap = yield from self._time(label, 1)
        self._link.send("lap", **lap)

    def bench(self, label: str, seconds: float) -> Iterator[None]:
        lap = yield from self._time(label, 1)
        self._link.send("lap", **{**lap, "warm_up": True})
        calls = 1
        while (yield from self._time(label, calls))["wall_ns"] < SHORTEST_BATCH_NS:
            calls *= 2
        start = time.perf_counter()
        samples: list[int] = []
        while not enough(samples, time.perf_counter() - start >= seconds):
            lap = yield from self._time(label, calls)
            samples.append(lap["wall_ns"])
            self._link.send("lap", **lap)
