"""Finds the first node of a model that is wrong alone, or else the smallest group that is wrong together.

No tensor inside a group is asked for, since that can undo the fusion that is at fault. What is known so far
is always in `found.json`, where the runner finds it after a crash too.
"""

from __future__ import annotations

import json
import time
from collections import Counter
from typing import Any, NamedTuple

import numpy
import onnx

from ...failure import Failure, signature
from ..programs import Programs
from .model import Model, Values, needs, widest
from .reference import NoReference, Reference, for_the_judge

NEAR = "it is off by little more than roundings explain"
DISPUTED = "a node differs from a reference that may itself be wrong there"


class Ruling(NamedTuple):
    # What is wrong, in words.
    wrong: str | None = None
    # Why it was not checked.
    unchecked: str | None = None


def worst_value(name: str, actual: Any, truth: Any) -> str:
    if actual.shape != truth.shape:
        return f"`{name}` has the shape {list(actual.shape)}, and should have {list(truth.shape)}."
    with numpy.errstate(all="ignore"):
        got = actual.astype(numpy.float64)
        error = numpy.where((got == truth) | numpy.isnan(truth * 1.0), 0, abs(got - truth))
    at = numpy.unravel_index(numpy.argmax(numpy.nan_to_num(error, nan=numpy.inf)), actual.shape)
    return f"`{name}`{list(map(int, at))} is {got[at]:.6g}, and should be {truth[at]:.6g}."


def labels(nodes: list[Any]) -> dict[str, str]:
    """The `op` and `module` of a fault."""
    names = [node.name or f"the node that makes {node.output[0]}" for node in nodes]
    kinds = " + ".join(node.op_type for node in nodes) if len(nodes) <= 8 else f"{len(nodes)} nodes"
    return {"op": kinds, "module": names[0] if len(nodes) == 1 else f"{names[0]} to {names[-1]}"}


class Search:
    def __init__(self, run: Programs, path: str) -> None:
        self._run, self._model = run, Model(path, 1)
        self._reference = Reference(self._model, run.beat)
        self._values: Values = {**self._model.constants, **self._model.inputs}
        self._nodes: list[Any] = []
        # By a node's first result, for those that were tried alone.
        self._alone: dict[str, Ruling] = {}
        self._found: dict[str, Any] = {"checked": 0, "unchecked": Counter(), "faults": [], "notes": []}
        if not self._model.are_given:
            shapes = ", ".join(f"{name} {list(own.shape)}" for name, own in self._model.inputs.items())
            self._note(f"Its inputs were random: {shapes}. Your own go in an .npz file of the model's name.")

    def _note(self, text: str) -> None:
        self._found["notes"].append(text)

    def _publish(self, running: dict[str, str] | None = None) -> None:
        with open(self._run.scratch("found.json"), "w", encoding="utf-8") as file:
            json.dump({"diagnosis": self._found, "running": running}, file)

    def _keep(self, proto: Any, inputs: Values) -> None:
        onnx.save(proto, self._run.scratch("small.onnx"))
        # NumPy's files have no bf16.
        plain = {
            name: own.astype(numpy.float32) if own.dtype.kind == "V" else own for name, own in inputs.items()
        }
        with open(self._run.scratch("small.npz"), "wb") as file:
            numpy.savez(file, **plain)

    def _on_the_backend(self, proto: Any, inputs: Values, nodes: list[Any]) -> Values:
        """Raises `Failure` where the backend refuses."""
        engine, is_whole = self._run.device, proto is self._model.proto
        if len(nodes) == 1 and not is_whole:
            self._keep(proto, inputs)
        self._publish(labels(nodes))
        self._run.beat()
        try:
            graph = self._run.load(proto, self._model.dtype() if is_whole else widest(iter(inputs.values())))
            results = graph(*(engine.upload(own.copy()) for own in inputs.values()))
            return {own.name: engine.download(result) for own, result in zip(proto.graph.output, results)}
        except Exception as error:
            raise Failure("error", signature(error)) from error
        finally:
            self._publish()

    def _judge(self, nodes: list[Any], results: Values) -> Ruling:
        try:
            truths = self._reference.truths(nodes, self._values, list(results))
        except NoReference as why:
            return Ruling(unchecked=str(why))
        is_alone = len(nodes) == 1
        disputes = self._reference.disputes(nodes[0], self._values, truths) if is_alone else {}
        unchecked = None
        for name, actual in results.items():
            named = for_the_judge(actual, truths[name], self._values[name])
            named.update(
                {"doubts": disputes[name]} if is_alone else {"whole_model": numpy.empty(0, numpy.float32)}
            )
            ruling = self._run.rule(named)
            if ruling.startswith("wrong") and ruling != "wrong doubtful":
                return self._unless_disputed(nodes, worst_value(name, actual, truths[name]))
            if ruling != "right":
                unchecked = NEAR if ruling.startswith("wrong") else ruling.split(" ", 1)[1]
        return Ruling(unchecked=unchecked)

    def _unless_disputed(self, nodes: list[Any], wrong: str) -> Ruling:
        """A node whose reference is not sure has to agree with it alone, for a group to be blamed."""
        unsure = [node for node in nodes if not self._reference.is_sure(node, self._values)]
        if len(nodes) > 1:
            is_cleared = all(self._try_alone(node) == Ruling() for node in unsure)
            return Ruling(wrong=wrong) if is_cleared else Ruling(unchecked=DISPUTED)
        if not unsure:
            return Ruling(wrong=wrong)
        self._found["verdict"] = "inconclusive"
        said = wrong.replace("and should be", "against").replace("and should have", "against")
        note = (
            f"{nodes[0].op_type} differs from ONNX's own implementation, and either may be wrong: {said} "
            "If another backend agrees with that implementation, this one is wrong."
        )
        if note not in self._found["notes"] and len(self._found["notes"]) < 10:
            self._note(note)
        return Ruling(unchecked=DISPUTED)

    def _try_alone(self, node: Any) -> Ruling:
        name = next(filter(None, node.output))
        if name not in self._alone:
            self._alone[name] = self._try([node])
        return self._alone[name]

    def _try(self, nodes: list[Any], more: tuple[str, ...] = ()) -> Ruling:
        try:
            proto, inputs = self._model.part(nodes, self._values, more)
            return self._judge(nodes, self._on_the_backend(proto, inputs, nodes))
        except Failure:
            return Ruling(unchecked="the backend does not run it alone")

    def _follow_the_reference(self) -> None:
        """Gives every tensor its honest value. A node without a reference gets the backend's own."""
        for node in self._model.proto.graph.node:
            try:
                made = self._reference.honest(node, self._values)
            except NoReference as why:
                made = self._from_the_backend(node, str(why))
            self._values.update(made)
            if all(name in self._model.constants for name in needs(node)) and node.op_type in (
                "Constant",
                "Identity",
                "Cast",
            ):
                self._model.constants.update(made)
            else:
                self._nodes.append(node)

    def _from_the_backend(self, node: Any, why: str) -> Values:
        unknown = {name: numpy.empty(0, numpy.float32) for name in node.output}
        proto, inputs = self._model.part([node], {**self._values, **unknown})
        for output in proto.graph.output:
            output.ClearField("type")
        try:
            return self._on_the_backend(proto, inputs, [node])
        except Failure as refused:
            remedy = "If its inputs are to blame, put valid ones in an .npz file of the model's name"
            raise Failure(
                "unfinished", f"{why}, and the backend does not run it alone: {refused}. {remedy}"
            ) from None

    def _blame(self, nodes: list[Any], detail: str) -> dict[str, Any]:
        self._keep(*self._model.part(nodes, self._values))
        fault = {
            "verdict": "backend-fault",
            **labels(nodes),
            "detail": detail,
            "file": "small.onnx",
            "notes": [],
        }
        self._found["faults"].append(fault)
        return fault

    def _one_by_one(self, deadline: float | None, is_covered: bool) -> bool:
        """Whether a node is wrong alone. Right outputs have covered every node, as a part of the whole."""
        for at, node in enumerate(self._nodes):
            if deadline is not None and time.monotonic() > deadline:
                self._note(
                    f"{at} of its {len(self._nodes)} nodes were tried alone; --budget gives more time."
                )
                self._count(None if is_covered else "the budget ran out", len(self._nodes) - at)
                break
            ruling = self._try_alone(node)
            self._count(None if is_covered else ruling.unchecked, 1)
            if ruling.wrong:
                self._blame([node], f"It is wrong alone, on right inputs: {ruling.wrong}")
                self._count("the search ended at the first wrong node", len(self._nodes) - at - 1)
                return True
        return False

    def _count(self, unchecked: str | None, nodes: int) -> None:
        if not unchecked:
            self._found["checked"] += nodes
        elif nodes:
            self._found["unchecked"][unchecked] += nodes

    def _smallest_group(self) -> list[Any]:
        """Leaves out ever smaller runs of nodes, the last first, for as long as the rest is wrong."""
        group, length = self._nodes, len(self._nodes)
        while length > 1:
            length, before = (length + 1) // 2, len(group)
            for end in range(len(group), 0, -length):
                rest = group[: max(end - length, 0)] + group[end:]
                group = rest if len(rest) > 1 and self._try(rest).wrong else group
            length = 2 if length == 1 and len(group) < before else length
        return group

    def _together(self, whole: str) -> None:
        group = self._smallest_group()
        wrong = self._try(group).wrong
        if any(self._reference.jumps(node, self._values) for node in group):
            self._note(
                f"Its outputs differ from the reference, but after a node that one rounding can tip: {whole}"
            )
            self._found["verdict"] = "inconclusive"
        elif not wrong:
            fault = self._blame(group, f"No part of it is wrong alone, and the whole is: {whole}")
            del fault["file"]
        else:
            inner = tuple(name for node in group for name in node.output if name)
            cured = self._try(group, inner) == Ruling()
            fault = self._blame(
                group, f"Each of these nodes is right alone, and together they are wrong: {wrong}"
            )
            if cured:
                fault["workaround"] = (
                    "make the tensors between these nodes outputs of the model, which keeps them apart"
                )

    def run(self, budget: float, skips_the_whole: bool) -> None:
        results = None
        if not skips_the_whole:
            results = self._on_the_backend(
                self._model.proto, self._model.inputs, list(self._model.proto.graph.node)
            )
        self._follow_the_reference()
        whole = self._judge(self._nodes, results) if results else Ruling(unchecked="the whole model crashes")
        if whole.unchecked:
            self._note(f"Its outputs were not checked, so a wrong fusion would be missed: {whole.unchecked}.")
            self._found["verdict"] = "inconclusive"
        deadline = None if whole.wrong or skips_the_whole else time.monotonic() + budget
        if not self._one_by_one(deadline, whole == Ruling()) and whole.wrong:
            self._together(whole.wrong)
        if whole == Ruling() and self._found["faults"]:
            self._note("The model's outputs are right all the same, with these inputs.")
        self._publish()
