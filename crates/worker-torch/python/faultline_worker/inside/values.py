"""Follows the range of each tensor's values, and an overflow from where it began to a result."""

from __future__ import annotations

import functools
import math
import sys
from types import FrameType
from typing import Any, Callable, NamedTuple

import torch

from ..trace.calls import tensors_in
from .tape import is_plain
from .where import Place, module_calls

NOT_FINITE = "not finite"
REMEMBERED = 1 << 16
# On any other, a reduction of ours might warn, or be wrong itself.
TRUSTED = ("cpu", "cuda", "mps", "xpu")
RESULTS = {
    "__repr__": "a value that is printed",
    "tolist": "a value that is sent to Python",
    "numpy": "a value that is sent to NumPy",
    "__reduce_ex__": "a value that is saved",
}


class Origin(NamedTuple):
    op: str
    phase: str
    dtype: str
    place: Place
    # Its name in the spool, if it is there.
    call: str | None


def memory(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def has_a_range(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() and tensor.numel() and tensor.element_size() > 1)


def range_of(tensor: Any) -> Any:
    """Coarsely, how large its values are and how far apart."""
    own = tensor.detach() if tensor.device.type in TRUSTED else tensor.detach().cpu()
    if own._is_zerotensor():
        return None
    is_slow = own.dtype == torch.float16 and own.device.type == "cpu" and torch.__version__ < "2.2"
    low, high = (float(end) for end in torch.aminmax(own.float() if is_slow else own))
    if not (math.isfinite(low) and math.isfinite(high)):
        return NOT_FINITE
    largest = max(-low, high)
    return math.frexp(largest)[1] // 3, math.frexp((high - low) / (largest or 1))[1] // 3


def has_infinite_number(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(has_infinite_number, value))
    return isinstance(value, float) and not math.isfinite(value)


class Values:
    """`report` takes an origin and the result that it has reached. `untraced` runs a function without the tracer."""

    def __init__(self, report: Callable[[Origin, str], None], untraced: Callable[..., Any]) -> None:
        self._report, self._untraced = report, untraced
        self._ranges: dict[int, Any] = {}
        self._origins: dict[int, Origin] = {}
        self._parameters: set[int] = set()
        self._watches_results = False

    def ranges(self, tensors: list[Any]) -> tuple[Any, ...]:
        self._parameters.update(memory(own) for own in tensors if type(own) is torch.nn.Parameter)
        return tuple(self._ranges.get(memory(own)) for own in tensors)

    def forget(self, tensors: list[Any]) -> None:
        for own in tensors:
            self._ranges.pop(memory(own), None)
            self._origins.pop(memory(own), None)

    def origin_of(self, tensors: list[Any]) -> Origin | None:
        for own in tensors if self._origins else ():
            origin = self._origins.get(memory(own)) if is_plain(own) and has_a_range(own) else None
            if origin and range_of(own) == NOT_FINITE:
                return origin
        return None

    def note(self, made: list[Any], written: list[Any]) -> list[Any]:
        """Returns those that are not finite."""
        if len(self._ranges) > REMEMBERED:
            self._ranges.clear()
        self.forget([own for own in made if not any(own is other for other in written)])
        found = [(own, range_of(own)) for own in made if has_a_range(own)]
        self._ranges.update((memory(own), kind) for own, kind in found)
        return [own for own, kind in found if kind == NOT_FINITE]

    def spoil(self, tensors: list[Any], written: list[Any], origin: Origin) -> None:
        self._origins.update(dict.fromkeys(map(memory, tensors), origin))
        if any(memory(own) in self._parameters for own in tensors if any(own is other for other in written)):
            self._report(origin, "a parameter")
        self._watch_the_module()
        if not self._watches_results:
            self._watches_results = True
            for method, words in RESULTS.items():
                setattr(torch.Tensor, method, self._watched(getattr(torch.Tensor, method), words))

    def reach(self, tensors: list[Any], words: str) -> None:
        origin = self.origin_of(tensors)
        if origin:
            self._report(origin, words)

    def _watched(self, method: Any, words: str) -> Any:
        @functools.wraps(method)
        def watched(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            self._untraced(self.reach, [tensor], words)
            return method(tensor, *args, **kwargs)

        return watched

    def _watch_the_module(self) -> None:
        calls = module_calls(sys._getframe())
        if not calls or sys.getprofile() is not None:
            return
        outermost = calls[-1]

        def on_return(frame: FrameType, event: str, result: Any) -> None:
            if frame is outermost and event == "return":
                sys.setprofile(None)
                parts = list(result.values() if isinstance(result, dict) else [result])
                words = f"the output of {type(frame.f_locals['self']).__name__}"
                self._untraced(self.reach, tensors_in(parts), words)

        sys.setprofile(on_return)
