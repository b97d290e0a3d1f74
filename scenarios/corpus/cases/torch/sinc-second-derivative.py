# /// faultline
# summary = "The second derivative of sinc is NaN at 0"
# url = "https://github.com/pytorch/pytorch/issues/196703"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be near"
# control = [{ name = "beside-0", env = { AT = "0.001" } }]
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import math
import os

import torch

x = torch.tensor(float(os.getenv("AT", "0")), dtype=torch.float64, requires_grad=True)
(slope,) = torch.autograd.grad(torch.sinc(x), x, create_graph=True)
(curvature,) = torch.autograd.grad(slope, x)
at_zero = -(math.pi**2) / 3
assert math.isclose(curvature.item(), at_zero, rel_tol=1e-4), f"{curvature.item()} should be near {at_zero}"
