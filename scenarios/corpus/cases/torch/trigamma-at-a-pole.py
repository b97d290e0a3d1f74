# /// faultline
# summary = "polygamma of order 1 is finite at a negative integer"
# url = "https://github.com/pytorch/pytorch/issues/55357"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be infinite"
#
# [[control]]
# name = "pole-at-0"
# code = "import torch; assert torch.zeros(1).polygamma(1).isposinf()"
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import math

import torch

value = torch.full((1,), -1.0).polygamma(1).item()
assert value == math.inf, f"{value} should be infinite"
