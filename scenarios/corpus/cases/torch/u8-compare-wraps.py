# /// faultline
# summary = "Comparing a u8 tensor with 256 compares it with 0"
# url = "https://github.com/pytorch/pytorch/issues/101653"
# reported_on = "PyTorch on the CPU"
# original = { backend = "torch:cpu" }
# backends = ["torch:cpu"]
# seen = { bad = "torch==2.16.0" }
# signature = "should be below"
#
# [[control]]
# name = "255"
# code = "import torch; assert torch.ones(1, dtype=torch.uint8) < 255"
#
# [[expect]]
# outcome = "intermittent"
# note = "it is still there in torch 2.16.0"
# ///
import torch

assert torch.ones(1, dtype=torch.uint8).lt(256).item(), "1 should be below 256"
