# /// faultline
# summary = "A bf16 weight cannot be offloaded to disk"
# url = "https://github.com/huggingface/accelerate/issues/454"
# reported_on = "accelerate, on any device"
# original = { backend = "torch" }
# signature = "unsupported ScalarType BFloat16"
# seen = { bad = "accelerate==0.10.0", good = "accelerate==0.11.0" }
#
# [[expect]]
# outcome = "fail"
# with = "accelerate==0.10.0"
# note = "fixed in accelerate 0.11.0"
#
# [[expect]]
# outcome = "intermittent"
# with = "accelerate<0.11.0"
# note = "fixed in accelerate 0.11.0"
# ///
"""A bfloat16 weight must survive a round trip through disk offload."""

import tempfile

import torch
from accelerate.utils import OffloadedWeightsLoader, offload_state_dict

weight = torch.linspace(-2, 2, 12).reshape(3, 4).bfloat16()
with tempfile.TemporaryDirectory() as folder:
    offload_state_dict(folder, {"weight": weight})
    loaded = OffloadedWeightsLoader(save_folder=folder)["weight"]
    assert loaded.dtype == weight.dtype, f"a bfloat16 weight came back as {loaded.dtype}"
    assert torch.equal(loaded, weight), "disk offload changed the weight's values"
