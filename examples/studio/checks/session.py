# /// faultline
# summary = "Memory stays level over many pictures"
# measure = "growth"
# ///
import torch
from studio import Studio

import faultline

studio = Studio(faultline.device())
for _ in range(32):
    studio.paint(torch.randn(1, 3, 32, 32, device=faultline.device()), steps=1)
    faultline.sample()
