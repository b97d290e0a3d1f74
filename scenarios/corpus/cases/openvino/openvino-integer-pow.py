# /// faultline
# summary = "OpenVINO rounds integer powers that are above 2^24"
# url = "https://github.com/openvinotoolkit/openvino/issues/35838"
# reported_on = "OpenVINO 2026.1.0 on the CPU"
# original = { backend = "openvino:cpu" }
# backends = ["openvino:cpu"]
# seen = { bad = "openvino==2026.5.1" }
# signature = "should be exactly"
# expect = [{ outcome = "intermittent", note = "it is still there in openvino 2026.5.1" }]
# control = [{ name = "small", env = { EXPONENT = "4" } }]
# ///
import os
import sys

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import numpy  # noqa: E402
import openvino  # noqa: E402
from onnx import TensorProto, helper  # noqa: E402

base, exponent, power = (
    helper.make_tensor_value_info(name, TensorProto.INT64, [1]) for name in ("base", "exponent", "power")
)
node = helper.make_node("Pow", ["base", "exponent"], ["power"])
graph = helper.make_graph([node], "raise", [base, exponent], [power])
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
core = openvino.Core()
compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU")

times = int(os.getenv("EXPONENT", "8"))
result = compiled([numpy.array([13], numpy.int64), numpy.array([times], numpy.int64)])[0].item()
assert result == 13**times, f"{result} should be exactly {13**times}"
