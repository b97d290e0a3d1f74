"""Whole pipelines, as script cases. Each module's `main` is one kind of case."""

from __future__ import annotations

import importlib
import os
from typing import Any

import faultline
from faultline_worker.failure import classify, signature


def does_not_import(error: Exception) -> None:
    remedy = "choose releases that fit this torch with --with diffusers==V --with transformers==V"
    faultline.unsupported(f"the pipeline does not import ({signature(error)[:200]}); {remedy}")


def run(module: str, **settings: Any) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        main = importlib.import_module(f".{module}", __name__).main
    except Exception as error:
        does_not_import(error)
    import torch

    try:
        with torch.no_grad():
            main(**settings)
    except ImportError as error:
        # Both libraries let a class be imported that this torch is too old for, and refuse its use.
        does_not_import(error)
    except Exception as error:
        failure = classify(error, in_op=True)
        if failure.kind == "unsupported":
            raise failure from error
        raise
