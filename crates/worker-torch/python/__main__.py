"""Started as `python FOLDER JOB`, or with no job as a fork server. Runs on Python 3.8 and later."""

import faulthandler
import os
import sys

from faultline_worker import fork_server, job, runtimes
from faultline_worker.link import Link

# Each of these would change a result without a word. torch reads them as it is imported.
for variable in ("PYTORCH_ENABLE_MPS_FALLBACK", "PYTORCH_ENABLE_XPU_FALLBACK", "PYTORCH_MPS_FAST_MATH"):
    os.environ.setdefault(variable, "0")

runtimes.silence_telemetry()
link = Link()
faulthandler.enable(all_threads=False)
if len(sys.argv) > 1:
    job.serve(link, sys.argv[1])
else:
    fork_server.serve(link)
