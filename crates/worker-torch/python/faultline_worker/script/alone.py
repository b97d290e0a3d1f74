"""The `faultline` module under plain Python or pytest. The program beside it still does the judging."""

from __future__ import annotations

import atexit
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
from importlib import metadata
from typing import Any, NoReturn

from ..dtypes import TABLE
from ..link import Link

CANNOT_TELL = 3
# What the script has asked for, and only `faultline run` can judge.
unjudged: list[str] = []
# The wrong results that other threads have met. Python only prints their exceptions.
in_threads: list[str] = []


def program() -> str:
    """The one that came in the wheel, unless FAULTLINE_PROGRAM names another."""
    named = os.environ.get("FAULTLINE_PROGRAM")
    files = (file for own in metadata.distributions(name="faultline-ml") for file in own.files or [])
    installed = [str(file.locate()) for file in files if file.name in ("faultline", "faultline.exe")]
    found = named or next(filter(os.path.isfile, installed), None) or shutil.which("faultline")
    if not found:
        raise RuntimeError("the program faultline is not installed; `pip install faultline-ml` brings it")
    return found


def stop(status: int, why: str) -> NoReturn:
    """Ends as neither a pass nor a failure."""
    if "_pytest" in sys.modules:
        sys.modules["pytest"].skip(why, allow_module_level=True)
    print(why, file=sys.stderr)
    sys.exit(status)


def fail_for_threads() -> None:
    if in_threads and "_pytest" not in sys.modules:
        sys.stdout.flush()
        os._exit(1)


def job() -> dict[str, Any]:
    dtype = os.environ.get("FAULTLINE_DTYPE") or "f32"
    if dtype not in TABLE:
        raise ValueError(f"FAULTLINE_DTYPE is {dtype!r}; choose one of {', '.join(TABLE)}")
    backend = os.environ.get("FAULTLINE_BACKEND") or "torch:cpu"
    if not backend.startswith("torch:"):
        raise ValueError(
            f"FAULTLINE_BACKEND is {backend!r}; a script runs on torch:DEVICE, such as torch:cpu"
        )
    folder = tempfile.mkdtemp(prefix="faultline-")
    atexit.register(fail_for_threads)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return {
        "backend": backend,
        "task": {"kind": "script", "dtype": dtype},
        "folder": folder,
        "seed": int(os.environ.get("FAULTLINE_SEED") or 1),
        "packages": [],
        "models": [],
        "threads": None,
        "cap": None,
    }


class Alone(Link):
    """Stands for the runner. A wrong result is an `AssertionError`."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._files = itertools.count()
        self._asking = threading.Lock()
        self._owner = os.getpid()
        self._wrong: list[str] = []
        self._fallback: object = None
        self._judge: subprocess.Popen[str] | None = None

    def _ask(self, event: str, fields: dict[str, object]) -> str:
        with self._asking:
            if self._judge is None or self.is_forked():
                pipe, self._owner = subprocess.PIPE, os.getpid()
                command = [program(), "judge", self._folder]
                self._judge = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8")
                atexit.register(self._judge.__exit__, None, None, None)
            assert self._judge.stdin and self._judge.stdout
            print(json.dumps({"event": event, **fields}), file=self._judge.stdin, flush=True)
            return self._judge.stdout.readline().strip() or "unchecked the judge did not answer"

    def send(self, event: str, **fields: object) -> None:
        __tracebackhide__ = True
        if event == "compared":
            ruling, _, words = self._ask(event, fields).partition(" ")
            os.remove(os.path.join(self._folder, str(fields["file"])))
            if ruling == "wrong":
                self._wrong.append(words)
            elif ruling != "right":
                stop(CANNOT_TELL, words)
        elif event == "unjudged":
            stop(CANNOT_TELL, str(fields["why"]))
        elif event == "fallback":
            self._fallback = fields["message"]
        # The tracer would take an exception for its own failure, so a trace fails at its end.
        is_traced = getattr(sys.modules.get("faultline_worker.inside.threads"), "mode", None) is not None
        if event in ("compared", "traced") and not is_traced:
            wrong, self._wrong = self._wrong, []
            fallback, self._fallback = self._fallback, None
            if wrong and threading.current_thread() is not threading.main_thread():
                in_threads.extend(wrong)
            if wrong:
                raise AssertionError("; ".join(wrong))
            if fallback:
                stop(CANNOT_TELL, f"the work fell back to the CPU: {fallback}")

    def send_and_wait(self, event: str, **fields: object) -> str | None:
        if event == "sample" and fields["mark"] in ("iteration", "loaded", "freed") and not unjudged:
            unjudged.append("its memory was not judged; `faultline run` does that")
            warnings.warn(unjudged[0], stacklevel=4)
        return self._ask(event, fields) if event == "call" else None
