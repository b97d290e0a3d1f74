"""An honest narrow run of a model: f32 arithmetic, rounded wherever a tensor enters or leaves a module."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Mapping

import torch

from ..runtime import Runtime
from . import reference
from .calls import mapped

# Whole models have sums of thousands of terms, which every kernel adds in an order of its own.
F32_ROUNDINGS = 128


def jittered(value: Any) -> Any:
    """Each element up or down by what the roundings inside right f32 kernels may amount to."""
    generator = torch.Generator().manual_seed(value.numel())
    signs = torch.randint(2, value.shape, generator=generator) * 2 - 1
    return value * (1 + torch.finfo(torch.float32).eps / 2 * F32_ROUNDINGS * signs.to(value.dtype))


@contextmanager
def rounded(runtime: Runtime, models: Mapping[str, Any], dtype: Any) -> Iterator[None]:
    def narrow(value: Any) -> Any:
        # A vector is a timestep or a size, which models keep wide.
        if dtype is None or not reference.is_float(value) or value.dim() < 2:
            return value
        return jittered(value) if dtype == torch.float32 else value.to(dtype).to(value.dtype)

    def leave(_module: Any, _args: Any, result: Any) -> Any:
        runtime.beat()
        return mapped(narrow, result)

    with ExitStack() as undo:
        for module in (module for model in models.values() for module in model.modules()):
            undo.enter_context(module.register_forward_pre_hook(lambda _, args: mapped(narrow, args)))
            undo.enter_context(module.register_forward_hook(leave))
        yield
