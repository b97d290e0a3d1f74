"""Steps under `torch.compile`, which falls back to eager code without a word."""

from __future__ import annotations

import difflib
import os
import re
from typing import Any, Callable

import torch

from .failure import Failure

NO_TOOLS = re.compile(r"InvalidCxxCompiler|No working C\+\+ compiler|Python\.h|Compiler: \S+ is not found")
NO_TRITON = re.compile(
    "TritonMissing|Cannot find a working triton|Failed to find C compiler|too old to be supp"
)


class Compiler:
    def __init__(self, name: str) -> None:
        # A pool of compiling processes would escape the worker's memory cap.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        if not hasattr(torch, "compile"):
            raise Failure("unsupported", f"torch {torch.__version__} has no torch.compile")
        from torch import _dynamo

        known = _dynamo.list_backends(None)
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1, 0)[0]
            raise Failure("setup", f"torch has no compiler `{name}`; did you mean `{nearest}`?")
        _dynamo.config.suppress_errors = False
        # With it, a compiled backward pass cannot be run twice.
        if hasattr(getattr(torch._functorch, "config", None), "donated_buffer"):
            torch._functorch.config.donated_buffer = False
        self._name, self._counts = name, _dynamo.utils.counters["stats"]

    def __call__(self, function: Callable[..., Any]) -> Any:
        try:
            return torch.compile(function, backend=self._name)
        except RuntimeError as error:
            raise Failure("unsupported", f"torch.compile does not run here: {error}") from error

    def has_compiled(self) -> bool:
        return bool(self._counts["calls_captured"])


def lacking(error: BaseException) -> Failure | None:
    """If compiling failed for the machine's set-up."""
    said = f"{type(error).__name__}: {error}"
    if NO_TOOLS.search(said):
        return Failure("unavailable", "torch.compile needs a C++ compiler and Python's headers; install them")
    if missing := re.search(r"No module named '(\w+)|cannot import name '\w+' from '(pkg_resources)", said):
        words = f"torch.compile cannot import {missing[1] or missing[2]}"
        return Failure(
            "unavailable",
            f"{words}; install it, or if faultline made this environment, run `faultline envs prune --all`",
        )
    if NO_TRITON.search(said):
        return Failure("unavailable", "torch.compile needs Triton and a C compiler that work on this GPU")
    return None
