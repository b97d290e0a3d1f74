"""Hears a device say that the CPU did its work, whatever a script does to Python's warnings."""

from __future__ import annotations

import functools
import re
import warnings
from contextlib import contextmanager
from typing import Any, Callable, Iterator

WORDS = re.compile(r"(?i)fall(s|ing)? ?back.{0,40}\bCPU|silent fall ?back|tensor runs on the CPU")
NOTHING = "(?!)"
# Only the last is told.
_listeners: list[Callable[[str], object]] = []


class Ear:
    """Stands for a filter's pattern. It is shown every warning and matches none, so it changes nothing."""

    pattern = NOTHING

    def match(self, message: str) -> None:
        if WORDS.search(message):
            _listeners[-1](message.split(" (Triggered internally")[0])

    def __reduce__(self) -> tuple[Any, ...]:
        # Some libraries send the filters to their own workers.
        return re.compile, (NOTHING,)


FILTER = ("default", Ear(), Warning, None, 0)


def put_first() -> None:
    filters: Any = warnings.filters
    filters[:] = [FILTER, *(own for own in filters if own != FILTER)]


def staying_first(change: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(change)
    def changed(*args: Any, **kwargs: Any) -> None:
        change(*args, **kwargs)
        put_first()

    return changed


def listen(tell: Callable[[str], object]) -> None:
    """Tells of each different warning once. A device may give its own only once in a process."""
    _listeners.append(functools.lru_cache(maxsize=None)(tell))
    for name in ("filterwarnings", "simplefilter", "resetwarnings"):
        setattr(warnings, name, staying_first(getattr(warnings, name)))
    put_first()


@contextmanager
def heard() -> Iterator[list[str]]:
    """The warnings of a block, which then do not count against the job."""
    messages: list[str] = []
    _listeners.append(messages.append)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield messages
    finally:
        _listeners.pop()
