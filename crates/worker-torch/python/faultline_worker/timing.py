"""Laps and benchmarks. The rule and its constants are those of `timing.rs` in the crate `worker`."""

from __future__ import annotations

import sys
import time
from itertools import repeat
from typing import Any, Callable, Generator, Iterator

from . import yardstick
from .link import Link

SHORTEST_BATCH_NS = 2_000_000
FEWEST = 3
STABLE_AFTER = 15
MOST = 100
STABLE_SPREAD = 0.03
HELD_NS = 250_000_000
CALM_CALLS = 8
SETTLING_BATCHES = 32
SETTLING_SECONDS = 2.0
FEW_PAGES = 16
MANY_PAGES = 8192
PAGE_IS_CHEAP_NS = 500_000


def new_pages() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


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
        # How long the last pass waited for a core.
        self._waited = 0

    def _paced(self, lap: dict[str, Any]) -> dict[str, Any]:
        return {"lap": lap, "waited_ns": self._waited, "yardstick_ns": yardstick.measure()}

    def _time(self, label: str, calls: int) -> Generator[None, None, dict[str, Any]]:
        warm_up, was_quiet = label not in self._warmed, self.quiet
        self._warmed.add(label)
        self.quiet = was_quiet or not warm_up
        self._synchronize()
        waits = yardstick.waits()
        cpu, start = time.process_time_ns(), time.perf_counter_ns()
        yield from repeat(None, calls)
        self._synchronize()
        wall, cpu = time.perf_counter_ns() - start, time.process_time_ns() - cpu
        self.quiet, self._waited = was_quiet, yardstick.longest_since(waits)
        return {"label": label, "warm_up": warm_up, "calls": calls, "wall_ns": wall, "cpu_ns": cpu}

    def lap(self, label: str) -> Iterator[None]:
        lap = yield from self._time(label, 1)
        self._link.send("paced", **self._paced(lap))

    def bench(self, label: str, seconds: float) -> Iterator[None]:
        pages = new_pages()
        lap = yield from self._time(label, 1)
        calls, pages = 1, new_pages() - pages
        self._link.send("lap", **{**lap, "warm_up": True})
        before = new_pages()
        while (batch := (yield from self._time(label, calls))["wall_ns"]) < SHORTEST_BATCH_NS:
            calls, before = calls * 2, new_pages()
        each = (new_pages() - before) / calls
        if each < MANY_PAGES and max(pages, each) * PAGE_IS_CHEAP_NS > batch / calls:
            yield from self._settle(label, calls)
        start = time.perf_counter()
        samples: list[int] = []
        held: list[dict[str, Any]] = []
        while not enough(samples, time.perf_counter() - start >= seconds):
            lap = yield from self._time(label, calls)
            samples.append(lap["wall_ns"])
            held.append(self._paced(lap))
            if sum(samples[-len(held) :]) >= HELD_NS:
                self._report(held)
        self._report(held)

    def _settle(self, label: str, calls: int) -> Iterator[None]:
        """Until the allocator uses its memory again."""
        start, calm = time.perf_counter(), 0
        for _ in range(SETTLING_BATCHES):
            if calm >= CALM_CALLS or time.perf_counter() - start >= SETTLING_SECONDS:
                return
            pages = new_pages()
            yield from self._time(label, calls)
            calm = calm + calls if new_pages() - pages <= FEW_PAGES else 0

    def _report(self, laps: list[dict[str, Any]]) -> None:
        while laps:
            self._link.send("paced", **laps.pop(0))
