"""Waits for the program to import torch, and then has each of its threads followed."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from contextlib import suppress
from typing import Any

from . import threads
from .imports import after_import

SPOOL = os.environ.get("FAULTLINE_SPOOL", "")
# `watch` sets none, and has nothing checked.
BUDGET = os.environ.get("FAULTLINE_SPOOL_BUDGET")


def new_mode() -> Any:
    if BUDGET is None:
        from .piles import Piles

        return Piles(SPOOL)
    from . import custom
    from .budget import Budgeted
    from .tracer import Tracer

    tracer = Tracer(Budgeted(SPOOL, float(BUDGET)))
    custom.follow(tracer)
    return tracer


def follow(torch: Any) -> None:
    try:
        from . import compiled
        from .spool import Spool

        threads.mode = new_mode()
        compiled.follow()
        Spool(SPOOL).write("python", {"executable": sys.executable, "torch": str(torch.__version__)})
    except Exception as error:
        with suppress(OSError), open(os.path.join(SPOOL, "refused"), "w", encoding="utf-8") as file:
            file.write(f"torch {getattr(torch, '__version__', '')} cannot be traced: {error!r}")
        return
    threads.enter()
    if threading.current_thread() is not threading.main_thread():
        threads.reach_the_main_thread()
    atexit.register(threads.leave)


def start() -> None:
    open(os.path.join(SPOOL, "started"), "w").close()
    after_import("torch", follow)
    threads.follow(waits=True)
