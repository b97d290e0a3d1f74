"""A quick ruling on one of a sweep's many programs. Its work and its check share a process, so a failure
here is only a suspicion, which a case of its own has to confirm."""

from __future__ import annotations

import gc
import time
import warnings
from typing import Any

import torch

from ..runtime import Runtime
from .calls import SAME_KERNEL, CallJudge
from .chains import DerivativeJudge
from .evidence import Evidence
from .steps import CPU, DERIVES, SOURCES, TRACKS, Done, Step

# `screen.rs` in the crate `sweep` has the same.
RIGHT, DOUBTFUL, NOT_CHECKED, WRONG, NON_FINITE = range(5)


def work(steps: list[Step], device: Any) -> list[Done]:
    variables: dict[str, Any] = {}
    makers: dict[str, Done] = {}
    all_done = []
    for step in steps:
        done = Done(step, device, variables, [makers[name] for name in step.args])
        pairs = zip(done.before, done.after)
        if "out" in step.keywords and any(before.shape != after.value.shape for before, after in pairs):
            raise ValueError("its out= tensor had another shape")
        makers.update(dict.fromkeys(step.outs, done))
        all_done.append(done)
    return all_done


def evidence(runtime: Runtime, done: Done) -> list[Evidence]:
    done.is_hasty = done.changed == [
        changed and written for changed, written in zip(done.changed, done.is_written)
    ]
    return (DerivativeJudge if done.step.name in DERIVES else CallJudge)(runtime, done).judge(done.results)


def only_overflows(own: Evidence) -> bool:
    """Whether it is NaN or infinite just where no number of its dtype would be right."""
    actual, truth = own.tensor.value, own.named.get("truth")
    if own.why != "nonfinite" or truth is None or truth.shape != actual.shape:
        return False
    # A real infinity is an answer, and one that is made of a large number or has two parts is none.
    has_no_answer = ~truth.to(actual.dtype).isfinite() & (truth.isfinite() | truth.is_complex())
    return bool(has_no_answer.any() and (has_no_answer | actual.isfinite() | ~truth.isfinite()).all())


def ruling(found: list[Evidence]) -> int:
    failed = [own for own in found if own.ruling == "wrong" and own.doubt is None]
    wrong = ["doubtful" if only_overflows(own) else own.why for own in failed]
    if wrong:
        return NON_FINITE if wrong[0] == "nonfinite" else DOUBTFUL if set(wrong) == {"doubtful"} else WRONG
    has_values = any(own.tensor.value.numel() for own in found)
    return RIGHT if has_values and all(own.ruling == "right" for own in found) else NOT_CHECKED


def rule(runtime: Runtime, all_done: list[Done]) -> tuple[int, bool]:
    """With whether the ruling is on a derivative."""
    calls = [done for done in all_done if done.step.name not in (*SOURCES, *TRACKS, *DERIVES, "view")]
    each = [evidence(runtime, done) for done in calls]
    found = [own for one in each for own in one]
    if ruling(found) >= WRONG:
        return ruling(found), False
    if all_done[-1].step.name not in DERIVES:
        # A call that only prepares an argument says nothing of the last one.
        return ruling(each[-1] if ruling(found) == RIGHT else found), False
    if any(own.ruling != "right" and own.doubt != SAME_KERNEL for own in found):
        return NOT_CHECKED, True
    return ruling(evidence(runtime, all_done[-1])), True


def screen(runtime: Runtime, steps: list[Step]) -> None:
    """Answers with one tensor: the ruling, whether it is on a derivative, and the microseconds it took."""
    start, steps = time.perf_counter(), [step for step in steps if step.name != "read"]
    gc.enable()
    if runtime.device.host_memory:
        warnings.simplefilter("ignore")
    else:
        # A GPU may not check its arguments, and a call that is not valid proves nothing.
        work(steps, CPU)
    all_done = work(steps, runtime.device.device)
    try:
        found, is_derivative = rule(runtime, all_done)
    except Exception:
        found, is_derivative = NOT_CHECKED, False
    runtime.read(0, torch.tensor([found, is_derivative, int((time.perf_counter() - start) * 1e6)]))
