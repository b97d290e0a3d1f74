"""Paints small pictures with a diffusion model. Its weights are random, so that nothing is downloaded."""

from __future__ import annotations

import torch
from diffusers import DDIMScheduler, UNet2DModel


class Studio:
    def __init__(self, device: torch.device) -> None:
        torch.manual_seed(0)
        self.unet = UNet2DModel(
            sample_size=32,
            layers_per_block=1,
            block_out_channels=(16, 32),
            norm_num_groups=8,
            down_block_types=("DownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "UpBlock2D"),
        ).to(device)
        self.unet.requires_grad_(False)
        self.scheduler = DDIMScheduler()

    def paint(self, noise: torch.Tensor, steps: int = 6) -> torch.Tensor:
        """A picture with values from 0 to 1."""
        self.scheduler.set_timesteps(steps)
        sample = noise
        for step in self.scheduler.timesteps:
            sample = self.scheduler.step(self.unet(sample, step).sample, step, sample).prev_sample
        return (sample / 2 + 0.5).clamp(0, 1)
