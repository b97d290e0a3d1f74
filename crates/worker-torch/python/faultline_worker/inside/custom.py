"""Takes down a custom autograd function's forward pass, so that its backward can be held to it."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction, Function

from ..tensors import leaves
from ..trace.reference import Unchecked
from . import where
from .spool import Kind
from .tape import Tape, require_plain
from .tracer import Tracer, kind_of


def title(function: Any) -> str:
    return f"{function.__name__}.backward"


def method(function: Any) -> Any:
    return lambda *args: function(*args)


def follow(tracer: Tracer) -> None:
    unbound = Function.__dict__["apply"]

    def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
        return unbound.__get__(None, function)(*args, **kwargs)

    def start(function: Any, args: Any) -> Tape | None:
        given = [own for own in args if isinstance(own, torch.Tensor)]
        is_followed = getattr(tracer.thread, "tape", None) is not None
        if is_followed or not (torch.is_grad_enabled() and any(own.requires_grad for own in given)):
            return None
        with tracer.away(), tracer.guard():
            require_plain(given)
            if tracer.spool.admits(Kind(title(function), tuple(map(kind_of, given)), ()), where.Place()):
                tape = Tape(copies=True)
                tape.arguments = [tape.name(own) if isinstance(own, torch.Tensor) else None for own in args]
                return tape
        return None

    @functools.wraps(apply)
    def forward(function: Any, *args: Any, **kwargs: Any) -> Any:
        tape = None if kwargs or function.__module__.startswith("torch.") else start(function, args)
        if tape is None:
            return apply(function, *args, **kwargs)
        tracer.thread.tape = tape
        try:
            result = apply(function, *args, **kwargs)
        finally:
            tracer.thread.tape = None
        with tracer.away(), tracer.guard():
            keep(tape, result)
        return result

    def keep(tape: Tape, result: Any) -> None:
        outputs = result if isinstance(result, tuple) else (result,)
        if tape.gap or not all(tape.has(own) for own in leaves(outputs, numbers=False)):
            raise Unchecked(
                f"it is a custom backward whose forward cannot be repeated: {tape.gap or 'it leaves torch'}"
            )
        names = [tape.name(own) if isinstance(own, torch.Tensor) else None for own in outputs]
        node = next(own.grad_fn for own in leaves(outputs, numbers=False) if own.grad_fn is not None)
        node.faultline_forward = (tape, names, where.here().module)

    def backward(apply_backward: Any, node: Any, *cotangents: Any) -> Any:
        if node._forward_cls.__name__ == "CompiledFunction":
            with tracer.away():
                with tracer.guard():
                    raise Unchecked("it is a compiled backward pass")
                return apply_backward(node, *cotangents)
        kept = node.__dict__.pop("faultline_forward", None)
        name = None
        if kept and not getattr(node._forward_cls, "boxed_grads_call", False):
            with tracer.away(), tracer.guard():
                name = begin(node, cotangents, *kept)
        result = apply_backward(node, *cotangents)
        if name:
            with tracer.away(), tracer.guard():
                pairs = zip(
                    kept[0].arguments,
                    node.needs_input_grad,
                    result if isinstance(result, tuple) else [result],
                )
                tracer.spool.finish(
                    name,
                    {
                        own: torch.empty(0) if found is None else found
                        for own, is_wanted, found in pairs
                        if is_wanted
                    },
                )
        return result

    def begin(node: Any, cotangents: Any, tape: Tape, outputs: list[str | None], module: str) -> str:
        if len(set(filter(None, tape.arguments))) < len(list(filter(None, tape.arguments))):
            raise Unchecked("it is a custom backward that takes one tensor twice")
        pairs = [
            (own, tape.name(given)) for own, given in zip(outputs, cotangents) if own and given is not None
        ]
        code = inspect.unwrap(node._forward_cls.backward).__code__
        place = where.Place(code.co_filename, code.co_firstlineno, module)
        return tracer.spool.begin(
            tape, title(node._forward_cls), "backward", place, is_custom=True, cotangents=pairs
        )

    Function.apply = classmethod(forward)
    for name in filter(BackwardCFunction.__dict__.__contains__, ("apply", "apply_boxed")):
        setattr(
            BackwardCFunction, name, method(functools.partial(backward, getattr(BackwardCFunction, name)))
        )
