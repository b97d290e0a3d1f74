# /// faultline
# summary = "Third-order single-step DPM-Solver gives NaN in its last step"
# url = "https://github.com/huggingface/diffusers/issues/9007"
# reported_on = "diffusers, on any device"
# original = { backend = "torch" }
# signature = "the sample is not finite"
# seen = { bad = "diffusers==0.31.0", good = "diffusers==0.32.0" }
#
# [[expect]]
# outcome = "fail"
# with = "diffusers==0.31.0"
# note = "fixed in diffusers 0.32.0"
#
# [[expect]]
# outcome = "intermittent"
# with = "diffusers<0.32.0"
# note = "fixed in diffusers 0.32.0"
# ///
"""Third-order single-step DPM-Solver must stay finite over 11 steps."""

import torch
from diffusers import DPMSolverSinglestepScheduler

scheduler = DPMSolverSinglestepScheduler(solver_order=3)
scheduler.set_timesteps(11)
sample = torch.linspace(-1, 1, 64).reshape(1, 4, 4, 4)
for index, timestep in enumerate(scheduler.timesteps):
    sample = scheduler.step(0.5 * sample, timestep, sample).prev_sample
    assert sample.isfinite().all(), f"the sample is not finite after step {index + 1} of 11"
