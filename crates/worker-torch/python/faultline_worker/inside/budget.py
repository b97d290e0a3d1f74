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

# What may lie in the folder unchecked.
MOST_CALLS, MOST_BYTES = 64, 128 << 20
# So many calls of a kind count as new.
NEW = 2
# The program may be held up for so many budgets, and so many times its own time:
# to wait for the check of any call, of a new kind of call, and to have its ops followed at all.
FOR_ANY, FOR_THE_NEW, FOR_FOLLOWING = (1.0, 0.0), (1.5, 0.5), (1.75, 0.7)
# It runs unfollowed for so long at a time.
REST = 0.05
# What torch takes to hand an op to Python and back.
ROUND_TRIP = 12e-6


class Budgeted(Spool):
    def __init__(self, folder: str, budget: float) -> None:
        super().__init__(folder)
        self._budget, self._start = budget, time.monotonic()
        # In how many seconds the program was held up, and until when it runs unfollowed.
        self._cost = self._rest = 0.0
        self._seen: Counter[Any] = Counter()
        self._ops: set[str] = set()
        atexit.register(self._close)

    def _open(self) -> None:
        super()._open()
        self._waiting: deque[tuple[str, int]] = deque()
        self._lock, self._dice = threading.Lock(), random.Random(0)

    def _close(self) -> None:
        with suppress(OSError):
            self.flush()

    def spend(self, seconds: float) -> None:
        self._cost += seconds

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

    def _is_full(self, most_calls: int) -> bool:
        with self._lock:
            while self._waiting and not os.path.exists(self._waiting[0][0]):
                self._waiting.popleft()
            return len(self._waiting) >= most_calls or sum(size for _, size in self._waiting) > MOST_BYTES

    def _has_ended(self) -> bool:
        return os.path.exists(self._path("ended")) or not os.path.isdir(self._folder)

    def admits(self, kind: Kind, place: Place) -> bool:
        """Every call while the budget lasts, then the first of each kind, and ever fewer of the others."""
        self._seen[kind] += 1
        count = self._seen[kind]
        left = self._left(FOR_THE_NEW if count <= NEW else FOR_ANY)
        if count > NEW and left <= 0:
            # The checker takes a core from the program, which these calls must not add to for long.
            is_drawn = self._left(FOR_THE_NEW) > 0 and self._dice.random() < count**-0.5
            if not is_drawn or self._is_full(1):
                self.skip("it repeats a kind of call that was taken")
                return False
        elif left <= 0 and self._is_full(MOST_CALLS):
            self._seen[kind] -= 1
            self.skip("there was no time for it")
            return False
        end = time.monotonic() + left
        while self._is_full(MOST_CALLS) and time.monotonic() < end and not self._has_ended():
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
