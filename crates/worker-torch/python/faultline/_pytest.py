"""Lets pytest take a script case that has no test functions as one test. The wheel registers it."""

from __future__ import annotations

import os
import re
import sys
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Iterator
from unittest import mock

import pytest

CASE = re.compile(rb"^(\xef\xbb\xbf)?(# /// faultline|import .*\bfaultline\b|from faultline )", re.MULTILINE)
# A file that may define or import a test is left to pytest.
TESTS = re.compile(rb"^[^#\n]*(\b(test|Test|unittest|pytest)|Test\w*\b|import \*)", re.MULTILINE)


class ScriptRun(pytest.Item):  # type: ignore[misc]
    def runtest(self) -> None:
        from faultline_worker.script import UNSUPPORTED, alone, is_success
        from faultline_worker.script.undone import Progress

        path, ending = str(self.path), None
        progress = Progress(path, decode_source(self.path.read_bytes()))
        names = {"__name__": "__main__", "__file__": path}
        alone.unjudged.clear()
        alone.in_threads.clear()
        with mock.patch.multiple(sys, argv=[path], path=[os.path.dirname(path), *sys.path]):
            try:
                exec(compile(progress.marked(names), path, "exec", dont_inherit=True), names)
            except SystemExit as stop:
                if stop.code == UNSUPPORTED:
                    pytest.skip(f"the script exited with {UNSUPPORTED}")
                if not is_success(ending := stop):
                    raise
        if alone.in_threads:
            raise AssertionError(alone.in_threads[0])
        if undone := progress.undone(ending) or "".join(alone.unjudged):
            pytest.skip(undone)

    def _traceback_filter(self, excinfo: Any) -> Any:
        return excinfo.traceback.cut(path=self.path).filter(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class ScriptFile(pytest.File):  # type: ignore[misc]
    def collect(self) -> Iterator[Any]:
        yield ScriptRun.from_parent(self, name=self.path.stem)


def make_module(module_path: Path, parent: Any) -> Any:
    text = module_path.read_bytes()
    is_case = (
        CASE.search(text) and not TESTS.search(text) and module_path.stem not in ("__init__", "conftest")
    )
    return ScriptFile.from_parent(parent, path=module_path) if is_case else None


# An older pytest has no `module_path`, and would refuse to start.
if int(pytest.__version__.split(".")[0]) >= 7:
    pytest_pycollect_makemodule = make_module
