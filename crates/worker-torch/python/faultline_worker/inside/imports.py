"""Acts on a module once the program has imported it."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from typing import Any, Callable, ClassVar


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
    if not any(isinstance(own, AfterImport) for own in sys.meta_path):
        sys.meta_path.insert(0, AfterImport())
    AfterImport.waiting[name] = act
    return None
