"""For which nodes the reference is sure enough to blame a runtime.

ONNX's NumPy implementation ignores some attributes and gets others wrong, and the standard leaves some
results open. Where a runtime agrees with it, both are right. Where they differ, only these nodes are wrong.
"""

from __future__ import annotations

from typing import Any

import numpy
from onnx import helper

from .model import Values, is_float

OLDEST_OPSET = 9
PLAIN = """
Abs Acos Acosh Add And Asin Asinh Atan Atanh Ceil Clip Cos Cosh Elu Equal Erf Exp Floor Gelu Greater
GreaterOrEqual HardSigmoid HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mul Neg
Not Or PRelu Reciprocal Relu Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh Where Xor
Concat Constant ConstantOfShape Expand Flatten Gather GatherElements Identity Reshape Shape Size Slice Split
Squeeze Tile Transpose Trilu Unsqueeze ArgMax ArgMin CumSum Einsum Gemm MatMul GlobalAveragePool ReduceL1
ReduceL2 ReduceLogSumExp ReduceMax ReduceMin ReduceProd ReduceSum ReduceSumSquare Softmax LogSoftmax
BatchNormalization InstanceNormalization LayerNormalization RMSNormalization
"""
SURE = set(PLAIN.split())
# Division by zero and the rounding of integers are left open.
SURE_OF_FLOATS = {"Div", "Pow", "ReduceMean", "Cast", "CastLike"}
WINDOWS = {"Conv", "MaxPool", "AveragePool"}


def attributes(node: Any) -> dict[str, Any]:
    return {own.name: helper.get_attribute_value(own) for own in node.attribute}


def is_sure(node: Any, opset: int, values: Values) -> bool:
    """`values` has the node's inputs and results."""
    given, kind, named = [values[name] for name in node.input if name], node.op_type, attributes(node)
    is_open = any(not own.size or (is_float(own) and numpy.isnan(own).any()) for own in given)
    if node.domain not in ("", "ai.onnx") or opset < OLDEST_OPSET or is_open:
        return False
    if kind in WINDOWS:
        is_plain = named.get("auto_pad", b"NOTSET") in (b"NOTSET", b"VALID") and not named.get("ceil_mode")
        is_dense = kind == "Conv" or max(named.get("dilations", [1])) == 1
        return is_plain and is_dense and len(node.output) == 1
    if kind == "BatchNormalization":
        return len(node.output) == 1
    if kind == "LpNormalization":
        return bool(named.get("p", 2) == 2)
    if kind in SURE_OF_FLOATS:
        return is_float(given[0]) and is_float(values[node.output[0]])
    return kind in SURE
