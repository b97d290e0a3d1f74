"""A picture, its reference and their difference, small enough to keep every night."""

from __future__ import annotations

from typing import Any

import torch
from PIL import Image

import faultline

SIDE = 96
SIDE_IF_FAR = 512
NOT_FINITE = (160, 32, 240)


def save(name: str, picture: Any, side: int) -> None:
    """Of `[3, height, width]`, from 0 to 1."""
    pixels = (picture.clamp(0, 1) * 255).nan_to_num(0).byte().permute(1, 2, 0).contiguous()
    pixels[~picture.isfinite().all(0)] = torch.tensor(NOT_FINITE, dtype=torch.uint8)
    image = Image.fromarray(pixels.numpy())
    image.thumbnail((side, side))
    path = faultline.scratch(f"{name}.png")
    image.save(path)
    faultline.attach(name, path)


def attach(*batches: Any) -> None:
    """Of the device's, the true and the honest batch. A latent shows as its first three channels."""
    result, truth, honest = (batch[0, :3].cpu().float() for batch in batches)
    low, span = truth.min(), (truth.max() - truth.min()).clamp(min=1e-12)
    # White is 16 times the honest run's largest error, so that a right picture's difference is dark.
    white = 16 * (honest - truth).nan_to_num(0, 0, 0).abs().max().clamp(min=1e-12)
    difference = (result - truth).abs() / white
    side = SIDE if (difference < 0.25).all() else SIDE_IF_FAR
    save("picture", (result - low) / span, side)
    save("reference", (truth - low) / span, side)
    save("difference", difference, side)
