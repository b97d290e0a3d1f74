# /// faultline
# summary = "ONNX Runtime's LpNormalization gives zeros for a vector whose squares are past the range of f32"
# url = "https://github.com/microsoft/onnxruntime/issues/32574"
# reported_on = "ONNX Runtime on the CPU"
# original = { backend = "onnxruntime:cpu" }
# backends = ["onnxruntime:cpu"]
# seen = { bad = ["onnxruntime==1.32.0"] }
# signature = "should have the length 1"
# expect = [{ outcome = "fail", with = "onnxruntime<=1.32.0", note = "no fix is known" }]
# control = [{ env = { SIZE = "1e10" } }]
# ///
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy
import onnxruntime
from onnx import TensorProto, helper

ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [3])] for name in ("vector", "unit")]
graph = helper.make_graph(
    [helper.make_node("LpNormalization", ["vector"], ["unit"], p=2)], "normalise", *ends
)
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])

vector = numpy.array([1, 2, 2], numpy.float32) * numpy.float32(os.getenv("SIZE", "1e24"))
(unit,) = session.run(None, {"vector": vector})
assert numpy.allclose(unit, [1 / 3, 2 / 3, 2 / 3]), f"{unit} should have the length 1"
