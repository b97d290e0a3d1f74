"""Failures that miss a script's exit status: in threads, futures, tasks, test runners and exit handlers."""

from __future__ import annotations

import gc
import logging
import os
import sys
import threading
import traceback
import types
import warnings
from concurrent.futures import Future
from typing import Any, Callable

from .imports import AfterImport
from .undone import Progress


def spy(owner: Any, name: str, watch: Callable[..., object]) -> None:
    """Shows `watch` the arguments of each call of `owner.name`."""
    original = getattr(owner, name)

    def watched(*args: Any, **kwargs: Any) -> Any:
        watch(*args, **kwargs)
        return original(*args, **kwargs)

    setattr(owner, name, watched)


class Escaped:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._errors: list[BaseException] = []
        # The futures that have failed, and that nobody has asked.
        self._unheard: dict[Any, BaseException] = {}
        self._over = False
        spy(threading, "excepthook", lambda caught: self._note(caught.exc_value))
        spy(sys, "unraisablehook", self._note_unraisable)
        spy(Future, "set_exception", lambda future, exception: self._unheard.update({future: exception}))
        for name in ("result", "exception"):
            spy(Future, name, lambda future, *_, **__: vars(future).update(asked=True))
        logging.getLogger("asyncio").addFilter(self._note_lost_task)
        spy(warnings, "_warn_unawaited_coroutine", progress.never_awaited)
        AfterImport("multiprocessing.process", lambda own: spy(own.BaseProcess, "start", progress.started))
        AfterImport("multiprocessing.pool", self._follow_pools)
        AfterImport("doctest", self._follow_doctest)
        AfterImport("unittest", self._follow_unittest)
        AfterImport("pytest", self._follow_pytest)

    def _note(self, error: BaseException | None) -> None:
        if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
            return
        self._errors.append(error)
        if self._over:
            traceback.print_exception(type(error), error, error.__traceback__)
            os._exit(1)

    def _note_unraisable(self, caught: Any) -> None:
        """Libraries' finalisers raise all sorts of things, so only the script's own count."""
        frames = traceback.walk_tb(caught.exc_traceback)
        if any(frame.f_code.co_filename == self._progress.path for frame, _ in frames):
            self._note(caught.exc_value)

    def _note_lost_task(self, record: logging.LogRecord) -> bool:
        self._note(record.exc_info[1] if record.exc_info else None)
        return True

    def _follow_pools(self, pool: Any) -> None:
        def ended(task: Any, _: int, result: tuple[bool, Any]) -> None:
            if not result[0] and not task._error_callback:
                self._unheard[task] = result[1]

        for kind in (pool.ApplyResult, pool.MapResult):
            spy(kind, "_set", ended)
        for name in ("get", "successful"):
            spy(pool.ApplyResult, name, lambda task, *_, **__: vars(task).update(asked=True))

    def _follow_doctest(self, doctest: Any) -> None:
        def differs(_runner: Any, _out: Any, _test: Any, example: Any, got: str) -> None:
            self._note(AssertionError(f"{example.source} gave {got} instead of {example.want}"))

        spy(doctest.DocTestRunner, "report_failure", differs)
        spy(doctest.DocTestRunner, "report_unexpected_exception", lambda *args: self._note(args[-1][1]))

    def _follow_unittest(self, unittest: Any) -> None:
        def caught(*args: Any) -> None:
            self._note(args[-1] and args[-1][1])

        for name in ("addError", "addFailure", "addSubTest"):
            spy(unittest.TestResult, name, caught)
        spy(unittest.TestResult, "addSkip", lambda _, test, why: self._progress.skipped(f"{test}", why))

    def _follow_pytest(self, pytest: Any) -> None:
        """It imports the script again, so its reports stand in for the script's own marks."""

        def report(report: Any) -> None:
            if report.skipped and not hasattr(report, "wasxfail"):
                self._progress.skipped(report.nodeid, "pytest skipped it")
            elif report.when == "call":
                self._progress.ran_elsewhere(report.nodeid.split("[")[0].split("::")[1:])

        plugin = types.ModuleType("faultline_plugin")
        vars(plugin).update(
            pytest_runtest_logreport=report,
            pytest_exception_interact=lambda call: self._note(call.excinfo.value),
        )
        main = pytest.main
        pytest.main = lambda args=None, plugins=None: main(args, [*(plugins or []), plugin])

    def wait(self) -> None:
        """For the threads that Python would wait for as it exits."""
        vars(threading)["_shutdown"]()
        if "asyncio" in self._progress.source:
            # A task tells of its lost exception when it is freed.
            gc.collect()

    def first(self) -> BaseException | None:
        unheard = [error for future, error in self._unheard.items() if "asked" not in vars(future)]
        return next(iter(self._errors + unheard), None)

    def fail_from_now_on(self) -> None:
        """Python would print an exit handler's exception, and still exit with 0."""
        self._over = True
