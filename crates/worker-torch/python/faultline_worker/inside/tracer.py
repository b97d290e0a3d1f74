"""Sees each of the dispatcher's ops: below autocast and autograd, so in the backward pass too."""

from __future__ import annotations

import atexit
import re
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

import torch
from torch.utils import _python_dispatch as dispatch

from .. import tensors
from ..trace.calls import tensors_in
from ..trace.reference import Unchecked
from . import where
from .ops import Facts, facts_of
from .spool import Spool
from .tape import Tape, is_plain, require_plain
from .values import NOT_FINITE, Origin, Values, has_a_range, has_infinite_number, range_of

STOPS = re.compile(
    r"out of memory|can't allocate|(CUDA|HIP|Native API|UR) error|CUBLAS|CUDNN|INTERNAL ASSERT", re.I
)
# Their first argument's old values play no part.
OVERWRITES = ("copy", "fill", "zero")


def kind_of(tensor: Any) -> Any:
    return tensor.dtype, tuple(size.bit_length() for size in tensor.shape), tensor.is_contiguous()


class Call:
    """One op, from before it runs to after."""

    def __init__(self, facts: Facts, args: Any, kwargs: Any) -> None:
        self.facts, self.args, self.kwargs = facts, args, kwargs
        self.given, self.written = tensors_in((args, kwargs)), facts.written(args, kwargs)
        self.phase, self.place = "backward" if where.is_backward() else "forward", where.here()
        self.name: str | None = None
        self.origin: Origin | None = None
        self.was_finite = False


class Tracer(dispatch.TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.spool, self.values = Spool(folder), Values(self._report, self.untraced)
        # Its `tape`, if it has one, takes down the forward pass of a custom function.
        self.thread = threading.local()
        self._reported: set[Any] = set()
        atexit.register(self._flush)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first op imports the compiler, which takes seconds."""
        return False

    def _flush(self) -> None:
        with suppress(OSError):
            self.spool.flush()

    def enter(self) -> None:
        """Not as a context manager, which would tell all of torch that a mode is on."""
        if not any(own is self for own in dispatch._get_current_dispatch_mode_stack()):
            dispatch._push_mode(self)

    def leave(self) -> bool:
        is_on_top = dispatch._get_current_dispatch_mode() is self
        if is_on_top:
            dispatch._pop_mode()
        return bool(is_on_top)

    @contextmanager
    def away(self) -> Iterator[None]:
        was_on = self.leave()
        try:
            yield
        finally:
            if was_on:
                dispatch._push_mode(self)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Nothing that goes wrong in the tracing may reach the program."""
        try:
            yield
        except Exception as error:
            with suppress(OSError):
                self.spool.skip(
                    str(error) if isinstance(error, Unchecked) else f"tracing it failed: {error!r:.120}"
                )

    def untraced(self, work: Callable[..., Any], *args: Any) -> None:
        with self.away(), suppress(Exception):
            work(*args)

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not hasattr(op, "overloadpacket") or is_being_captured():
            return op(*args, **kwargs)
        facts, tape = facts_of(op), getattr(self.thread, "tape", None)
        if tape is not None and tape.gap is None:
            try:
                tape.add(facts, args, kwargs)
            except Exception as why:
                tape.gap = str(why)
        result = self._work(facts, args, kwargs) if facts.works else self._pass(facts, args, kwargs)
        if tape is not None and tape.gap is None:
            try:
                tape.bind(result)
            except Unchecked as why:
                tape.gap = str(why)
        return result

    def _pass(self, facts: Facts, args: Any, kwargs: Any) -> Any:
        if facts.short in ("local_scalar_dense", "item"):
            with suppress(Exception):
                self.values.reach([args[0]], "a value that is sent to Python")
        if not facts.is_uninitialised:
            return facts.op(*args, **kwargs)
        result = self._run(Call(facts, args, kwargs))
        with suppress(Exception):
            self.values.forget([result])
        return result

    def _work(self, facts: Facts, args: Any, kwargs: Any) -> Any:
        call = Call(facts, args, kwargs)
        if not all(map(is_plain, call.given)):
            with self.guard():
                require_plain(call.given)
            return self._run(call)
        with self.guard():
            self._before(call)
        result = self._run(call)
        with self.guard():
            self._after(call, result)
        return result

    def _run(self, call: Call) -> Any:
        about = (call.facts.name, call.phase, *call.place, call.name or "")
        with suppress(OSError):
            self.spool.in_flight(*about)
        stop: tuple[object, ...] = ()
        try:
            return call.facts.op(*call.args, **call.kwargs)
        except Exception as error:
            stop = (*about, " ".join(str(error).split())) if STOPS.search(str(error)) else ()
            if call.name and not stop:
                self.spool.drop(call.name)
            raise
        finally:
            with suppress(OSError):
                self.spool.in_flight(*stop)

    def _before(self, call: Call) -> None:
        ranges = self.values.ranges(call.given)
        call.origin = self.values.origin_of(call.given)
        call.was_finite = not any(
            kind == NOT_FINITE
            for own, kind in zip(call.given, ranges)
            if any(own is other for other in call.written)
        )
        if call.facts.draws(call.args, call.kwargs):
            raise Unchecked("it draws random numbers")
        if not call.facts.is_torchs:
            raise Unchecked("it is an extension's op")
        require_plain(call.given)
        if self.spool.admits((call.facts.name, *map(kind_of, call.given), ranges)):
            self._begin(call)

    def _begin(self, call: Call) -> None:
        tape = Tape(copies=False)
        tape.add(call.facts, call.args, call.kwargs)
        written = [tape.name(own) for own in call.written]
        returns = call.facts.op._schema.returns
        tape.steps[0]["is_list"] = len(returns) > 1 or any("List" in str(own.type) for own in returns)
        is_new = any(own.alias_info is None or not own.alias_info.is_write for own in returns)
        results = ["result"] if is_new else written
        call.name = self.spool.begin(
            tape, call.facts.name, call.phase, call.place, written=written, results=results
        )

    def _after(self, call: Call, result: Any) -> None:
        made = [*tensors.leaves(result, numbers=False), *call.written]
        is_same = (
            call.facts.may_be_view
            and result.untyped_storage()._cdata == call.given[0].untyped_storage()._cdata
        )
        spoilt = self.values.note(made, call.written) if all(map(is_plain, made)) and not is_same else []
        is_origin = bool(spoilt) and call.origin is None and self._had_finite_arguments(call)
        if is_origin and not call.name and not call.written:
            with suppress(Unchecked):
                self._begin(call)
        if is_origin:
            dtype = tensors.NAMES[spoilt[0].dtype]
            call.origin = Origin(call.facts.name, call.phase, dtype, call.place, call.name)
        if spoilt and call.origin:
            self.values.spoil(spoilt, call.written, call.origin)
        if call.name and is_same:
            self.spool.drop(call.name)
        elif call.name:
            self._finish(call.name, [*tensors.leaves(result), *call.written], len(call.written))

    def _finish(self, name: str, made: list[Any], written: int) -> None:
        try:
            require_plain(made[: len(made) - written])
            self.spool.finish(name, {str(at): own for at, own in enumerate(made)})
        except Exception:
            self.spool.drop(name)
            raise

    @staticmethod
    def _had_finite_arguments(call: Call) -> bool:
        if has_infinite_number([*call.args, *call.kwargs.values()]) or not call.given:
            return False
        # An extension's results, and the further ones of a fused kernel, may hold anything.
        if not call.facts.is_torchs or re.search("attention|rnn", call.facts.short):
            return False
        kept = [
            own for own in call.given if has_a_range(own) and not any(own is other for other in call.written)
        ]
        was_finite = call.was_finite or call.facts.short in OVERWRITES
        return was_finite and all(range_of(own) != NOT_FINITE for own in kept)

    def _report(self, origin: Origin, reached: str) -> None:
        if (origin.op, origin.place) not in self._reported:
            self._reported.add((origin.op, origin.place))
            facts = {**origin._asdict(), **origin.place._asdict(), "reached": reached}
            self.spool.write("overflow", facts, f"{time.time_ns()}")


def is_being_captured() -> bool:
    """An op of ours would then end up in the program's graph."""
    if torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state():
        return True
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
