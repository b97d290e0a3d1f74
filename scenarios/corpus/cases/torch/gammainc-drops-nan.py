# /// faultline
# summary = "gammainc gives a number when one argument is NaN"
# url = "https://github.com/pytorch/pytorch/issues/132614"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be NaN"
# control = [{ name = "limit-of-1", env = { LIMIT = "1" } }]
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import math
import os

import torch

limit = torch.full((1,), float(os.getenv("LIMIT", "0")))
value = torch.special.gammainc(torch.full((1,), math.nan), limit).item()
assert math.isnan(value), f"{value} should be NaN"
