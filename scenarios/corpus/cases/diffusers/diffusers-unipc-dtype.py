# /// faultline
# summary = "Third-order UniPC cannot step an f16 sample"
# url = "https://github.com/huggingface/diffusers/pull/7532"
# reported_on = "diffusers, on any device"
# original = { backend = "torch" }
# signature = "Half"
# seen = { bad = "diffusers==0.27.2", good = "diffusers==0.28.0" }
#
# [[expect]]
# outcome = "fail"
# with = "diffusers==0.27.2"
# note = "fixed in diffusers 0.28.0"
#
# [[expect]]
# outcome = "intermittent"
# with = "diffusers<0.28.0"
# note = "fixed in diffusers 0.28.0"
# ///
"""Third-order UniPC must step a float16 sample and keep its dtype."""

import torch
from diffusers import UniPCMultistepScheduler

scheduler = UniPCMultistepScheduler(solver_order=3)
scheduler.set_timesteps(10)
sample = torch.linspace(-1, 1, 64).reshape(1, 4, 4, 4).half()
for timestep in scheduler.timesteps:
    sample = scheduler.step(0.9 * sample, timestep, sample).prev_sample
    assert sample.dtype == torch.float16, f"a float16 sample became {sample.dtype}"
assert sample.isfinite().all(), "the final sample is not finite"
