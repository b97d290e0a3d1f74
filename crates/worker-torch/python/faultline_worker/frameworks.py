"""From a job to the framework that does it."""

from __future__ import annotations

from typing import Any

from . import devices, runtimes
from .link import Link


def open_for(link: Link, job: dict[str, Any]) -> Any:
    """Opens the job's device, and returns its `Stepper`. No other framework is imported."""
    if runtimes.has(job["backend"]):
        engine = runtimes.find(job)
        from .runtimes.programs import Programs

        return Programs(link, job, engine)
    device = devices.find(job)
    from .batch import Batch
    from .runtime import Runtime

    return (Batch if "sources" in job["task"] else Runtime)(link, job, device)
