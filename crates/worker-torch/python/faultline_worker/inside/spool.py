"""The folder through which calls reach their checker."""

from __future__ import annotations

import itertools
import json
import mmap
import os
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from .. import tensors
from .tape import Tape
from .where import Place

# Each thread notes its op in flight in one of so many slots.
SLOTS, SLOT = 61, 1024


class Kind(NamedTuple):
    """What calls have in common that are likely to reach the same code."""

    op: Any
    # Of each: its dtype, the bits of each of its sizes, and whether it is contiguous.
    tensors: tuple[Any, ...]
    ranges: tuple[Any, ...]

    def values(self) -> float:
        """Roughly, of all its tensors."""
        return sum(
            2.0 ** sum(max(bits - 0.5, 0) for bits in sizes if bits > 1) for _, sizes, _ in self.tensors
        )


def device_name(kind: str) -> str:
    """As in faultline's name for its backend."""
    return "rocm" if kind == "cuda" and torch.version.hip else {"privateuseone": "directml"}.get(kind, kind)


class Spool:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._open()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._open)

    def _open(self) -> None:
        self._name, self._numbers = f"{os.getpid()}-{time.time_ns() % 10**9}", itertools.count()
        self.unchecked: Counter[str] = Counter()
        self._flushed = 0.0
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
            self._flight = mmap.mmap(-1, SLOTS * SLOT)
            with suppress(OSError), open(self._path(f"{self._name}.flight"), "w+b") as file:
                file.write(bytes(SLOTS * SLOT))
                file.flush()
                self._flight = mmap.mmap(file.fileno(), 0)
        is_main = threading.current_thread() is threading.main_thread()
        text = (
            "\t".join(map(str, (is_main, *fields) if fields else ())).encode(errors="replace")[: SLOT - 1]
            + b"\0"
        )
        at = threading.get_native_id() % SLOTS * SLOT
        self._flight[at : at + len(text)] = text

    def skip(self, why: str) -> None:
        self.unchecked[why] += 1
        if self.unchecked[why] == 1 or time.monotonic() > self._flushed + 0.2:
            self.flush()

    def flush(self) -> None:
        self._flushed = time.monotonic()
        self.write("unchecked", dict(self.unchecked))

    def admits(self, kind: Kind, place: Place) -> bool:
        """Whether a call is to be checked. If not, it is counted."""
        raise NotImplementedError

    def rests(self, op: str) -> bool:
        """Whether the program is to run unfollowed for now."""
        return False

    def spend(self, seconds: float) -> None:
        """Is told what following an op has cost."""

    def begin(self, tape: Tape, title: str, phase: str, place: Place, **more: Any) -> str:
        """Saves what is known before the work runs, and returns the call's name."""
        name = f"{self._name}-{next(self._numbers):09}"
        tensors.save(self._path(f"{name}.inputs"), tape.values)
        facts = {
            "title": title,
            "phase": phase,
            "device": device_name(tape.device),
            "is_coarse": tape.is_coarse,
            **place._asdict(),
        }
        self.write("call", {**facts, "inputs": tape.inputs, "steps": tape.steps, **more}, name)
        return name

    def finish(self, name: str, results: dict[str, Any]) -> None:
        path = self._path(f"{name}.results")
        tensors.save(f"{path}-draft", results)
        self._hand_over(name, f"{path}-draft", path)

    def _hand_over(self, name: str, draft: str, path: str) -> None:
        os.replace(draft, path)

    def drop(self, name: str) -> None:
        for kind in ("inputs", "call"):
            with suppress(OSError):
                os.remove(self._path(f"{name}.{kind}"))
