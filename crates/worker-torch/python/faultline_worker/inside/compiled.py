"""Lets compiled code compile, and takes down the graph that each compiled region was made from."""

from __future__ import annotations

import copy
import functools
import inspect
import time
from contextlib import suppress
from typing import Any, Callable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..check.replay import op_of
from ..tensors import NAMES, leaves
from ..trace.reference import Unchecked
from . import threads, where
from .imports import after_import
from .ops import facts_of
from .overflow import Origin
from .ranges import are_finite, has_a_range, range_of, state_of_numbers
from .spool import Kind
from .tape import Tape, is_plain, require_plain
from .tracer import Tracer, kind_of

MOST_NAMED = 4
REGION = "a compiled region"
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
        module = str(getattr(node.target, "__module__", None) or "torch")
        home = module.split(".")[0]
        if "functorch" in module or "autograd" in module:
            raise Unchecked("it is a compiled region that takes derivatives, or uses torch.func")
        if node.op in ("call_module", "get_attr") or (node.op == "call_function" and home not in HOMES):
            raise Unchecked("it is a compiled region that holds modules, or calls other code than torch's")
    return torch.fx.GraphModule(torch.nn.Module(), copy.deepcopy(graph.graph))


def take_down(graph: Any, args: Any) -> tuple[Tape, list[str]]:
    tape = Tape(copies=True)
    copies = [own.detach().clone() if isinstance(own, torch.Tensor) else own for own in args]
    with torch.no_grad(), Recorder(tape):
        results = leaves(graph.forward(*copies), numbers=False)
    return tape, [tape.name(own) for own in results]


def begin(tracer: Tracer, graph: Any, args: Any, compiler: str, place: where.Place) -> str | None:
    if isinstance(graph, Exception):
        raise graph.with_traceback(None)
    given = leaves(args, numbers=False)
    require_plain(given)
    ranges = [range_of(own) for own in given if has_a_range(own) and type(own) is torch.Tensor]
    if not tracer.spool.admits(Kind(id(graph), tuple(map(kind_of, given)), tuple(ranges)), place):
        return None
    tape, results = take_down(graph, args)
    ops = list(dict.fromkeys(step["op"] for step in tape.steps if facts_of(op_of(step)).works))
    title = ", ".join(ops[:MOST_NAMED]) + (" and more" if ops[MOST_NAMED:] else "")
    return tracer.spool.begin(tape, title or REGION, "compiled", place, results=results, compiler=compiler)


def checked(
    graph: Any, compiled: Callable[..., Any], compiler: str, has_infinity: bool
) -> Callable[..., Any]:
    @functools.wraps(compiled)
    def region(*args: Any) -> Any:
        tracer, name, origin, start = threads.mode, None, None, time.monotonic()
        if not isinstance(tracer, Tracer):
            return compiled(*args)
        given, place = [own for own in leaves(args, numbers=False) if is_plain(own)], where.here()
        with suppress(Exception):
            origin = tracer.overflows.origin_of(given)
        with tracer.guard():
            name = begin(tracer, graph, args, compiler, place)
        tracer.spool.in_flight(REGION, "compiled", *place, name or "")
        tracer.spool.spend(time.monotonic() - start)
        try:
            result = compiled(*args)
        finally:
            tracer.spool.in_flight()
        made = leaves(result, numbers=False)
        with suppress(Exception):
            spoilt = [own for own in made if is_plain(own) and not are_finite([own])]
            if spoilt and not origin and not has_infinity and are_finite(given):
                origin = Origin(REGION, "compiled", NAMES[spoilt[0].dtype], place, name)
            if spoilt and origin and tracer.follows_overflow:
                tracer.overflows.spoil(spoilt, origin)
        if name:
            with tracer.guard():
                tracer.spool.finish(name, {str(at): own for at, own in enumerate(made)})
        return result

    # Some releases of Dynamo would follow it to the compiled code, and call that instead.
    vars(region).pop("_torchdynamo_orig_callable", None)
    return region


def patch(dynamo: Any) -> None:
    context, output = dynamo.eval_frame.OptimizeContext, dynamo.output_graph.OutputGraph
    optimise, call_compiler = context.__call__, output.call_user_compiler

    def optimise_untraced(self: Any, function: Any) -> Any:
        """Under a dispatch mode, Dynamo runs eager code and does not say so."""
        optimised = optimise(self, function)
        if not inspect.isfunction(optimised):
            return optimised

        @functools.wraps(optimised)
        def untraced(*args: Any, **kwargs: Any) -> Any:
            mode = threads.mode
            if mode is None or not mode.is_on():
                return optimised(*args, **kwargs)
            with mode.away():
                result = optimised(*args, **kwargs)
                counters = dynamo.utils.counters
                mode.after_compiled_code(result, any(map(counters.get, ("graph_break", "unimplemented"))))
                return result

        return untraced

    def compile_checked(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            kept = own_copy(graph)
        except Exception as why:
            kept = why
        has_infinity = any(state_of_numbers([*own.args, *own.kwargs.values()]) for own in graph.graph.nodes)
        compiled = call_compiler(self, graph, *args, **kwargs)
        if getattr(self, "export", False):
            return compiled
        name = getattr(self.compiler_fn, "compiler_name", None) or getattr(self.compiler_fn, "__name__", "")
        return checked(kept, compiled, str(name), has_infinity)

    context.__call__, output.call_user_compiler = optimise_untraced, compile_checked


@functools.lru_cache(maxsize=None)
def follow() -> None:
    """Before the program compiles anything."""
    after_import("torch._dynamo", patch)
