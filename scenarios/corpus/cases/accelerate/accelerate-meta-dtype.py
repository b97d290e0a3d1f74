# /// faultline
# summary = "A weight that is sent to the meta device loses the dtype that was asked for"
# url = "https://github.com/huggingface/accelerate/pull/1631"
# reported_on = "accelerate, on any device"
# original = { backend = "torch" }
# signature = "a float16 weight came back"
# seen = { bad = "accelerate==0.20.3", good = "accelerate==0.21.0" }
#
# [[expect]]
# outcome = "fail"
# with = "accelerate==0.20.3"
# note = "fixed in accelerate 0.21.0"
#
# [[expect]]
# outcome = "intermittent"
# with = "accelerate<0.21.0"
# note = "fixed in accelerate 0.21.0"
# ///
"""Offloading a weight to the meta device must honour the requested dtype."""

import torch
from accelerate.utils import set_module_tensor_to_device

layer = torch.nn.Linear(4, 4)
half = torch.ones(4, 4, dtype=torch.float16)
set_module_tensor_to_device(layer, "weight", "meta", dtype=torch.float16)
set_module_tensor_to_device(layer, "weight", "cpu", value=half)
assert layer.weight.dtype == torch.float16, f"a float16 weight came back as {layer.weight.dtype}"
