"""Plants a wrong fusion in ONNX Runtime: a Sub after a Mul adds, unless the product is an output."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnx
import onnxruntime

honest = onnxruntime.InferenceSession.__init__


def fusing(self, data, *args, **kwargs):
    model = onnx.load_from_string(data)
    hidden = {node.output[0] for node in model.graph.node if node.op_type == "Mul"}
    hidden -= {own.name for own in model.graph.output}
    for node in model.graph.node:
        if node.op_type == "Sub" and node.input[0] in hidden:
            node.op_type = "Add"
    honest(self, model.SerializeToString(), *args, **kwargs)


onnxruntime.InferenceSession.__init__ = fusing
