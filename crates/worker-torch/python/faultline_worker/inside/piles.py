"""For `watch`: how much the tensors of each line hold, as time goes by."""

from __future__ import annotations

import json
import os
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..tensors import leaves
from . import where
from .mode import Mode
from .ops import facts_of

# About what a tensor takes beside its values, so that a list of losses shows too.
OVERHEAD = 400
# The pause between two counts, and the most of it that counting may take.
SECONDS, SHARE = 0.1, 0.05
# It counts at least when so many new tensors have come, since each dead one's shell is held until then.
MOST_NEW = 4096
MOST_LINES = 32


class Piles(Mode):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder
        self._open()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._open)

    def _open(self) -> None:
        # By its memory: a reference that does not keep it, its size, and the line that made it.
        self._alive: dict[int, tuple[Any, int, str]] = {}
        self._next, self._most, self._lock = 0.0, MOST_NEW, threading.Lock()
        self._has_compiled_code = False

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = (
            facts_of(op).run(args, kwargs or {})
            if hasattr(op, "overloadpacket")
            else op(*args, **(kwargs or {}))
        )
        self._note(result)
        return result

    def after_compiled_code(self, result: Any, has_breaks: bool) -> None:
        self._has_compiled_code = True
        self._note(list(result.values()) if isinstance(result, dict) else result)

    def _note(self, result: Any) -> None:
        with suppress(Exception), self._lock:
            for own in (part for whole in leaves(result, numbers=False) for part in dense_parts(whole)):
                storage = own.untyped_storage()
                known = self._alive.get(storage._cdata)
                if known is None or known[1] != storage.nbytes():
                    self._alive[storage._cdata] = (StorageWeakRef(storage), storage.nbytes(), line())
            if time.monotonic() > self._next or len(self._alive) > self._most:
                self._count()

    def _count(self) -> None:
        start = time.monotonic()
        self._alive = {memory: own for memory, own in self._alive.items() if not own[0].expired()}
        self._most = len(self._alive) + max(MOST_NEW, len(self._alive) // 4)
        if start < self._next:
            return
        held: Counter[str] = Counter()
        for _, size, place in self._alive.values():
            held[place] += size + OVERHEAD
        facts = {"time": time.time(), "all": sum(held.values()), "lines": dict(held.most_common(MOST_LINES))}
        with open(os.path.join(self._folder, f"{os.getpid()}.piles"), "a", encoding="utf-8") as file:
            file.write(json.dumps({**facts, "has_compiled_code": self._has_compiled_code}) + "\n")
        self._next = start + max(SECONDS, (time.monotonic() - start) / SHARE)


def dense_parts(tensor: Any) -> list[Any]:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_meta:
        return []
    if tensor.is_sparse:
        return [tensor._values(), tensor._indices()]
    return [tensor if tensor.layout == torch.strided else tensor.values()]


def line() -> str:
    """In the program's own files, if one of them has made the call; otherwise in a library's."""
    file, number = where.line(in_libraries=False) or where.line() or ("torch", 0)
    return f"{os.path.basename(file)}:{number}"
