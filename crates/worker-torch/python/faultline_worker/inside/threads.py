"""torch keeps its modes for each thread. This puts each new thread under the one that is on."""

from __future__ import annotations

import sys
import threading
from functools import lru_cache
from types import FrameType
from typing import Any, cast

from .imports import after_import

mode: Any = None


def enter() -> None:
    if mode is not None:
        mode.enter()


def leave() -> None:
    if mode is not None:
        mode.leave()


def enter_when_ready(*_: Any) -> None:
    if mode is not None:
        sys.setprofile(None)
        mode.enter()


@lru_cache(maxsize=None)
def reach_the_main_thread() -> Any:
    """Returns the callback, which the cache keeps alive."""
    import ctypes

    def call(_: Any) -> int:
        enter()
        return 0

    callback = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(call)
    ctypes.pythonapi.Py_AddPendingCall(callback, None)
    return callback


def noting_its_line(method: Any) -> Any:
    def noted(work: Any, *args: Any, **kwargs: Any) -> Any:
        if mode is not None:
            from . import where

            work.faultline_line = where.line()
        return method(work, *args, **kwargs)

    return noted


def asking_line(frame: FrameType | None) -> tuple[str, int] | None:
    """That which started this thread or task, for when it runs none of the program's own code."""
    while frame is not None:
        if frame.f_code.co_name == "run" and getattr(frame.f_locals.get("self"), "faultline_line", None):
            return cast("tuple[str, int]", frame.f_locals["self"].faultline_line)
        frame = frame.f_back
    return None


def follow_tasks(module: Any) -> None:
    module._WorkItem.__init__ = noting_its_line(module._WorkItem.__init__)


@lru_cache(maxsize=None)
def follow(waits: bool) -> None:
    """With `waits`, a thread that starts before there is a mode gets it later."""
    run = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run_followed(thread: threading.Thread) -> None:
        own = mode
        enter()
        if waits and own is None:
            sys.setprofile(enter_when_ready)
        try:
            run(thread)
        finally:
            if own or mode:
                (own or mode).leave()

    threading.Thread._bootstrap_inner = run_followed  # type: ignore[attr-defined]
    threading.Thread.start = noting_its_line(threading.Thread.start)  # type: ignore[method-assign]
    after_import("concurrent.futures.thread", follow_tasks)
