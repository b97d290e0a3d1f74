"""A script case: a Python file, run as `__main__`."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from typing import TYPE_CHECKING, Any

from . import devices
from .failure import Failure, classify
from .link import Link

if TYPE_CHECKING:
    from .runtime import Runtime

UNSUPPORTED = 77
_running: list[Script] = []


def current() -> Script:
    if not _running:
        raise RuntimeError("the `faultline` module works only in a script that faultline runs")
    return _running[0]


class Script:
    def __init__(self, link: Link, job: dict[str, Any]) -> None:
        self.job = job
        self._link = link
        self._runtime: Runtime | None = None

    def runtime(self) -> Runtime:
        """Opens the device on first use. Until then the script decides what is imported, and when."""
        if self._runtime is None:
            device = devices.find(self.job["backend"])
            from .runtime import Runtime

            self._runtime = Runtime(self._link, self.job, device)
            self._runtime.start()
        return self._runtime

    def run(self) -> None:
        path = self.job["task"]["path"]
        _running.append(self)
        sys.argv = [path]
        sys.path.insert(0, os.path.dirname(path))
        try:
            runpy.run_path(path, run_name="__main__")
        except SystemExit as stop:
            if stop.code == UNSUPPORTED:
                raise Failure("unsupported", f"the script exited with {UNSUPPORTED}") from stop
            if stop.code not in (None, 0):
                raise Failure("error", f"SystemExit: {stop.code}") from stop
        except Exception as error:
            traceback.print_exc()
            # Importing torch now would count toward the script's peak.
            phrases = devices.out_of_memory(self.job["backend"]) if "torch" in sys.modules else ()
            raise classify(error, phrases) from error
        if self._runtime is not None:
            self._runtime.sample("end")
