"""Lets pytest take a script case that has no test functions as one test. The wheel registers it."""

from __future__ import annotations

import os
import re
import runpy
import sys
from pathlib import Path
from typing import Any, Iterator
from unittest import mock

import pytest

CASE = re.compile(rb"^(\xef\xbb\xbf)?(# /// faultline|import .*\bfaultline\b|from faultline )", re.MULTILINE)
TESTS = re.compile(rb"^\s*((async )?def test|class Test)", re.MULTILINE)


class ScriptRun(pytest.Item):  # type: ignore[misc]
    def runtest(self) -> None:
        from faultline_worker.script import UNSUPPORTED, alone

        path = str(self.path)
        alone.unjudged.clear()
        with mock.patch.multiple(sys, argv=[path], path=[os.path.dirname(path), *sys.path]):
            try:
                runpy.run_path(path, run_name="__main__")
            except SystemExit as ending:
                if ending.code == UNSUPPORTED:
                    pytest.skip(f"the script exited with {UNSUPPORTED}")
                if ending.code not in (None, 0):
                    raise
        if alone.unjudged:
            pytest.skip(alone.unjudged[0])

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
