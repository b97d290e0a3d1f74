"""Serves pictures on a thread, which is also the first to import torch, until Ctrl-C."""

import threading
import time


def serve():
    import torch

    pool = torch.nn.AdaptiveAvgPool3d(1)
    for frame in range(10**6):
        pool(torch.rand(1, 1, *[2 if frame < 30 else 16] * 3).bfloat16())
        time.sleep(0.01)


threading.Thread(target=serve, daemon=True).start()
try:
    time.sleep(600)
except KeyboardInterrupt:
    print("stopped")
