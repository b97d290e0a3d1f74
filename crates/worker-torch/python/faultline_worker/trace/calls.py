"""Sees each call of one of torch's public functions, and finds the tensors in it."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Callable, Iterator

import torch
from torch.overrides import TorchFunctionMode, resolve_name

# Applications patch these by name. A mode would see only what such a patch calls, and not its result.
PATCHED = {
    "torch.nn.functional": "linear conv1d conv2d conv3d conv_transpose2d batch_norm group_norm layer_norm "
    "rms_norm scaled_dot_product_attention softmax silu gelu interpolate",
    "torch": "addmm baddbmm bmm lerp matmul softmax",
}

# Takes the op's full name, the op, and its arguments, and returns its result.
Handler = Callable[[str, Callable[..., Any], Any, Any], Any]


class Spy(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler
        self._inside = False

    def call(self, name: str | None, op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._inside or name is None:
            return op(*args, **kwargs)
        self._inside = True
        try:
            return self._handler(name, op, args, kwargs)
        finally:
            self._inside = False

    def __torch_function__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.call(None if self._inside else resolve_name(op), op, *args, **(kwargs or {}))


@contextmanager
def intercepted(handler: Handler) -> Iterator[None]:
    """The ops that an op or the handler calls in turn are left alone."""
    spy = Spy(handler)
    # The names are looked up once, which has to be before any op is replaced.
    resolve_name(torch.add)
    with ExitStack() as undo:
        for home, module in (("torch.nn.functional", torch.nn.functional), ("torch", torch)):
            for name in filter(partial(hasattr, module), PATCHED[home].split()):
                undo.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, partial(spy.call, f"{home}.{name}", getattr(module, name)))
        with spy:
            yield


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `change` applied to all that its lists, tuples and dictionaries hold."""
    if type(value) in (list, tuple):
        return type(value)(mapped(change, item) for item in value)
    if type(value) is dict:
        return {key: mapped(change, item) for key, item in value.items()}
    return change(value)


def tensors_in(value: Any) -> list[Any]:
    found: list[Any] = []
    mapped(lambda item: found.append(item) if isinstance(item, torch.Tensor) else None, value)
    return found
