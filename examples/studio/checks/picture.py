# /// faultline
# summary = "The picture is the one that plain DDIM sampling gives"
# ///
import copy

import torch
from diffusers import DDIMScheduler
from studio import Studio

import faultline

studio = Studio(faultline.device())
noise = torch.randn(1, 3, 32, 32)
for _ in range(8):
    with faultline.lap("paint"):
        picture = studio.paint(noise.to(faultline.device()))
# The reference below is no part of the peak.
faultline.measured()


def plainly(dtype: torch.dtype) -> torch.Tensor:
    """The same picture on the CPU, without the app's own loop."""
    unet, scheduler, sample = copy.deepcopy(studio.unet).to("cpu", dtype), DDIMScheduler(), noise.to(dtype)
    scheduler.set_timesteps(6)
    for step in scheduler.timesteps:
        sample = scheduler.step(unet(sample, step).sample, step, sample).prev_sample
    return (sample / 2 + 0.5).clamp(0, 1)


faultline.compare("picture", picture, plainly(torch.float64), plainly(torch.float32), whole_model=True)
