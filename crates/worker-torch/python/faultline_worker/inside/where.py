"""The line and the module that a call comes from."""

from __future__ import annotations

import os
import sys
from functools import lru_cache
from types import FrameType
from typing import Any, Mapping, NamedTuple
from weakref import WeakKeyDictionary

import torch

from . import threads

NOT_THE_PROGRAM = tuple(
    os.path.dirname(path) + os.sep for path in (torch.__file__, os.path.dirname(os.path.dirname(__file__)))
)
# So many ops of a forward pass are remembered for their gradients.
REMEMBERED = 1 << 16


class Place(NamedTuple):
    file: str = ""
    line: int = 0
    module: str = ""


_names: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
_forward: dict[int, Place] = {}


@lru_cache(maxsize=None)
def is_the_programs(file: str) -> bool:
    is_pythons = file.startswith(os.path.dirname(os.__file__)) and "-packages" not in file
    return not (is_pythons or file.startswith((*NOT_THE_PROGRAM, "<frozen", "<eval_with_key")))


def module_calls(frame: FrameType | None) -> list[FrameType]:
    """From the innermost. Hooks would tell the same, but they turn fused paths off."""
    found = []
    while frame is not None:
        if frame.f_code.co_name == "_call_impl":
            found.append(frame)
        frame = frame.f_back
    return found


def module_name(calls: list[FrameType]) -> str:
    try:
        inner = calls[0].f_locals["self"]
        if inner not in _names:
            outer = calls[-1].f_locals["self"]
            for path, own in outer.named_modules(prefix=type(outer).__name__):
                _names[own] = path if own is outer else f"{path} ({type(own).__name__})"
        return _names.setdefault(inner, type(inner).__name__)
    except (IndexError, KeyError, TypeError, AttributeError):
        return ""


def is_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def name_modules(models: Mapping[str, Any]) -> None:
    for prefix, model in models.items():
        _names.update({own: path for path, own in model.named_modules(prefix=prefix)})


def line(in_libraries: bool = True) -> tuple[str, int] | None:
    """The innermost outside torch and Python."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        file = frame.f_code.co_filename
        if is_the_programs(file) and (in_libraries or "-packages" not in file):
            return file, frame.f_lineno or 0
        frame = frame.f_back
    return None


def is_in_dropout() -> bool:
    """On some devices that is a draw and then a product, which alone says nothing of it."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_the_programs(frame.f_code.co_filename):
        if frame.f_code.co_name.endswith(("dropout", "dropout1d", "dropout2d", "dropout3d")):
            return True
        frame = frame.f_back
    return False


def here() -> Place:
    """In a backward pass, that of the op whose gradient it is."""
    place = Place(
        *(line() or threads.asking_line(sys._getframe()) or ("", 0)),
        module_name(module_calls(sys._getframe(1))),
    )
    if not hasattr(torch._C._autograd, "_get_sequence_nr"):
        return place
    if is_backward():
        node = torch._C._current_autograd_node()
        is_known = node is not None and not place.module and hasattr(node, "_sequence_nr")
        return _forward.get(node._sequence_nr(), place) if is_known else place
    if len(_forward) > REMEMBERED:
        _forward.clear()
    _forward.setdefault(torch._C._autograd._get_sequence_nr() - 1, place)
    return place
