"""What a script imports: hooks on it, and proof that it is the release which the results name."""

from __future__ import annotations

import importlib.util
import os
import random
import re
import sys
from contextlib import suppress
from functools import partial
from importlib import metadata
from types import ModuleType
from typing import Any, Callable

from ..failure import Failure

# Folders that some packages ship by mistake.
STRAYS = {"test", "tests", "docs", "examples", "bin", "__pycache__", ".."}
# With these, a script may use a package that its own process never imports.
ELSEWHERE = re.compile(r"subprocess|multiprocessing|ProcessPool|os\.(system|popen|fork)|metadata")


class AfterImport:
    """Calls `action` with a module once that is imported, without importing it."""

    def __init__(self, name: str, action: Callable[[Any], object]) -> None:
        self._name, self._action, self._looking = name, action, False
        if name in sys.modules:
            action(sys.modules[name])
        else:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name or self._looking:
            return None
        self._looking = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._looking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    self._action(module)

            spec.loader.exec_module = execute_and_act
        return spec


def seed_torch(value: int, torch: Any) -> None:
    # The second goes through every vendor's module. One that cannot be seeded is not the script's fault.
    with suppress(AttributeError):
        torch.default_generator.manual_seed(value)
        torch.manual_seed(value)


def seed(value: int) -> None:
    """So that a run's seed gives a script the same random numbers again."""
    random.seed(value)
    AfterImport("numpy.random", lambda module: module.seed(value % 2**32))
    AfterImport("torch", partial(seed_torch, value))


def top_modules(package: str, release: metadata.Distribution) -> set[str]:
    listed = (release.read_text("top_level.txt") or "").split()
    files = () if listed else release.files or ()
    tops = {
        *listed,
        *(file.parts[0].split(".")[0] for file in files if file.suffix in (".py", ".so", ".pyd")),
    }
    usual = package.replace("-", "_")
    return {usual} if usual in tops else {top for top in tops - STRAYS if top.isidentifier()}


def check_revision(job: dict[str, Any]) -> None:
    """Fails if some module came from the user's working tree, while the job is of a copy at some revision."""
    if not job.get("foreign"):
        return
    # An environment and faultline's cache may lie in that tree too.
    cache = os.path.join(job["folder"], "..", "..", "..")
    allowed = tuple(os.path.realpath(own) + os.sep for own in (sys.prefix, cache))
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        real = os.path.realpath(file) if isinstance(file, str) and os.path.isabs(file) else ""
        if real.startswith(job["foreign"] + os.sep) and not real.startswith(allowed):
            remedy = "name its folder in `install`, or with --with"
            raise Failure(
                "setup", f"`import {name}` finds your working tree, and not this revision; {remedy}"
            )


class Releases:
    """Made before the script's own folder joins the path."""

    def __init__(self, packages: list[str], searched: str | None) -> None:
        self._searched = searched
        # Each package's release, its folder and its modules.
        self._known: dict[str, tuple[str, str, set[str]]] = {}
        for package in {*packages, *filter(None, [searched])}:
            release = next(iter(metadata.distributions(name=package)), None)
            # An editable install lies elsewhere than its metadata.
            if release and "editable" not in (release.read_text("direct_url.json") or ""):
                folder = os.path.realpath(str(release.locate_file("")))
                self._known[package] = (release.version, folder, top_modules(package, release))

    def check(self) -> None:
        for package, (version, folder, modules) in self._known.items():
            for name in modules:
                module = sys.modules.get(name)
                file = (
                    getattr(module, "__file__", None)
                    if module
                    else getattr(importlib.util.find_spec(name), "origin", None)
                )
                if file and not os.path.realpath(file).startswith(folder + os.sep):
                    remedy = "rename or move that, or the script"
                    raise Failure(
                        "setup", f"`import {name}` finds {file}, and not {package} {version}; {remedy}"
                    )

    def check_use(self, source: str) -> None:
        modules = self._known[self._searched][2] if self._searched in self._known else None
        if modules and modules.isdisjoint(sys.modules) and not ELSEWHERE.search(source):
            raise Failure("setup", f"the script never imported {self._searched}, so it says nothing of that")
