"""Lets compiled code compile, and takes down the graph that each compiled region was made from."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any, Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..tensors import leaves
from ..trace.reference import Unchecked
from . import where
from .ops import facts_of
from .tape import Tape, require_plain
from .tracer import Tracer, kind_of
from .values import has_a_range, range_of

MOST_NAMED = 4
# A graph that calls anything else would run the program's own code twice.
HOMES = ("torch", "_operator", "operator", "builtins", "math", "einops")


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """An op that the tape refuses, such as a random one, never runs."""

    def __init__(self, tape: Tape) -> None:
        super().__init__()
        self._tape = tape

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._tape.add(facts_of(op), args, kwargs or {})
        result = op(*args, **(kwargs or {}))
        self._tape.bind(result)
        return result


def own_copy(graph: Any) -> Any:
    """The compiler changes the graph that it is given."""
    for node in graph.graph.nodes:
        home = str(getattr(node.target, "__module__", None) or "torch").split(".")[0]
        if node.op in ("call_module", "get_attr") or (node.op == "call_function" and home not in HOMES):
            raise Unchecked("it is a compiled region that holds modules, or calls other code than torch's")
    return torch.fx.GraphModule(torch.nn.Module(), copy.deepcopy(graph.graph))


def take_down(graph: Any, args: Any) -> tuple[Tape, list[str]]:
    tape = Tape(copies=True)
    copies = [own.detach().clone() if isinstance(own, torch.Tensor) else own for own in args]
    with torch.no_grad(), Recorder(tape):
        results = leaves(graph.forward(*copies), numbers=False)
    return tape, [tape.name(own) for own in results]


def checked(tracer: Tracer, graph: Any, compiled: Callable[..., Any], compiler: str) -> Callable[..., Any]:
    def begin(args: Any) -> str | None:
        if isinstance(graph, Exception):
            raise graph
        given = leaves(args, numbers=False)
        require_plain(given)
        ranges = [range_of(own) for own in given if has_a_range(own) and type(own) is torch.Tensor]
        if not tracer.spool.admits((id(graph), *map(kind_of, given), *ranges)):
            return None
        tape, results = take_down(graph, args)
        ops = list(dict.fromkeys(step["op"] for step in tape.steps))
        title = ", ".join(ops[:MOST_NAMED]) + (" and more" if ops[MOST_NAMED:] else "")
        return tracer.spool.begin(tape, title, "compiled", where.here(), results=results, compiler=compiler)

    @functools.wraps(compiled)
    def region(*args: Any) -> Any:
        name = None
        with tracer.guard():
            name = begin(args)
        tracer.spool.in_flight("a compiled region", "compiled", *where.here(), name or "")
        try:
            result = compiled(*args)
        finally:
            tracer.spool.in_flight()
        if name:
            with tracer.guard():
                tracer.spool.finish(
                    name, {str(at): own for at, own in enumerate(leaves(result, numbers=False))}
                )
        return result

    return region


def follow(tracer: Tracer, dynamo: Any) -> None:
    context, output = dynamo.eval_frame.OptimizeContext, dynamo.output_graph.OutputGraph
    optimise, call_compiler = context.__call__, output.call_user_compiler

    def optimise_untraced(self: Any, function: Any) -> Any:
        """Under a dispatch mode, Dynamo runs eager code and does not say so."""
        optimised = optimise(self, function)
        if not inspect.isfunction(optimised):
            return optimised

        @functools.wraps(optimised)
        def untraced(*args: Any, **kwargs: Any) -> Any:
            with tracer.away():
                return optimised(*args, **kwargs)

        return untraced

    def compile_checked(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            kept = own_copy(graph)
        except Exception as why:
            kept = why
        compiled = call_compiler(self, graph, *args, **kwargs)
        if getattr(self, "export", False):
            return compiled
        name = getattr(self.compiler_fn, "compiler_name", None) or getattr(self.compiler_fn, "__name__", "")
        return checked(tracer, kept, compiled, str(name))

    context.__call__, output.call_user_compiler = optimise_untraced, compile_checked
