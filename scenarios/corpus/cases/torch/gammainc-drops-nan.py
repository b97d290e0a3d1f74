# /// faultline
# summary = "gammainc gives a number when one argument is NaN"
# url = "https://github.com/pytorch/pytorch/issues/132614"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be NaN"
#
# [[control]]
# name = "limit-of-1"
# code = "import torch; assert torch.igamma(torch.tensor(torch.nan), torch.tensor(1.0)).isnan()"
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import math

import torch

limit = torch.full((1,), 0.0)
value = torch.special.gammainc(torch.full((1,), math.nan), limit).item()
assert math.isnan(value), f"{value} should be NaN"
