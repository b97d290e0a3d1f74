"""400 MiB that three forked workers share, and new workers every second. Usage: flat|leak."""

import os
import sys
import time

with open("/dev/zero", "rb") as weights:
    kept = [weights.read(1 << 20) for _ in range(400)]
for _ in range(10):
    for _ in range(3):
        if os.fork() == 0:
            time.sleep(1)
            os._exit(0)
    if sys.argv[1] == "leak":
        kept.append(b"x" * (10 << 20))
    for _ in range(3):
        os.wait()
