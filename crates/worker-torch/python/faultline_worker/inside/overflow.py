"""Follows infinity and NaN from the op that made them out of finite values to a result."""

from __future__ import annotations

import functools
import math
import re
import sys
from contextlib import suppress
from types import FrameType
from typing import Any, Callable, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..trace.calls import tensors_in
from .ranges import NAN, are_finite, ends, has_a_range, memory, state_of
from .tape import is_plain
from .where import Place, module_calls

PRINTED, TO_PYTHON, PARAMETER = "a value that is printed", "a Python number", "a parameter"
RESULTS = {
    "__repr__": PRINTED,
    "tolist": TO_PYTHON,
    "numpy": "a value that is sent to NumPy",
    "__reduce_ex__": "a value that is saved",
    "data_ptr": "a value that is saved",
}
NOT_A_NUMBER = re.compile(r"\b(nan|inf|infinity)\b", re.I)
LOGARITHM = re.compile(r"aten\.(log(1p|2|10|it)?|xlogy)_?\..*")
MOST_REMEMBERED = 1 << 12


class Origin(NamedTuple):
    # Empty if no op that was followed made it.
    op: str
    phase: str
    dtype: str
    place: Place
    # Its name in the spool, if it is there.
    call: str | None


def uncompiled(function: Any) -> Any:
    """For what may be called in the middle of compiled code."""
    with suppress(KeyError, AttributeError):
        sys.modules["torch._dynamo.eval_frame"].skip_code(function.__code__)
    return function


class Overflows:
    """`report` takes an origin, what it has reached, and whether that is a fault."""

    def __init__(self, report: Callable[[Origin, str, bool], None], untraced: Callable[..., Any]) -> None:
        self._report, self._untraced = report, untraced
        # By their memory. The weak reference keeps its address from going to another tensor.
        self._origins: dict[int, tuple[Any, Origin]] = {}
        self._parameters: dict[int, Any] = {}
        self._in_python: Origin | None = None
        self._excused: set[Origin] = set()
        self._watches_results = self._watches_output = False

    def note_parameters(self, tensors: list[Any]) -> None:
        for own in tensors:
            if type(own) is torch.nn.Parameter and memory(own) not in self._parameters:
                self._parameters[memory(own)] = StorageWeakRef(own.untyped_storage())

    def origin_of(self, tensors: list[Any]) -> Origin | None:
        """That of the worst. Minus infinity is the least bad, since it is most often a mask."""
        found = self._spoilt(tensors)
        return (
            max(found, key=lambda own: (state_of(own[0]), ends(own[0])[1] == math.inf))[1] if found else None
        )

    def excuse(self, gradients: list[Any]) -> None:
        """A gradient scaler has seen them, and will skip its step."""
        self._excused.update(origin for _, origin in self._spoilt(gradients) if origin.phase == "backward")

    def vanish(self, op: str, given: list[Any], result: Any) -> None:
        """For an op that made a finite result of spoilt values."""
        is_integer = not (result.is_floating_point() or result.is_complex() or result.dtype == torch.bool)
        if op in ("to", "to_copy") and is_integer and state_of(given[0]) == NAN:
            self.reach(given, "a cast to integers, which hides it")
        # `1 / (1 + exp(x))` is right all the same.
        for _, origin in self._spoilt(given) if op in ("div", "rsqrt", "reciprocal") else ():
            if origin.op and not re.search("exp|log", origin.op) and origin not in self._excused:
                self._report(origin, "a division, which turns it into 0", False)

    def _spoilt(self, tensors: list[Any]) -> list[tuple[Any, Origin]]:
        known = (
            [own for own in tensors if is_plain(own) and memory(own) in self._origins]
            if self._origins
            else []
        )
        return [(own, self._origins[memory(own)][1]) for own in known if not are_finite([own])]

    def mend(self, tensors: list[Any]) -> None:
        """For finite ones that were written in place. Another part of their memory may still be spoilt."""
        for own in tensors if self._origins else ():
            if own.numel() * own.element_size() == own.untyped_storage().nbytes():
                self._origins.pop(memory(own), None)

    def spoil(self, tensors: list[Any], origin: Origin) -> None:
        if len(self._origins) > MOST_REMEMBERED:
            self._origins = {key: own for key, own in self._origins.copy().items() if not own[0].expired()}
        self._origins.update(
            (memory(own), (StorageWeakRef(own.untyped_storage()), origin)) for own in tensors
        )
        self.reach([own for own in tensors if memory(own) in self._parameters], PARAMETER)
        self._watch_the_module()
        if not self._watches_results:
            self._watches_results = True
            for method, words in RESULTS.items():
                setattr(torch.Tensor, method, self._watched(getattr(torch.Tensor, method), words))

    def reach(self, tensors: list[Any], words: str) -> None:
        for own, origin in self._spoilt([own for own in tensors if has_a_range(own)]):
            # The logarithm of 0 is how a program says "never".
            is_meant = bool(LOGARITHM.fullmatch(origin.op)) and ends(own)[1] < math.inf
            if origin in self._excused and words != PARAMETER:
                continue
            # A program may take a number in order to test it, and then skip the step.
            if words == TO_PYTHON and not is_meant:
                self._watch_the_output(origin)
            self._report(origin, words, bool(origin.op) and not is_meant and words != TO_PYTHON)

    def _watched(self, method: Any, words: str) -> Any:
        @functools.wraps(method)
        @uncompiled
        def watched(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if method.__name__ != "data_ptr" or "safetensors" in sys._getframe(1).f_code.co_filename:
                self._untraced(self.reach, [tensor], words)
            return method(tensor, *args, **kwargs)

        return watched

    def _watch_the_output(self, origin: Origin) -> None:
        @uncompiled
        def watched(write: Any, text: Any) -> Any:
            if self._in_python and isinstance(text, str) and NOT_A_NUMBER.search(text):
                with suppress(OSError):
                    self._report(self._in_python, PRINTED, bool(self._in_python.op))
            # A later line may have those words for any reason.
            if isinstance(text, str) and "\n" in text:
                self._in_python = None
            return write(text)

        for stream in () if self._watches_output else (sys.stdout, sys.stderr):
            with suppress(AttributeError):
                stream.write = functools.partial(watched, stream.write)  # type: ignore[method-assign]
        self._in_python, self._watches_output = origin, True

    def _watch_the_module(self) -> None:
        calls = module_calls(sys._getframe())
        if not calls or sys.getprofile() is not None:
            return
        outermost = calls[-1]

        @uncompiled
        def on_return(frame: FrameType, event: str, result: Any) -> None:
            if frame is outermost and event == "return":
                sys.setprofile(None)
                parts = list(result.values() if isinstance(result, dict) else [result])
                words = f"the output of {type(frame.f_locals['self']).__name__}"
                self._untraced(self.reach, tensors_in(parts), words)

        sys.setprofile(on_return)
