"""What a model's nodes should give, by the NumPy implementation that comes with the ONNX standard."""

from __future__ import annotations

import math
from typing import Any, Callable

import numpy
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from ..arrays import NAMES
from . import trust
from .model import Model, Values, is_float, needs

RANDOM = ("Random", "Bernoulli", "Multinomial")
# One rounding before one of these can change its result altogether.
JUMPS = {
    *("Floor", "Ceil", "Round", "Sign", "Mod", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
    *(
        "ArgMax",
        "ArgMin",
        "TopK",
        "Hardmax",
        "NonZero",
        "NonMaxSuppression",
        "Unique",
        "Shrink",
        "ThresholdedRelu",
    ),
    *("QuantizeLinear", "DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "GridSample", "If", "Loop"),
}
# These give integers without looking at any value.
OF_SIZES = ("Shape", "Size")
# A runtime rounds in other places than the honest run, so only a result that is this much further off counts.
MARGIN = 4


class NoReference(Exception):
    """Says why."""


def converted(value: Any, dtype: Any) -> Any:
    with numpy.errstate(over="ignore"):
        return value.astype(dtype) if is_float(value) else value


class Reference:
    def __init__(self, model: Model, beat: Callable[[], None]) -> None:
        self._model, self._beat = model, beat
        self._opsets = {own.domain: own.version for own in model.proto.opset_import}
        inferred = onnx.shape_inference.infer_shapes(model.proto).graph
        kinds = {own.name: own.type.tensor_type.elem_type for own in (*inferred.value_info, *inferred.output)}
        self._dtypes = {name: helper.tensor_dtype_to_np_dtype(kind) for name, kind in kinds.items() if kind}

    def _evaluate(self, node: Any, values: Values, dtype: Any) -> Values:
        self._beat()
        if node.op_type.startswith(RANDOM) or (
            node.op_type == "Dropout" and len(node.input) > 2 and values.get(node.input[2])
        ):
            raise NoReference("it is random")
        given = {name: converted(values[name], dtype) for name in needs(node)}
        outputs = [name for name in node.output if name]
        if (
            node.op_type in ("Cast", "CastLike")
            and is_float(given[node.input[0]])
            and self._is_float(outputs[0])
        ):
            return {outputs[0]: given[node.input[0]]}
        opsets, shape = self._opsets, None
        # ONNX's implementation gives the first these ops' newest meaning, and the second that of training.
        if node.op_type in ("Softmax", "LogSoftmax", "Hardmax") and opsets.get("", 13) < 13:
            shape, axis = given[node.input[0]].shape, trust.attributes(node).get("axis", 1)
            given = {node.input[0]: given[node.input[0]].reshape(math.prod(shape[:axis]), -1)}
            node, opsets = helper.make_node(node.op_type, node.input, outputs, axis=1), {"": 13}
        elif node.op_type == "BatchNormalization" and len(outputs) == 1:
            epsilon = trust.attributes(node).get("epsilon", 1e-5)
            node, opsets = helper.make_node(node.op_type, node.input, outputs, epsilon=epsilon), {"": 15}
        try:
            sides = (
                [helper.make_empty_tensor_value_info(name) for name in names] for names in (given, outputs)
            )
            graph = helper.make_graph([node], "node", *sides)
            evaluator = ReferenceEvaluator(graph, opsets, list(self._model.proto.functions) or None)
            with numpy.errstate(all="ignore"):
                results: Any = evaluator.run(None, given)
        except Exception as error:
            raise NoReference(f"ONNX's own implementation cannot compute {node.op_type}") from error
        if shape is not None:
            results = [results[0].reshape(shape)]
        if not all(getattr(own, "dtype", None) in NAMES for own in results):
            raise NoReference(f"{node.op_type} gives something that the judge does not know")
        return {name: converted(numpy.asarray(own), dtype) for name, own in zip(outputs, results)}

    def is_sure(self, node: Any, values: Values) -> bool:
        return trust.is_sure(node, self._opsets.get("", 0), values)

    def _is_float(self, name: str) -> bool:
        return name in self._dtypes and is_float(numpy.empty(0, self._dtypes[name]))

    def honest(self, node: Any, values: Values) -> Values:
        """Computed in f32, or f64 if it has that, and rounded to each result's dtype."""
        floats = [values[name].dtype for name in needs(node) if is_float(values[name])]
        is_wide = any(own == numpy.float64 for own in (*floats, *map(self._dtypes.get, node.output)) if own)
        results = self._evaluate(node, values, numpy.float64 if is_wide else numpy.float32)
        usual = floats[0] if floats else numpy.float32
        return {name: converted(own, self._dtypes.get(name, usual)) for name, own in results.items()}

    def truths(self, nodes: list[Any], values: Values, wanted: list[str]) -> Values:
        """In f64, from the `values` that these nodes do not make."""
        made: Values = {}
        last_use = {name: at for at, node in enumerate(nodes) for name in needs(node)}
        for at, node in enumerate(nodes):
            given = {name: made.get(name, values.get(name)) for name in needs(node)}
            made.update(self._evaluate(node, given, numpy.float64))
            made = {name: own for name, own in made.items() if name in wanted or last_use.get(name, 0) > at}
        return {name: made.get(name, converted(values.get(name), numpy.float64)) for name in wanted}

    @staticmethod
    def jumps(node: Any, values: Values) -> bool:
        takes_floats = any(is_float(values[name]) for name in needs(node))
        gives_integers = not all(is_float(values[name]) for name in node.output if name)
        return takes_floats and (node.op_type in JUMPS or (gives_integers and node.op_type not in OF_SIZES))

    def disputes(self, node: Any, values: Values, truths: Values) -> Values:
        """For each integer result of one node, where a rounding inside it may decide."""
        first, marks = node.input[0], {name: numpy.zeros(own.shape, bool) for name, own in truths.items()}
        for factor in (
            (1 - 2**-20, 1 + 2**-20) if "Quant" in node.op_type or "QLinear" in node.op_type else ()
        ):
            scaled = next((name for name in node.input if is_float(values.get(name))), first)
            moved = {**values, scaled: converted(values[scaled], numpy.float64) * factor}
            for name, own in self._evaluate(node, moved, numpy.float64).items():
                if name in marks and not is_float(own):
                    marks[name] |= own != truths[name]
        return marks


def for_the_judge(actual: Any, truth: Any, honest: Any) -> Values:
    if not is_float(truth):
        return {"actual": actual, "truth": truth}
    with numpy.errstate(all="ignore"):
        wide = converted(honest, numpy.float64)
        lenient = numpy.where(
            numpy.isfinite(wide) & numpy.isfinite(truth), truth + MARGIN * (wide - truth), wide
        )
    return {
        "actual": actual,
        "truth": truth,
        "honest": lenient,
        "conventions": numpy.asarray(numpy.isnan(truth)),
    }
