"""One job, from its file to `finished`."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

from . import fallback, frameworks, script
from .failure import Failure, classify
from .link import Link


def run_program(link: Link, job: dict[str, Any]) -> None:
    runtime = frameworks.open_for(link, job)
    try:
        runtime.start()
        if "sources" in job["task"]:
            runtime.answer(job["task"]["sources"])
        else:
            runtime.execute(job["task"].get("source", ""))
        runtime.sample("end")
    except Failure as failure:
        if failure.kind == "oom":
            # The device is over a budget that faultline keeps for it, and can still say by how much.
            runtime.sample("end")
        raise
    except Exception as error:
        raise classify(error, runtime.device.out_of_memory, in_op=True) from error


def serve(link: Link, path: str) -> None:
    link.take_job(os.path.dirname(path))
    link.send("hello", pid=os.getpid())
    with open(path, encoding="utf-8") as file:
        job = json.load(file)
    if job["paths"]:
        sys.path[:0] = job["paths"]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*job["paths"], os.getenv("PYTHONPATH")]))
        importlib.invalidate_caches()
    fallback.listen(lambda message: link.send("fallback", message=message))
    failure = None
    try:
        if job["task"]["kind"] == "script":
            script.Script(link, job).run()
        else:
            run_program(link, job)
    except Failure as stopped:
        failure = stopped.to_json()
    except Exception as error:
        failure = classify(error).to_json()
    link.send_and_wait("finished", failure=failure)
