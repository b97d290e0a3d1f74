"""`python -m faultline`, for a Python whose programs are not on the path."""

import os
import signal
import subprocess
import sys

from faultline_worker.script.alone import program

if sys.platform == "win32":
    # Ctrl-C reaches the program too, which cleans up before it ends.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([program(), *sys.argv[1:]]))
os.execv(program(), [program(), *sys.argv[1:]])
