"""Serves pictures on a thread, which is also the first to import torch, until Ctrl-C."""

import signal
import threading
import time


def serve():
    import torch

    pool = torch.nn.AdaptiveAvgPool3d(2)
    for frame in range(10**6):
        pool(torch.rand(1, 1, *[2 if frame < 30 else 32] * 3).bfloat16())
        time.sleep(0.01)


signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=serve, daemon=True).start()
try:
    time.sleep(120)
except KeyboardInterrupt:
    print("stopped")
