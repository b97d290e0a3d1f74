"""Prints the calls that a benchmark leaves untimed, for work whose first calls take new pages."""

import time

from faultline_worker import timing


class Link:
    def __init__(self):
        self.laps = []

    def send(self, kind, **lap):
        self.laps.append(lap["lap"] if kind == "paced" else lap)


def untimed(hungry, pages_each):
    link, calls = Link(), 0
    timing.new_pages = lambda: sum(call < calls for call in hungry) * pages_each
    time.perf_counter_ns = lambda: calls * timing.SHORTEST_BATCH_NS
    time.perf_counter = lambda: time.perf_counter_ns() / 1e9
    for _ in timing.Clock(link, lambda: None).bench("op", 1.0):
        calls += 1
    assert [lap["warm_up"] for lap in link.laps] == [True] + [False] * timing.STABLE_AFTER
    return calls - timing.STABLE_AFTER


with_a_lull = [0, *range(4, 12)]
print(untimed([], 0), untimed(range(10), 100), untimed(with_a_lull, 100))
print(untimed(range(1000), 100), untimed(range(1000), 10_000))
