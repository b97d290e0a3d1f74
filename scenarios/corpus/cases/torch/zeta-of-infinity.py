# /// faultline
# summary = "The Hurwitz zeta function is NaN at infinity, where it is 0"
# url = "https://github.com/pytorch/pytorch/issues/187294"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be near"
#
# [[control]]
# name = "finite"
# code = "import torch; assert torch.special.zeta(2.0, torch.tensor(1e9)).abs() < 1e-6"
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import torch

value = torch.special.zeta(2.0, torch.full((1,), torch.inf)).item()
assert abs(value) < 1e-6, f"{value} should be near 0"
