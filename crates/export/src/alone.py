"""Runs the exported script beside it under plain Python, and ends as that did, with all that it printed."""

import os
import subprocess
import sys

script = os.path.join(os.path.dirname(__file__), "out", os.environ["EXPORTED"])
done = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
if done.returncode < 0:
    os.kill(os.getpid(), -done.returncode)
if done.returncode:
    sys.exit(f"{done.stdout.decode(errors='replace')}\nexit status {done.returncode}\n")
