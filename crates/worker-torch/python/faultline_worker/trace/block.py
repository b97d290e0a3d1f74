"""`faultline.trace`: the tracer on for one block of a script, with each call judged as soon as it has run."""

from __future__ import annotations

import inspect
import json
import os
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Iterator, Mapping

import torch

from ..check import kinds, recorded, replay
from ..check.evidence import Evidence
from ..inside import compiled, threads, where
from ..inside.spool import Kind, Spool
from ..inside.tape import MOST_IN_SLICES, Tape
from ..inside.tracer import Tracer, kind_of
from ..runtime import Runtime
from ..tensors import load_shaped
from . import saved
from .calls import PATCHED, tensors_in
from .reference import DRAWS

# Of one kind of call in one module, so many are checked, and after those the 8th, the 16th and so on.
TIMES, TIMES_IF_SMALL, SMALL = 2, 64, 1 << 12
MOST_SUSPECTS = 3
REPEATS = "it repeats a call that was checked"


class Judging(Spool):
    """What it checks does not depend on time, so that a case has the same verdict on every run."""

    def __init__(self, folder: str, runtime: Runtime, judge: ThreadPoolExecutor) -> None:
        super().__init__(folder)
        self._runtime, self._judge = runtime, judge
        self._seen: Counter[Any] = Counter()
        self._suspects = self.checked = 0
        self._process = os.getpid()

    def in_flight(self, *fields: object) -> None:
        pass

    def flush(self) -> None:
        pass

    def admits(self, kind: Kind, place: where.Place) -> bool:
        if not kind.tensors:
            return False
        if where.is_in_dropout():
            self.skip(DRAWS)
            return False
        key = (place.module, kind.op, kind.tensors, kind.ranges[:1])
        self._seen[key] += 1
        count = self._seen[key]
        is_small = kind.values() <= SMALL
        is_due = count <= (TIMES_IF_SMALL if is_small else TIMES) or (count > 4 and count & (count - 1) == 0)
        if self._suspects >= MOST_SUSPECTS or os.getpid() != self._process:
            return False
        if not is_due:
            self.skip(REPEATS)
        return is_due

    def _hand_over(self, name: str, draft: str, path: str) -> None:
        os.replace(draft, path)
        # On a thread of its own, where autograd is on, and no mode or autocast of the script's.
        self._judge.submit(self._rule, self._path(name)).result()
        for kind in ("results", "inputs", "call"):
            os.remove(self._path(f"{name}.{kind}"))

    def _rule(self, path: str) -> None:
        with open(f"{path}.call", encoding="utf-8") as file:
            call = json.load(file)
        ruling, evidence = recorded.rule(self._runtime, path, call)
        if ruling not in ("right", "wrong"):
            return self.skip(ruling)
        self.checked += 1
        return self._accuse(path, recorded.through_its_public_function(call), evidence) if evidence else None

    def _accuse(self, path: str, call: dict[str, Any], wrong: Evidence) -> None:
        self._suspects += 1
        is_op = "written" in call
        short = kinds.short_name(replay.full_name(call["steps"][0])) if is_op else "compiled code"
        short = short.replace("native_", "")
        title = f"{call['module']}: {short}" if call["module"] else short
        self._runtime.compare(title, wrong.named)
        if is_op:
            stem = self._runtime.scratch(f"{short.replace('_', '-')}-{self._suspects}")
            files = saved.save(stem, title, call, load_shaped(f"{path}.inputs"), wrong)
            for label, file in zip(("case", "inputs"), files):
                self._runtime.attach(label, file, about=title)


def is_torchs(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return inspect.isbuiltin(function) or (code is not None and not where.is_the_programs(code.co_filename))


def as_one_call(tracer: Tracer, name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Each op of a script's own stand-in for a function may be right, and their result wrong."""
    short, call = kinds.short_name(name), None
    writes = "out" in kwargs or kwargs.get("inplace") or short == "batch_norm"
    if tracer.is_on() and not writes:
        with tracer.away(), tracer.guard():
            place, tape = where.here(), Tape(copies=False, most=MOST_IN_SLICES)
            if tracer.spool.admits(Kind(name, tuple(map(kind_of, tensors_in((args, kwargs)))), ()), place):
                tape.write(name, short, args, kwargs)
                call = tracer.spool.begin(tape, name, "forward", place, written=[])
    result = function(*args, **kwargs)
    if call:
        with tracer.away(), tracer.guard():
            tracer.spool.finish(call, {"0": result})
    return result


@contextmanager
def traced(runtime: Runtime, models: Mapping[str, Any]) -> Iterator[None]:
    if threads.mode is not None:
        where.name_modules(models)
        yield
        return
    with ExitStack() as undo:
        judge = undo.enter_context(ThreadPoolExecutor(1))
        # It has to start before there is a tracer that would follow it.
        judge.submit(torch.set_num_threads, torch.get_num_threads()).result()
        spool = Judging(
            undo.enter_context(tempfile.TemporaryDirectory(dir=runtime.scratch(""))), runtime, judge
        )
        tracer = Tracer(spool, follows_overflow=False)
        for home, module in (("torch.nn.functional", torch.nn.functional), ("torch", torch)):
            for name in PATCHED[home].split():
                function = getattr(module, name, None)
                if function and not is_torchs(function):
                    undo.callback(setattr, module, name, function)
                    setattr(module, name, partial(as_one_call, tracer, f"{home}.{name}", function))
        where.name_modules(models)
        compiled.follow()
        threads.follow(waits=False)
        threads.mode = tracer
        threads.enter()
        try:
            yield
        finally:
            threads.leave()
            threads.mode = None
            runtime.traced(spool.checked, spool.unchecked)
    beyond_it = sum(count for why, count in spool.unchecked.items() if why not in (DRAWS, REPEATS))
    if not spool.checked or spool.checked < beyond_it:
        reasons = ", ".join(f"{count} because {why}" for why, count in spool.unchecked.items())
        checked = f"only {spool.checked} of its ops" if spool.checked else "no op"
        runtime.unjudged(f"a trace checked {checked}{f', and passed over {reasons}' if reasons else ''}")
