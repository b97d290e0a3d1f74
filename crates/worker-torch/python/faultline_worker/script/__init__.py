"""A script case: a Python file, run as `__main__`."""

from __future__ import annotations

import ast
import linecache
import os
import sys
import traceback
import types
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from .. import devices, fallback, frameworks
from ..failure import Failure, classify
from ..inside.imports import after_import
from ..link import Link
from . import imports, slips
from .escaped import Escaped
from .undone import Progress

if TYPE_CHECKING:
    from ..runtime import Runtime

UNSUPPORTED = 77
# Set for a script's children, which would otherwise take the CPU for the backend.
STARTED = "FAULTLINE_SCRIPT"
_running: list[Script] = []


def current() -> Script:
    if not _running:
        if STARTED in os.environ:
            raise RuntimeError("the `faultline` module works only in the script that faultline runs itself")
        from .alone import Alone, job

        own = job()
        link = Alone(own["folder"])
        fallback.listen(lambda message: link.send("fallback", message=message))
        _running.append(Script(link, own))
    return _running[0]


def end_as_unsupported(reason: str) -> NoReturn:
    if STARTED in os.environ:
        raise Failure("unsupported", reason)
    from .alone import stop

    stop(UNSUPPORTED, reason)


def is_success(ending: BaseException | None) -> bool:
    return ending is None or (isinstance(ending, SystemExit) and ending.code in (None, 0))


def leave_as_a_child(ending: BaseException | None) -> NoReturn:
    """A forked process ends as it would under plain Python, and says nothing of the script."""
    code = ending.code if isinstance(ending, SystemExit) else ending
    sys.stdout.flush()
    os._exit(code if isinstance(code, int) else int(code is not None))


class Script:
    def __init__(self, link: Link, job: dict[str, Any]) -> None:
        self.job = job
        self._link = link
        self._runtime: Runtime | None = None
        self._asked: set[str] = set()
        # The worker's own, which would be freed when the script takes its place.
        self._main = sys.modules["__main__"]

    def runtime(self) -> Runtime:
        """Opens the device on first use. Until then the script decides what is imported, and when."""
        if self._runtime is None:
            try:
                self._runtime = frameworks.open_for(self._link, self.job)
            except Failure as missing:
                if STARTED in os.environ:
                    raise
                end_as_unsupported(str(missing))
            self._runtime.start()
        return self._runtime

    def asked(self, wish: str) -> None:
        if wish not in self._asked:
            self._asked.add(wish)
            self._link.send("asked", wish=wish)

    def _source(self, path: str) -> str:
        """As text, in which no comment can name an encoding."""
        source: str | None = self.job["source"]
        if source is None:
            with open(path, encoding="utf-8") as file:
                source = file.read()
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        return source

    def run(self) -> None:
        path = self.job["task"]["path"]
        source = self._source(path)
        _running.append(self)
        os.environ[STARTED] = "1"
        releases = imports.Releases(self.job["packages"], self.job["searched"])
        sys.argv = [path]
        os.chdir(self.job.get("directory") or ".")
        sys.path.insert(0, os.path.dirname(path))
        releases.check()
        imports.seed(self.job["seed"])
        # What it compiles before a trace begins has to stay compiled inside it.
        if "trace" in source:
            after_import(
                "torch._dynamo", lambda _: import_module("faultline_worker.inside.compiled").follow()
            )
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        main.__file__ = path
        progress = Progress(path, source)
        escaped = Escaped(progress)
        ending: BaseException | None = None
        try:
            exec(compile(progress.marked(vars(main)), path, "exec", dont_inherit=True), vars(main))
        except BaseException as error:
            ending = error
            if isinstance(error, Exception):
                traceback.print_exc()
        if self._link.is_forked():
            leave_as_a_child(ending)
        if is_success(ending):
            escaped.wait()
        releases.check()
        imports.check_revision(self.job)
        # A test runner's exit status says less than the failure that it caught.
        caught = escaped.first() if ending is None or isinstance(ending, SystemExit) else None
        if caught is not None or not is_success(ending):
            failure = self._failure(caught or ending, path, progress.tree)
            if failure.kind == "error":
                releases.check_use(source)
            raise failure
        releases.check_use(source)
        if self._runtime is not None:
            self._runtime.sample("end")
        if undone := progress.undone(ending):
            raise Failure("unfinished", undone)
        escaped.fail_from_now_on()

    def _failure(self, error: Any, path: str, tree: ast.Module) -> Failure:
        if isinstance(error, Failure):
            return error
        if isinstance(error, SystemExit) and error.code == UNSUPPORTED:
            return Failure("unsupported", f"the script exited with {UNSUPPORTED}")
        if type(error).__name__ in ("SkipTest", "Skipped"):
            return Failure("unsupported", f"the script skipped itself: {error}")
        if slip := slips.find(error, path, tree):
            return Failure("setup", slip)
        # Importing torch now would count toward the script's peak.
        return classify(error, devices.out_of_memory(self.job["backend"]) if "torch" in sys.modules else ())
