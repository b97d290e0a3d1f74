# /// faultline
# summary = "The second derivative of logaddexp is NaN for values that are far apart"
# url = "https://github.com/pytorch/pytorch/issues/196704"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be near"
# control = [{ name = "closer", env = { GAP = "80" } }]
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import os

import torch

x = torch.tensor(-float(os.getenv("GAP", "800")), dtype=torch.float64, requires_grad=True)
(slope,) = torch.autograd.grad(torch.logaddexp(x, torch.zeros_like(x)), x, create_graph=True)
(curvature,) = torch.autograd.grad(slope, x)
assert abs(curvature.item()) < 1e-12, f"{curvature.item()} should be near 0"
