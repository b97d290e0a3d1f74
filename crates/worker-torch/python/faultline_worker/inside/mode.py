"""Sees each of the dispatcher's ops: below autocast and autograd, so in the backward pass too."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Iterator

import torch
from torch.utils import _python_dispatch as dispatch


class Mode(dispatch.TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first op imports the compiler, which takes seconds."""
        return False

    def enter(self) -> None:
        """Not as a context manager, which would tell all of torch that a mode is on."""
        if not any(own is self for own in dispatch._get_current_dispatch_mode_stack()):
            dispatch._push_mode(self)

    def is_on(self) -> bool:
        return dispatch._get_current_dispatch_mode() is self

    def leave(self) -> bool:
        was_on = self.is_on()
        if was_on:
            dispatch._pop_mode()
        return was_on

    @contextmanager
    def away(self) -> Iterator[None]:
        was_on = self.leave()
        try:
            yield
        finally:
            if was_on:
                dispatch._push_mode(self)

    def after_compiled_code(self, result: Any, has_breaks: bool) -> None:
        """It has seen none of that code's ops."""


def is_being_captured() -> bool:
    """An op of ours would then end up in the program's graph."""
    if torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state():
        return True
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
