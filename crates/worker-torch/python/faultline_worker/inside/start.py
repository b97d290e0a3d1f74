"""Waits for the program to import torch, and then has each of its threads traced."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from importlib.machinery import ModuleSpec
from typing import Any, Callable, ClassVar

SPOOL = os.environ.get("FAULTLINE_SPOOL", "")


class AfterImport:
    """A finder that leaves the finding to the others, and acts once the module has run."""

    waiting: ClassVar[dict[str, Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        others = (own for own in sys.meta_path if own is not self and hasattr(own, "find_spec"))
        spec = next(filter(None, (own.find_spec(name, path, target) for own in others)), None)
        if spec is not None and spec.loader is not None:
            loader, run = spec.loader, spec.loader.exec_module

            def run_and_act(module: Any) -> None:
                del loader.exec_module
                run(module)
                self.waiting.pop(name, lambda _: None)(module)

            loader.exec_module = run_and_act  # type: ignore[method-assign]
        return spec


def after_import(name: str, act: Callable[[Any], None]) -> None:
    if name in sys.modules:
        return act(sys.modules[name])
    AfterImport.waiting[name] = act
    return None


class Threads:
    """torch keeps its modes for each thread."""

    tracer: Any = None

    @classmethod
    def enter(cls) -> None:
        if cls.tracer is not None:
            cls.tracer.enter()
        elif sys.getprofile() is None:
            sys.setprofile(cls._enter_when_ready)

    @classmethod
    def _enter_when_ready(cls, *_: Any) -> None:
        if cls.tracer is not None:
            sys.setprofile(None)
            cls.tracer.enter()

    @classmethod
    def leave(cls) -> None:
        if cls.tracer is not None:
            cls.tracer.leave()


def trace(torch: Any) -> None:
    try:
        from . import compiled, custom
        from .tracer import Tracer

        tracer = Tracer(SPOOL)
        custom.follow(tracer)
        after_import("torch._dynamo", lambda dynamo: compiled.follow(tracer, dynamo))
    except Exception as error:
        with open(os.path.join(SPOOL, "refused"), "w", encoding="utf-8") as file:
            file.write(f"torch {getattr(torch, '__version__', '')} cannot be traced: {error!r}")
        return
    Threads.tracer = tracer
    tracer.enter()
    atexit.register(Threads.leave)


def start() -> None:
    open(os.path.join(SPOOL, "started"), "w").close()
    sys.meta_path.insert(0, AfterImport())
    after_import("torch", trace)
    run = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run_traced(thread: threading.Thread) -> None:
        Threads.enter()
        try:
            run(thread)
        finally:
            Threads.leave()

    threading.Thread._bootstrap_inner = run_traced  # type: ignore[attr-defined]
