"""Which calls `diagnose` checks, so that a program takes about twice its own time, and the budget."""

from __future__ import annotations

import atexit
import os
import random
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from typing import Any

from .spool import Kind, Spool
from .where import Place

# What may lie in the folder unchecked. A small call is held back only by 8 times those bytes.
MOST_CALLS, MOST_BYTES, LARGE = 512, 128 << 20, 1 << 20
# So many calls of a kind count as new.
NEW = 2
# An op is due again when its count of calls has grown by up to this share.
DUE = 0.1
# The program may be held up for so many budgets, and so many times its own time: to wait for the check of
# any call, of a large one that is new or due, of a small one that is, and to have its ops followed at all.
FOR_ANY, FOR_THE_LARGE, FOR_THE_SMALL, FOR_FOLLOWING = (1.0, 0.0), (1.1, 0.2), (1.4, 0.4), (1.5, 0.65)
# It runs unfollowed for so long at a time.
REST = 0.05
# What torch takes to hand an op to Python and back.
ROUND_TRIP = 20e-6
# The share of the program's time that is lost to the checker, while that works beside it.
CROWDING = min(0.8, 1.5 / (os.cpu_count() or 1))


class Budgeted(Spool):
    def __init__(self, folder: str, budget: float) -> None:
        super().__init__(folder)
        self._budget, self._start = budget, time.monotonic()
        # In how many seconds the program was held up, and until when it runs unfollowed.
        self._cost = self._rest = 0.0
        self._last = self._start
        self._seen: Counter[Any] = Counter()
        # For each op in each dtype: its calls so far, and the next that is to be checked.
        self._calls: Counter[Any] = Counter()
        self._due: Counter[Any] = Counter()
        self._ops: set[str] = set()
        atexit.register(self._close)

    def _open(self) -> None:
        super()._open()
        self._waiting: deque[tuple[str, int]] = deque()
        self._bytes, self._lock, self._dice = 0, threading.Lock(), random.Random(0)

    def _close(self) -> None:
        with suppress(OSError):
            self.flush()

    def spend(self, seconds: float) -> None:
        now = time.monotonic()
        if self._waiting and not self._is_idle():
            self._cost += CROWDING * max(now - self._last - seconds, 0)
        self._cost, self._last = self._cost + seconds, now

    def _left(self, allowed: tuple[float, float]) -> float:
        own = max(time.monotonic() - self._start - self._cost, 0)
        return allowed[0] * self._budget + allowed[1] * own - self._cost

    def rests(self, op: str) -> bool:
        self._cost += ROUND_TRIP
        if op not in self._ops:
            self._ops.add(op)
            return False
        now = time.monotonic()
        # Between two rests it is followed for a little while.
        if now > self._rest + REST / 4 and self._left(FOR_FOLLOWING) < -1:
            self._rest = now + REST
        return now < self._rest

    def _is_idle(self) -> bool:
        with self._lock:
            while self._waiting and not os.path.exists(self._waiting[0][0]):
                self._bytes -= self._waiting.popleft()[1]
            return not self._waiting

    def _is_full(self, is_large: bool) -> bool:
        most_bytes = MOST_BYTES * (1 if is_large else 8)
        return not self._is_idle() and (len(self._waiting) >= MOST_CALLS or self._bytes > most_bytes)

    def _has_ended(self) -> bool:
        return os.path.exists(self._path("ended")) or not os.path.isdir(self._folder)

    def admits(self, kind: Kind, place: Place) -> bool:
        """Every call while the budget lasts; then the first of each kind, and ever fewer of each op."""
        op, is_large = (kind.op, kind.tensors[:1] and kind.tensors[0][0]), kind.values() > LARGE
        self._calls[op] += 1
        is_due = self._calls[op] >= self._due[op]
        is_wanted = is_due or self._seen[kind] < NEW
        left = self._left(FOR_ANY if not is_wanted else FOR_THE_LARGE if is_large else FOR_THE_SMALL)
        if left <= 0 and (not is_due or self._is_full(is_large) or (is_large and self._waiting)):
            self.skip("there was no time for it" if is_wanted else "it repeats a kind of call that was taken")
            return False
        self._seen[kind] += 1
        self._due[op] = int(self._calls[op] * (1 + DUE * self._dice.random())) + 1
        end = time.monotonic() + left
        while self._is_full(is_large) and time.monotonic() < end and not self._has_ended():
            time.sleep(0.002)
        if self._has_ended():
            self.skip("the checks had stopped")
            return False
        return True

    def _hand_over(self, name: str, draft: str, path: str) -> None:
        size = os.path.getsize(draft) + os.path.getsize(self._path(f"{name}.inputs"))
        os.replace(draft, path)
        with self._lock:
            self._waiting.append((path, size))
            self._bytes += size
