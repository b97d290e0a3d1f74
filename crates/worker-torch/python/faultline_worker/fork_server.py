"""Imports the framework once, and forks a fresh process for each job path on standard input. Linux only.

It never opens a device or runs an op: a child that is forked after either can hang.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import signal
import sys
import traceback

from . import job
from .link import Link

PR_SET_PDEATHSIG = 1


def preload() -> None:
    # NumPy's BLAS would start threads. No op of torch runs on it.
    forced = "OPENBLAS_NUM_THREADS" not in os.environ
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A failure is met again by the child, which reports it.
    with contextlib.suppress(Exception):
        import numpy  # noqa: F401
    if forced:
        del os.environ["OPENBLAS_NUM_THREADS"]
    for module in f"{os.getenv('FAULTLINE_IMPORTS', 'torch')} {os.getenv('FAULTLINE_PRELOAD', '')}".split():
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    # Or a child's collector would copy every page of these modules.
    gc.freeze()


def child(link: Link, path: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    try:
        job.serve(link, path)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def serve(link: Link) -> None:
    preload()
    if len(os.listdir("/proc/self/task")) > 1:
        # Some library started a thread, so forking is unsafe. Each job gets a process from scratch.
        sys.exit(0)
    while True:
        path = link.read_line()
        # Any other line is the reply to a child that has ended.
        if not os.path.isabs(path):
            continue
        pid = os.fork()
        if pid == 0:
            child(link, path)
        status = os.waitpid(pid, 0)[1]
        if os.WIFSIGNALED(status):
            link.send("exited", code=None, signal=os.WTERMSIG(status))
        else:
            link.send("exited", code=os.WEXITSTATUS(status), signal=None)
