"""The one tracer, of `diagnose` and `faultline.trace`. It hands each op to a spool."""

from __future__ import annotations

import re
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator

from .. import tensors
from ..trace.calls import tensors_in
from ..trace.reference import DRAWS, Unchecked
from . import threads, where
from .mode import Mode, is_being_captured
from .ops import Facts, facts_of
from .overflow import TO_PYTHON, Origin, Overflows
from .ranges import FINITE, NAN, NOT_FINITE, has_a_range, memory, range_of, state_of, state_of_numbers
from .spool import Kind, Spool
from .tape import NOT_PLAIN, Tape, is_plain, most_values, require_plain

STOPS = re.compile(
    r"out of memory|can't allocate|(CUDA|HIP|Native API|UR) error|CUBLAS|CUDNN|INTERNAL ASSERT", re.I
)
# Their first argument's old values play no part.
OVERWRITES = ("copy", "fill", "zero")
MOST_RANGES = 1 << 16
UNFOLLOWED = "there was no time to follow it"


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
        # Of what it writes, as far as it reads that too.
        self.old_state = NAN
        self.seconds = 0.0

    def kept(self) -> list[Any]:
        return [own for own in self.given if not any(own is other for other in self.written)]


class Tracer(Mode):
    def __init__(self, spool: Spool, follows_overflow: bool = True) -> None:
        super().__init__()
        self.spool, self.overflows = spool, Overflows(self._report, self.untraced)
        # Its `tape`, if it has one, takes down the forward pass of a custom function.
        self.thread = threading.local()
        self.follows_overflow = follows_overflow
        self._reported: set[Any] = set()
        # By their memory. They only steer the sampling, so a stale one does no harm.
        self._ranges: dict[int, Any] = {}

    def after_compiled_code(self, result: Any, has_breaks: bool) -> None:
        if has_breaks:
            self._skip("it may be the code between compiled regions, which counts as one call")

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Nothing that goes wrong in the tracing may reach the program."""
        try:
            yield
        except Exception as error:
            self._skip(str(error) if isinstance(error, Unchecked) else f"tracing it failed: {error!r:.120}")

    def _skip(self, why: str) -> None:
        with suppress(OSError):
            self.spool.skip(why)

    def untraced(self, work: Callable[..., Any], *args: Any) -> None:
        with self.away(), suppress(Exception):
            work(*args)

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if threads.mode is not self or not hasattr(op, "overloadpacket"):
            return op(*args, **kwargs)
        facts, tape = facts_of(op), getattr(self.thread, "tape", None)
        if tape is None and self.spool.rests(facts.name) and not facts.reaches_python:
            self.spool.unchecked[UNFOLLOWED] += facts.works
            return facts.run(args, kwargs)
        if is_being_captured():
            return op(*args, **kwargs)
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
        if facts.reaches_python:
            with suppress(Exception):
                self.overflows.reach([args[0]], TO_PYTHON)
        # Memory may run out there.
        return self._run(Call(facts, args, kwargs)) if facts.is_uninitialised else facts.op(*args, **kwargs)

    def _work(self, facts: Facts, args: Any, kwargs: Any) -> Any:
        start, call = time.monotonic(), Call(facts, args, kwargs)
        if not all(map(is_plain, call.given)) or str(kwargs.get("device")) == "meta":
            if not all(own.is_meta for own in call.given):
                self._skip(NOT_PLAIN)
            return self._run(call)
        with self.guard():
            self._before(call)
        result = self._run(call)
        with self.guard():
            self._after(call, result)
        self.spool.spend(time.monotonic() - start - call.seconds)
        return result

    def _run(self, call: Call) -> Any:
        about = (call.facts.name, call.phase, *call.place, call.name or "")
        self.spool.in_flight(*about)
        stop: tuple[object, ...] = ()
        start = time.monotonic()
        try:
            return call.facts.run(call.args, call.kwargs)
        except BaseException as error:
            stop = (*about, " ".join(str(error).split())) if STOPS.search(str(error)) else ()
            if call.name and not stop:
                self.spool.drop(call.name)
            raise
        finally:
            call.seconds = time.monotonic() - start
            self.spool.in_flight(*stop)

    def _before(self, call: Call) -> None:
        if self.follows_overflow:
            self.overflows.note_parameters(call.given)
            if call.facts.short.startswith("amp_foreach_non_finite_check"):
                self.overflows.excuse(call.given)
            overwrites = call.facts.short in OVERWRITES or "out" in call.kwargs
            call.origin = self.overflows.origin_of(call.kept() if overwrites else call.given)
            call.old_state = FINITE if overwrites else max(map(state_of, call.written), default=FINITE)
        if call.facts.draws(call.args, call.kwargs):
            raise Unchecked(DRAWS)
        if not call.facts.is_torchs:
            raise Unchecked("it is an extension's op")
        require_plain(call.given, most_values(call.facts))
        ranges = tuple(self._ranges.get(memory(own)) for own in call.given)
        if self.spool.admits(Kind(call.facts.name, tuple(map(kind_of, call.given)), ranges), call.place):
            self._begin(call)

    def _begin(self, call: Call) -> None:
        tape = Tape(copies=False, most=most_values(call.facts))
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
        if call.facts.may_be_view and memory(result) == memory(call.given[0]):
            return self.spool.drop(call.name) if call.name else None
        results = tensors.leaves(result, numbers=False)
        made = [*results[: call.facts.promised], *call.written]
        if len(self._ranges) > MOST_RANGES:
            self._ranges.clear()
        ranges = {id(own): own for own in made if is_plain(own) and has_a_range(own)}.values()
        found = [(own, range_of(own)) for own in ranges]
        self._ranges.update((memory(own), kind) for own, kind in found)
        spoilt = [own for own, kind in found if kind == NOT_FINITE]
        if self.follows_overflow and spoilt:
            self._follow(call, spoilt)
        elif call.origin and not call.written and made:
            self.overflows.vanish(call.facts.short, call.given, made[0])
        elif call.written:
            self.overflows.mend([own for own, _ in found])
        if call.name:
            try:
                require_plain(results, most_values(call.facts))
                listed = [*tensors.leaves(result), *call.written]
                self.spool.finish(call.name, {str(at): own for at, own in enumerate(listed)})
            except Exception:
                self.spool.drop(call.name)
                raise
        return None

    def _follow(self, call: Call, spoilt: list[Any]) -> None:
        origin, dtype = call.origin, tensors.NAMES[spoilt[0].dtype]
        state = max(map(state_of, spoilt))
        numbers = state_of_numbers([*call.args, *call.kwargs.values()])
        is_worse = state > max([call.old_state, numbers, *map(state_of, call.kept())])
        # After a wrong kernel, NaN may have come of a mask's infinity, or of an overflow that did no harm.
        if is_worse and not call.name and not call.written:
            with suppress(Unchecked):
                self._begin(call)
        if origin is None and is_worse and call.given:
            origin = Origin(call.facts.name, call.phase, dtype, call.place, call.name)
        elif origin is None and state == NAN and numbers != NAN:
            origin = Origin("", call.phase, dtype, where.Place(), None)
        if origin:
            self.overflows.spoil(spoilt, origin)

    def _report(self, origin: Origin, reached: str, is_fault: bool) -> None:
        if (origin.op, origin.place, is_fault) not in self._reported:
            self._reported.add((origin.op, origin.place, is_fault))
            facts = {**origin._asdict(), **origin.place._asdict(), "reached": reached, "is_fault": is_fault}
            self.spool.write("overflow", facts, f"{time.time_ns()}")
