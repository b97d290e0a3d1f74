"""Judges the calls that a tracer leaves in a folder."""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from ..runtime import Runtime
from ..tensors import leaves, load_shaped
from ..trace.reference import Unchecked
from . import kinds, promises, public, replay, slices
from .calls import COARSE, CallJudge, coarsest
from .evidence import Evidence, Weigher
from .modes import is_inexact
from .reference import Reference
from .steps import CPU, Done, Step, Tensor, same

# One job checks for so long, and then another follows.
SECONDS = 60
# A function made with one of these has no useful slope, so its backward is a stand-in.
STEPS = re.compile(r"round|floor|ceil|trunc|sgn|sign|arg(max|min)|bucketize|fake_quantize.*")
# Values may come through these from code that is not torch's.
LEAVES_TORCH = re.compile(r"local_scalar_dense|item|(new_)?empty.*")


class Surrogate(Exception):
    """A custom backward that is, on purpose, not the slope of its forward."""


def step_of(call: dict[str, Any], name: str) -> Step:
    names = [own["name"] for own in call["inputs"]]
    return Step(0, name, None, lambda _, *given: replay.run(call, dict(zip(names, given))), names, ["result"])


def public_function(call: dict[str, Any]) -> Any:
    step = call["steps"][0] if "written" in call else None
    return public.function_of(replay.op_of(step)) if step and replay.is_aten(step) else None


class Recorded(Done):
    """One op, which has run elsewhere."""

    is_hasty = True

    def __init__(self, call: dict[str, Any], given: dict[str, Any], made: list[Any], part: str) -> None:
        self.step, self.parents = step_of(call, replay.full_name(call["steps"][0])), []
        self.function = self.step.function
        self.on_cpu, self.precision = call["device"] == "cpu", COARSE if call["is_coarse"] else None
        step, floats = call["steps"][0], [own for own in (*made[:1], *given.values()) if is_inexact(own)]
        if floats[1:] and floats[0] is made[0] and "dtype" not in json.dumps(step) and not call["written"]:
            self.seems_narrowed = all(floats[0].element_size() < own.element_size() for own in floats[1:])
        count = len(made) - len(call["written"])
        results, written = made[:count], dict(zip(call["written"], made[count:]))
        function = public_function(call)
        results = results[
            : 3 if function in (public.attention_backward, public.lstm_layer) else 1 if function else None
        ]
        labels = ["result"] if len(results) == 1 else [f"result {at}" for at in range(len(results))]
        self.results = [Tensor("result", at, labels[at] + part, own, part) for at, own in enumerate(results)]
        self.before = [given[name] for name in self.step.args]
        self.after = [
            Tensor(name, 0, "the argument that it writes", written.get(name, given[name]), part)
            for name in self.step.args
        ]
        self.is_written = self.changed = [name in written for name in self.step.args]
        self.is_returned = [
            name not in written or any(same(written[name], own) for own in results) for name in self.step.args
        ]
        self.writes, self.is_unrepeatable, self.doubt = bool(written), False, None

    def work(self, tensors: list[Any]) -> list[Any]:
        kept = [own if is_written else own.new_empty(0) for own, is_written in zip(tensors, self.is_written)]
        return [*leaves(self.function(CPU, *tensors)), *kept]


def of_an_op(
    runtime: Runtime, call: dict[str, Any], given: dict[str, Any], made: list[Any]
) -> list[Evidence]:
    """That of its first wrong slice, or else of the first that is not right, or else of the last."""
    kept: list[Evidence] = []
    for part, inputs, results in slices.of(call, given, made):
        done = Recorded(call, inputs, results, part)
        found = CallJudge(runtime, done).judge(done.results)
        if any(own.ruling == "wrong" and own.doubt is None for own in found):
            return found
        kept = found if all(own.ruling == "right" for own in kept) else kept
    return kept


def of_a_region(
    runtime: Runtime, call: dict[str, Any], given: dict[str, Any], made: list[Any]
) -> list[Evidence]:
    step, narrow = step_of(call, "a compiled region"), [*given.values(), *made]

    def work(tensors: list[Any]) -> list[Any]:
        variables = dict(zip(given, tensors))
        replay.run(call, variables)
        return [variables[name] for name in call["results"]]

    casts = re.findall(r'"dtype": "(b?f16)"', json.dumps(call["steps"]))
    reference = Reference(
        work,
        list(given.values()),
        COARSE if call["is_coarse"] or "bf16" in casts else torch.float16 if casts else coarsest(narrow),
    )
    reference.ask_second_opinion(False)
    doubt = promises.why_others_may_be_right(reference.calls)
    if any(
        own.fullmatch(name) for name in replay.names_of(call) for own in (promises.AMBIGUOUS, promises.SORTS)
    ):
        doubt = "it goes through a result that is not unique"
    weigher = Weigher(runtime, reference, is_hasty=True)
    found = [
        weigher.weigh(step, Tensor("result", at, f"result {at}" if at else "result", own), at)
        for at, own in enumerate(made)
    ]
    return [
        replace(own, doubt=own.doubt or doubt, reference=f"its graph, run by {own.reference}")
        for own in found
    ]


def clips_both_ends(call: dict[str, Any]) -> bool:
    return any(
        name == "hardtanh" or (name == "clamp" and len(step["args"]) == 3 and "none" not in step["args"])
        for step, name in zip(call["steps"], replay.names_of(call))
    )


def of_a_custom_backward(
    runtime: Runtime, call: dict[str, Any], given: dict[str, Any], found: dict[str, Any]
) -> list[Evidence]:
    names = replay.names_of(call)
    constants = [
        step["args"][0]["tensor"] for step, name in zip(call["steps"], names) if name.startswith("lift_fresh")
    ]
    if any(map(LEAVES_TORCH.fullmatch, names)) or any(
        own not in given or given[own].numel() > 1 for own in constants
    ):
        raise Unchecked("it is a custom backward whose forward leaves torch")

    def work(tensors: list[Any]) -> list[Any]:
        with torch.enable_grad():
            starts = {name: own.requires_grad_() for name, own in zip(given, tensors) if name in found}
            variables = {name: own.clone() for name, own in zip(given, tensors)}
            replay.run(call, variables)
            pairs = [
                (variables[own], variables[other].detach())
                for own, other in call["cotangents"]
                if variables[own].requires_grad
            ]
            slopes = (
                torch.autograd.grad(
                    [own for own, _ in pairs],
                    [starts[name] for name in found],
                    [own for _, own in pairs],
                    allow_unused=True,
                )
                if pairs
                else [None] * len(found)
            )
        return [torch.zeros_like(starts[name]) if own is None else own for name, own in zip(found, slopes)]

    reference, step, evidence = (
        Reference(work, list(given.values()), COARSE),
        step_of(call, call["title"]),
        [],
    )
    weigher, is_withheld = Weigher(runtime, reference, is_hasty=True), False
    for at, (name, own) in enumerate(found.items()):
        if own.is_complex():
            raise Unchecked("it is a complex custom backward")
        if not own.numel():
            # It gave `None`, which is how a backward says that it means to give nothing.
            is_withheld |= bool(reference.truths[at].any())
            continue
        # At a kink any slope will do, and autograd's own overflow is a reason to write a backward.
        reference.doubts[at] |= ~reference.truths[at].isfinite() | (given[name] == 0)
        with suppress(RuntimeError):
            own = own.sum_to_size(given[name].shape)
        evidence.append(
            weigher.weigh(step, Tensor(name, at, f"gradient {at}" if at else "gradient", own.to(COARSE)), at)
        )
    wrong = [
        (own.tensor.value, reference.truths[own.tensor.leaf]) for own in evidence if own.ruling == "wrong"
    ]
    is_flat = any(not truth.any() for _, truth in wrong)
    cotangents = [given[name].to(COARSE) for _, name in call["cotangents"]]
    is_straight_through = clips_both_ends(call) and all(
        any(torch.equal(own, other) for other in cotangents) for own, _ in wrong
    )
    is_identity = not any(kinds.computes(replay.op_of(own)) for own in call["steps"])
    is_meant = is_flat or is_identity or is_straight_through or any(map(STEPS.fullmatch, names))
    if is_meant if wrong else is_withheld:
        raise Surrogate
    return [replace(own, reference="the derivative of its forward") for own in evidence]


def judge(runtime: Runtime, path: str, call: dict[str, Any]) -> list[Evidence]:
    given, made = load_shaped(f"{path}.inputs"), load_shaped(f"{path}.results")
    if "cotangents" in call:
        return of_a_custom_backward(runtime, call, given, made)
    if call["phase"] == "compiled":
        return of_a_region(runtime, call, given, leaves(list(made.values())))
    return of_an_op(runtime, call, given, list(made.values()))


def rule(runtime: Runtime, path: str, call: dict[str, Any]) -> tuple[str, Evidence | None]:
    """`right`, `wrong`, `surrogate`, or why it was not checked."""
    try:
        found = judge(runtime, path, call)
    except Surrogate:
        return "surrogate", None
    except Unchecked as why:
        return str(why).split(" (")[0], None
    for own in (own for own in found if own.ruling == "wrong" and own.doubt is None):
        return "wrong", own
    for own in (own for own in found if own.ruling != "right"):
        return (own.doubt or own.why).split(" (")[0], None
    return "right" if found else "it has no result", None


def through_its_public_function(call: dict[str, Any]) -> dict[str, Any]:
    """Attention as a case can call it on any device."""
    if public_function(call) is not public.attention:
        return call
    step = call["steps"][0]
    named = {
        **dict(zip((own.name for own in replay.op_of(step)._schema.arguments), step["args"])),
        **step["kwargs"],
    }
    named["attn_mask"] = named.get("attn_mask", named.get("attn_bias", "none"))
    kwargs = {key: named[key] for key in ("attn_mask", "is_causal", "scale", "enable_gqa") if key in named}
    public_step = {
        "op": "torch.nn.functional.scaled_dot_product_attention",
        "args": step["args"][:3],
        "kwargs": kwargs,
        "out": [],
    }
    return {**call, "steps": [public_step]}


def serve(runtime: Runtime, folder: str, known: list[str]) -> None:
    """Until the program has ended and all is checked, or an op is wrong that is not `known` to be."""
    torch.set_num_threads(max(1, torch.get_num_threads() // 2))
    end = time.monotonic() + SECONDS
    with open(os.path.join(folder, "rulings"), "a", encoding="utf-8", buffering=1) as log:
        while time.monotonic() < end:
            runtime.beat()
            files = os.listdir(folder)
            names = sorted(name[: -len(".results")] for name in files if name.endswith(".results"))
            if not names and "ended" in files:
                return
            time.sleep(0 if names else 0.01)
            for name in names:
                # Left without its ruling, it names the call at which this process died.
                log.write(f"{name}\t")
                log.flush()
                path = os.path.join(folder, name)
                with open(f"{path}.call", encoding="utf-8") as file:
                    call = json.load(file)
                ruling, evidence = rule(runtime, path, call)
                is_new = ruling in ("wrong", "surrogate") and call["title"] not in known
                log.write(f"{ruling}\n")
                for kind in ("results",) if is_new else ("results", "inputs", "call"):
                    os.remove(f"{path}.{kind}")
                if is_new:
                    with open(f"{path}.call", "w", encoding="utf-8") as file:
                        json.dump(through_its_public_function(call), file)
                    return evidence.send(runtime, is_result=True) if evidence else None
