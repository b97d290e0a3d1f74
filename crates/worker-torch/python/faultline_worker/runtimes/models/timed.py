"""A model as a script case: timed, and then judged by its outputs."""

from __future__ import annotations

import os
from typing import Any

import numpy

from ... import script
from ...failure import Failure, classify
from .. import arrays
from .model import Model, Values, is_float
from .reference import NoReference, Reference, converted, for_the_judge


def references(model: Model, run: Any) -> Values:
    """Each output's truth and honest value in f64; whether a result can jump, and whether all are sure."""
    reference, values = Reference(model, run.beat), {**model.constants, **model.inputs}
    nodes, outputs = list(model.proto.graph.node), [own.name for own in model.proto.graph.output]
    for node in nodes:
        values.update(reference.honest(node, values))
    truths = reference.truths(nodes, values, outputs)
    found = {"jumps": numpy.array(any(reference.jumps(node, values) for node in nodes))}
    found["sure"] = numpy.array(all(reference.is_sure(node, values) for node in nodes))
    for at, name in enumerate(outputs):
        found[f"truth{at}"], found[f"honest{at}"] = truths[name], converted(values[name], numpy.float64)
    return found


def main(path: str, seconds: float, kept: str) -> None:
    """The references are saved in the folder `kept`, for the rounds and backends that follow."""
    run: Any = script.current().runtime()
    seed = script.current().job["seed"]
    model = Model(path, seed)
    graph, dtype = run.load(model.proto, model.dtype()), model.dtype()
    tensors = [run.device.upload(own.copy()) for own in model.inputs.values()]
    run.inspect("model", run.device.upload(numpy.zeros(1, arrays.DTYPES[dtype])))
    try:
        for _ in run.clock.bench("model", seconds):
            results = graph(*tensors)
    except Exception as error:
        raise classify(error, run.device.out_of_memory, in_op=True) from error
    run.measured()
    file = os.path.join(kept, f"{seed}.npz")
    try:
        if not os.path.exists(file):
            numpy.savez(file, **references(model, run))
    except NoReference as why:
        raise Failure("unfinished", f"it ran, and has no reference: {why}") from None
    known = numpy.load(file)
    for at, output in enumerate(model.proto.graph.output):
        named = for_the_judge(run.device.download(results[at]), known[f"truth{at}"], known[f"honest{at}"])
        named["whole_model"] = numpy.empty(0, numpy.float32)
        if not known["sure"] and run.rule(named).startswith("wrong"):
            doubt = (
                "it differs from a reference that may itself be wrong; `faultline diagnose` names the node"
            )
            raise Failure("unfinished", f"`{output.name[:200]}` was not checked: {doubt}")
        if is_float(named["truth"]) or not known["jumps"]:
            run.compare(output.name, named)
        elif not any(is_float(known[f"truth{own}"]) for own in range(len(results))):
            run.unjudged(f"`{output.name[:200]}` was not checked: one rounding can change its integers")
