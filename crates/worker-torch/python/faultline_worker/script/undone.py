"""Whether a script that ended well has done its work: run its tests, reached a check, and not left early."""

from __future__ import annotations

import ast
import sys
import traceback
from typing import Any, Iterator

from .imports import ELSEWHERE

MARKS = "__faultline_reached__"
GAVE_UP = "gave up"
EXITS = ("exit", "quit", "_exit", "SystemExit")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
REMEDY = "call it at the end of the script, or end with unittest.main() or pytest.main([__file__])"


def called(node: ast.AST | None) -> str:
    """The last name of what `node` calls; empty if it is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


def ending(statement: ast.stmt) -> bool | None:
    """Whether it ends the script well, or as a failure; `None` if it does neither for certain."""
    call: Any = statement.exc if isinstance(statement, ast.Raise) else getattr(statement, "value", None)
    if called(call) in EXITS:
        if all(isinstance(arg, ast.Constant) for arg in call.args):
            return not any(arg.value for arg in call.args)
        return False if isinstance(call.args[0], ast.JoinedStr) else None
    is_false = isinstance(statement, ast.Assert) and isinstance(statement.test, ast.Constant)
    return False if is_false or isinstance(statement, ast.Raise) else None


def is_check(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        return any(ending(own) is False for own in statement.body + statement.orelse)
    if isinstance(statement, ast.Assert):
        return ending(statement) is None
    name = called(statement.value) if isinstance(statement, ast.Expr) else ""
    return name.startswith("assert") or name == "compare"


def is_work(node: ast.AST) -> bool:
    if isinstance(node, (*DEFINITIONS, ast.Raise)) or called(node) in ("print", *EXITS):
        return False
    return isinstance(node, (ast.Call, ast.Assert)) or any(map(is_work, ast.iter_child_nodes(node)))


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for field in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, field, None), list):
            yield block


def statements_after(tree: ast.Module, line: int) -> list[ast.stmt]:
    """Those that would have followed this line, in its own function."""
    later: list[ast.stmt] = []
    for node in ast.walk(tree):
        for block in blocks(node):
            for at, own in enumerate(block):
                if own.lineno <= line <= (own.end_lineno or 0):
                    later = [] if isinstance(own, FUNCTIONS) else block[at + 1 :] + later
    return later


def guards(function: Any) -> Iterator[ast.If]:
    """Each `if` that only says something and returns well, ahead of work that may yet end well."""
    last = function.body[-1]
    fails = isinstance(last, ast.Return) and getattr(last.value, "value", None) in (1, 2)
    for at, own in enumerate([] if fails or ending(last) is False else function.body):
        if not isinstance(own, ast.If) or own.orelse or any(map(is_work, own.body)):
            continue
        way_out = own.body[-1]
        is_quiet = isinstance(way_out, ast.Return) and not getattr(way_out.value, "value", way_out.value)
        if is_quiet and any(map(is_work, function.body[at + 1 :])):
            yield own


def status(child: Any) -> int | None:
    """Of a `multiprocessing` process, as far as the script has waited for it."""
    return getattr(child._popen, "returncode", 0)


def is_fixture(function: Any) -> bool:
    return any("fixture" in ast.dump(decorator) for decorator in function.decorator_list)


class Progress:
    def __init__(self, path: str, source: str) -> None:
        self.path, self.source = path, source
        self.tree = ast.Module([], [])
        # The functions that have to run, by their full names.
        self._due: list[str] = []
        self._checks: list[int] = []
        self._reached: dict[str, bool] = {}
        self._skipped: list[str] = []
        self._children: list[Any] = []

    def marked(self, variables: dict[str, Any]) -> ast.Module:
        """The script, with a mark in each test and before each check. `variables` are to be its globals."""
        variables[MARKS] = self._reached
        self.tree, tree = ast.parse(self.source, self.path), ast.parse(self.source, self.path)
        self._mark(tree, "")
        return tree

    def _mark(self, node: ast.AST, scope: str | None) -> None:
        """`scope` leads the names of what is defined here, and is `None` inside a function."""

        def mark(name: str, place: ast.stmt) -> ast.stmt:
            made = ast.parse(f"{MARKS}[{name!r}] = True").body[0]
            for part in ast.walk(made):
                ast.copy_location(part, place)
            return made

        for block in blocks(node):
            for own in list(block):
                if isinstance(own, ast.ClassDef):
                    # A model's own asserts are no checks of the script.
                    if "Test" in own.name or any("Test" in ast.dump(base) for base in own.bases):
                        self._mark(own, None if scope is None else f"{scope}{own.name}.")
                    continue
                self._mark(own, None if isinstance(own, FUNCTIONS) else scope)
                if isinstance(own, FUNCTIONS) and scope is not None and not is_fixture(own):
                    if (
                        own.name.startswith("test")
                        or own.name.endswith("_test")
                        or scope + own.name == "main"
                    ):
                        self._due.append(scope + own.name)
                        for guard in guards(own):
                            guard.body.insert(0, mark(GAVE_UP, guard))
                        start = int(ast.get_docstring(own) is not None)
                        own.body.insert(start, mark(scope + own.name, own.body[0]))
                elif is_check(own):
                    self._checks.append(own.lineno)
                    block.insert(block.index(own), mark("", own))

    def skipped(self, test: str, why: str) -> None:
        self._skipped.append(f"the test {test} was skipped ({why})")

    def started(self, child: Any) -> None:
        # Each that is kept holds descriptors open.
        failed = [own for own in self._children if status(own) == 1][:1]
        self._children = [*failed, *(own for own in self._children if status(own) is None), child]

    def never_awaited(self, coroutine: Any) -> None:
        if coroutine.cr_code.co_filename == self.path:
            self._skipped.append(f"`{coroutine.__name__}` never ran, since nothing awaited it")

    def ran_elsewhere(self, names: list[str]) -> None:
        self._reached.update({due: True for due in self._due if due.split(".")[-1:] == names[-1:]})
        self._reached[""] = True

    def _left_early(self, stop: BaseException) -> int | None:
        for frame, line in reversed(list(traceback.walk_tb(stop.__traceback__))):
            later = statements_after(self.tree, line) if frame.f_code.co_filename == self.path else []
            parts = [part for own in later for part in ast.walk(own) if isinstance(part, ast.stmt)]
            # Where all that follows is the way to a failure, this exit was the script's own verdict.
            doomed = later and ending(later[-1]) is False and not any(map(ending, parts))
            if any(map(is_work, later)) and not doomed:
                return line
        return None

    def _cut_off(self) -> str | None:
        """A function that a daemon thread is still in, and that could yet fail."""
        frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
        running = {frame.f_code.co_name for frame in frames if frame.f_code.co_filename == self.path}
        for own in ast.walk(self.tree):
            if isinstance(own, FUNCTIONS) and own.name in running:
                statements = (part for part in ast.walk(own) if isinstance(part, ast.stmt))
                if any(is_check(part) or ending(part) is False for part in statements):
                    return own.name
        return None

    def _has_lost_a_child(self) -> bool:
        """Whether one has failed, in a script that neither sets nor reads an exit status."""
        return "exit" not in self.source and 1 in map(status, self._children)

    def undone(self, stop: BaseException | None) -> str | None:
        """`stop` is the exit that ended the script, if one did."""
        if line := stop and self._left_early(stop):
            return (
                f"the script exited with 0 at line {line}, before its work had ended; to skip, exit with 77"
            )
        if self._skipped:
            return self._skipped[0]
        if self._has_lost_a_child():
            return "a child process failed, and the script never read its `exitcode`"
        if GAVE_UP in self._reached:
            return "the script returned at a guard, before its work; to skip, exit with 77"
        if name := self._cut_off():
            return f"the script ended while a daemon thread was still in `{name}`; join that thread"
        where = " outside a child process" if ELSEWHERE.search(self.source) else ""
        if unrun := [name for name in self._due if name not in self._reached]:
            return f"`{unrun[0]}` never ran{where}; {REMEDY}"
        if self._checks and "" not in self._reached:
            return f"the script reached none of its checks{where}; the first is at line {min(self._checks)}"
        defined = [own for own in self.tree.body if isinstance(own, FUNCTIONS)]
        calls = (called(part) for own in self.tree.body if own not in defined for part in ast.walk(own))
        if defined and not any(own.decorator_list for own in defined) and not any(calls):
            return f"`{defined[0].name}` never ran; call it at the end of the script"
        return None
