"""The folder through which calls reach their checker, and how much of the program's time that may take."""

from __future__ import annotations

import itertools
import json
import mmap
import os
import random
import sys
import threading
import time
from collections import Counter, deque
from typing import Any

import torch

from .. import tensors
from .tape import Tape
from .where import Place

# What may lie in the folder unchecked.
MOST_CALLS, MOST_BYTES = 64, 128 << 20
# Once the budget is spent, the waiting for new kinds of calls may take this share of the program's own time.
SHARE = 0.5
# Each thread notes its op in flight in one of so many slots.
SLOTS, SLOT = 61, 1024


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._budget = float(os.environ.get("FAULTLINE_SPOOL_BUDGET", "0"))
        self._start, self._spent = time.monotonic(), 0.0
        self._seen: Counter[Any] = Counter()
        self._open()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._open)
        self.write("python", {"executable": sys.executable, "torch": str(torch.__version__)})

    def _open(self) -> None:
        self._name, self._numbers = f"{os.getpid()}-{time.time_ns() % 10**9}", itertools.count()
        self._waiting: deque[tuple[str, int]] = deque()
        self._unchecked: Counter[str] = Counter()
        self._flushed, self._lock, self._dice = 0.0, threading.Lock(), random.Random(0)
        self._flight: mmap.mmap | None = None

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def write(self, kind: str, facts: Any, name: str = "") -> None:
        path = self._path(f"{name or self._name}.{kind}")
        draft = f"{path}-{threading.get_ident()}"
        with open(draft, "w", encoding="utf-8") as file:
            json.dump(facts, file)
        os.replace(draft, path)

    def in_flight(self, *fields: object) -> None:
        """Outlives a crash. With no fields, nothing is in flight."""
        if self._flight is None:
            with open(self._path(f"{self._name}.flight"), "w+b") as file:
                file.write(bytes(SLOTS * SLOT))
                file.flush()
                self._flight = mmap.mmap(file.fileno(), 0)
        text = "\t".join(map(str, fields)).encode(errors="replace")[: SLOT - 1] + b"\0"
        at = threading.get_native_id() % SLOTS * SLOT
        self._flight[at : at + len(text)] = text

    def skip(self, why: str) -> None:
        self._unchecked[why] += 1
        if self._unchecked[why] == 1 or time.monotonic() > self._flushed + 0.2:
            self.flush()

    def flush(self) -> None:
        self._flushed = time.monotonic()
        self.write("unchecked", dict(self._unchecked))

    def _is_full(self, most_calls: int) -> bool:
        with self._lock:
            while self._waiting and not os.path.exists(self._waiting[0][0]):
                self._waiting.popleft()
            return len(self._waiting) >= most_calls or sum(size for _, size in self._waiting) > MOST_BYTES

    def admits(self, kind: Any) -> bool:
        """Every call while the budget lasts, then the first two of each kind, and ever fewer of the others."""
        if os.path.exists(self._path("ended")):
            self.skip("the checks had stopped")
            return False
        start = time.monotonic()
        self._seen[kind] += 1
        count, allowed = self._seen[kind], self._budget
        if count <= 2:
            allowed += SHARE * (start - self._start - self._spent)
        if self._spent >= allowed:
            is_drawn = count <= 2 or self._dice.random() < count**-0.5
            if is_drawn and not self._is_full(MOST_CALLS if count <= 2 else 2):
                return True
            self._seen[kind] -= count <= 2
            self.skip("it repeats a kind of call that was taken" if count > 2 else "there was no time for it")
            return False
        while self._is_full(MOST_CALLS) and self._spent + time.monotonic() - start < allowed:
            time.sleep(0.002)
        self._spent += time.monotonic() - start
        return True

    def begin(self, tape: Tape, title: str, phase: str, place: Place, **more: Any) -> str:
        """Saves what is known before the work runs, and returns the call's name."""
        start, name = time.monotonic(), f"{self._name}-{next(self._numbers):09}"
        tensors.save(self._path(f"{name}.inputs"), tape.values)
        facts = {
            "title": title,
            "phase": phase,
            "device": tape.device,
            "is_coarse": tape.is_coarse,
            **place._asdict(),
        }
        self.write("call", {**facts, "inputs": tape.inputs, "steps": tape.steps, **more}, name)
        self._spent += time.monotonic() - start
        return name

    def finish(self, name: str, results: dict[str, Any]) -> None:
        start, path = time.monotonic(), self._path(f"{name}.results")
        tensors.save(f"{path}-draft", results)
        size = os.path.getsize(f"{path}-draft") + os.path.getsize(self._path(f"{name}.inputs"))
        os.replace(f"{path}-draft", path)
        with self._lock:
            self._waiting.append((path, size))
        self._spent += time.monotonic() - start

    def drop(self, name: str) -> None:
        for kind in ("inputs", "call"):
            os.remove(self._path(f"{name}.{kind}"))
