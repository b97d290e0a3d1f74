# /// faultline
# summary = "Activation checkpointing leaks the outputs that a custom autograd function saves"
# url = "https://github.com/pytorch/pytorch/issues/161186"
# reported_on = "PyTorch on CUDA, in August 2025"
# original = { backend = "torch" }
# backends = ["torch"]
# seen = { bad = "torch==2.5.1", good = "torch==2.12.1" }
# signature = "are still alive"
# control = [{ name = "no-checkpoint", env = { CHECKPOINT = "no" } }]
#
# [[expect]]
# outcome = "intermittent"
# with = "torch<2.12.1"
# note = "it is gone in torch 2.12.1, and was still there in 2.5.1"
# ///
import gc
import os
import weakref
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

import faultline

outputs: list[weakref.ref[torch.Tensor]] = []


class ExpPair(torch.autograd.Function):  # type: ignore[misc]
    """Gives exp(x) and exp(-x), and saves both for its gradient."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rising, falling = x.exp(), (-x).exp()
        outputs.extend((weakref.ref(rising), weakref.ref(falling)))
        ctx.save_for_backward(x, rising, falling)
        return rising, falling

    @staticmethod
    def backward(ctx: Any, *upstream: torch.Tensor) -> torch.Tensor:
        _, rising, falling = ctx.saved_tensors
        gradient: torch.Tensor = upstream[0] * rising - upstream[1] * falling
        return gradient


weights = torch.zeros(8, device=faultline.device(), requires_grad=True)
for _ in range(5):
    if os.getenv("CHECKPOINT") == "no":
        pair = ExpPair.apply(weights)
    else:
        pair = checkpoint(ExpPair.apply, weights, use_reentrant=False)
    pair[0].sum().backward()
    del pair

gc.collect()
alive = sum(output() is not None for output in outputs)
assert not alive, f"{alive} of {len(outputs)} outputs are still alive"
