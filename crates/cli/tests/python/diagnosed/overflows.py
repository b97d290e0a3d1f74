"""Each function overflows in f16 on the line that ends in `# here`, if it has one, and repairs any other."""

import math
import sys

import torch

large = torch.full((4, 8), 300.0).half()


def printed():
    print(large * large)  # here


def printed_as_a_number():
    loss = large.exp().sum().item()  # here
    print(f"loss {loss:.3f}")


def in_a_parameter():
    layer = torch.nn.Linear(8, 2).half()
    optimiser = torch.optim.SGD(layer.parameters(), 0.1)
    layer(large).backward(large[:, :2])  # here
    optimiser.step()


def from_a_mask():
    (large / 300).masked_fill(large > 0, -math.inf).softmax(-1).numpy()  # here


def in_a_black_picture():
    mask = torch.tensor([0, -1e9, 0, 0]).half()
    scores = large @ large.T  # here
    ((mask + scores).softmax(-1) * 255).byte().numpy()


def repaired():
    lowest = torch.finfo(torch.float16).min
    print(
        (large * large).clamp(max=1000),
        (torch.tensor([0, lowest]).half() + torch.tensor([0, lowest]).half()).exp(),
    )
    mask = torch.full((4, 4), -math.inf)
    mask[0] = 0
    print(mask.triu_(1).add_(1), torch.tensor([0.0, 1.0]).log())
    if not math.isfinite((large * large).sum().item()):
        print("skipped")
    print("limit: inf")
    layer, scaler = torch.nn.Linear(8, 2), torch.amp.GradScaler("cpu")
    with torch.autocast("cpu", torch.half):
        scaler.scale(layer(large).float().sum()).backward()
    scaler.unscale_(torch.optim.SGD(layer.parameters()))
    print(torch.nn.utils.clip_grad_norm_(layer.parameters(), 1).item())


globals()[sys.argv[1]]()
