"""What a script case may `import faultline` for. A script needs none of it.

Under plain Python or pytest, FAULTLINE_BACKEND and FAULTLINE_DTYPE choose the device and the dtype, and a
wrong result raises `AssertionError`.
"""

from __future__ import annotations

import os
import shutil
from contextlib import contextmanager
from typing import Any, ContextManager, Iterator, Mapping, NoReturn

from faultline_worker import script
from faultline_worker.failure import Failure


def device() -> Any:
    """The backend's `torch.device`."""
    script.current().asked("device")
    return script.current().runtime().device.device


def dtype() -> Any:
    """The cell's `torch.dtype`; float32 in a scenario that has no dtypes."""
    from faultline_worker import tensors

    script.current().asked("dtype")
    return tensors.DTYPES[script.current().job["task"]["dtype"] or "f32"]


def seed() -> int:
    return int(script.current().job["seed"])


def unsupported(reason: str) -> NoReturn:
    """Ends the case as exit status 77 does, and says why."""
    script.end_as_unsupported(reason)


@contextmanager
def lap(label: str = "iteration") -> Iterator[None]:
    """Times one iteration. The first of a label is its warm-up."""
    for _ in script.current().runtime().clock.lap(label):
        yield


def sample(mark: str = "iteration") -> None:
    """Reads every memory counter: after an `iteration`, or once tensors are `loaded` or `freed`."""
    if mark not in ("iteration", "loaded", "freed"):
        raise Failure("setup", f"a sample's mark is iteration, loaded or freed, not {mark!r}")
    script.current().runtime().sample(mark)


def synchronize() -> None:
    """Waits until the device has done all that it was given."""
    script.current().runtime().device.synchronize()


def empty_cache() -> None:
    """Empties the device's cache, and records what that gave back."""
    runtime = script.current().runtime()
    runtime.empty_cache()
    runtime.sample("emptied")


def compare(name: str, actual: Any, truth: Any, honest: Any = None, *, whole_model: bool = False) -> None:
    """Has `actual` judged against `truth`, which was computed in a wider dtype. Both may be NumPy's.

    Integers have to be equal. Otherwise the allowed error is a multiple of `honest`'s: the same work in
    `actual`'s dtype, where it is trusted. Without it, only the error of rounding the truth is allowed for.
    `whole_model` is for the end of a long chain of ops, whose errors gather in a few places.
    """
    runtime = script.current().runtime()
    import torch

    from faultline_worker import compared

    try:
        named = compared.prepared(actual, truth, honest)
    except compared.Unjudged as why:
        runtime.unjudged(f"`{str(name)[:200]}` was not checked: {why}")
    else:
        runtime.compare(str(name), {**named, **({"whole_model": torch.empty(0)} if whole_model else {})})


def inspect(name: str, tensor: Any) -> None:
    """Records a tensor's dtype and layout, for a workaround's proof."""
    script.current().runtime().inspect(name, tensor)


def models() -> list[str]:
    """What `--model` names."""
    script.current().asked("models")
    return list(script.current().job["models"])


def measured() -> None:
    """Ends the memory figures here, so that a reference which follows is no part of them."""
    script.current().runtime().measured()


def trace(models: Mapping[str, Any]) -> ContextManager[None]:
    """Checks each op in the block as `faultline diagnose` does, and saves the first wrong one as a case.

    `models` are the `torch.nn.Module`s whose parts are to be named, by the names to give them.
    """
    from faultline_worker.trace.block import traced

    return traced(script.current().runtime(), models)


def rounded(models: Mapping[str, Any], dtype: Any) -> ContextManager[None]:
    """Makes f32 models round to `dtype` between their modules: an `honest` run. `None` rounds nothing."""
    from faultline_worker.trace import rounding

    return rounding.rounded(script.current().runtime(), models, dtype)


def scratch(name: str) -> str:
    """The path for a file that is gone after the case, unless it is attached."""
    return script.current().runtime().scratch(name)


def attach(name: str, path: str) -> None:
    """Keeps a copy of a file beside the results. The site shows it if it is a PNG."""
    copy = scratch(os.path.basename(path))
    if os.path.abspath(path) != os.path.abspath(copy):
        shutil.copyfile(path, copy)
    script.current().runtime().attach(name, os.path.basename(path))
