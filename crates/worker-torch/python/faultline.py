"""What a script case may `import faultline` for. A script needs none of it."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator, NoReturn

from faultline_worker import script
from faultline_worker.failure import Failure


def device() -> Any:
    """The backend's `torch.device`."""
    return script.current().runtime().device.device


def dtype() -> Any:
    """The cell's `torch.dtype`; float32 in a scenario that has no dtypes."""
    from faultline_worker import tensors

    return tensors.DTYPES[script.current().job["task"]["dtype"] or "f32"]


def seed() -> int:
    return int(script.current().job["seed"])


def unsupported(reason: str) -> NoReturn:
    """Ends the case as exit status 77 does, and says why."""
    raise Failure("unsupported", reason)


@contextmanager
def lap(label: str = "iteration") -> Iterator[None]:
    """Times one iteration. The first of a label is its warm-up."""
    for _ in script.current().runtime().clock.lap(label):
        yield


def sample(mark: str = "iteration") -> None:
    """Reads every memory counter: after an `iteration`, or once tensors are `loaded` or `freed`."""
    if mark not in ("iteration", "loaded", "freed"):
        raise ValueError(f"a sample's mark is iteration, loaded or freed, not {mark!r}")
    script.current().runtime().sample(mark)


def empty_cache() -> None:
    """Empties the device's cache, and records what that gave back."""
    runtime = script.current().runtime()
    runtime.empty_cache()
    runtime.sample("emptied")


def compare(name: str, actual: Any, truth: Any, honest: Any = None) -> None:
    """Has `actual` judged against `truth`, which was computed in a wider dtype.

    The allowed error is a multiple of `honest`'s: the same work in `actual`'s dtype, where it is
    trusted. Without it, only the error of rounding the truth is allowed for.
    """
    script.current().runtime().compare(name, actual, truth, truth if honest is None else honest)
