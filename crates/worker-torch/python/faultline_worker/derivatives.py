"""`grad` and `jvp`. An exported script carries what follows the imports."""

from __future__ import annotations

from typing import Any

import torch
from torch.autograd import forward_ad


def direction(like: Any, seed: int) -> Any:
    """Normal numbers in the tensor's shape and dtype."""
    kind = torch.cdouble if like.is_complex() else torch.double
    drawn = torch.randn(like.shape, generator=torch.Generator().manual_seed(seed), dtype=kind)
    return drawn.to(like.dtype).to(like.device)


def tracked(tensor: Any) -> tuple[Any, Any]:
    """What a gradient is taken for, and the tensor for later steps, which may overwrite it."""
    start = tensor if tensor.requires_grad else tensor.detach().requires_grad_()
    copy = start.clone()
    is_alike = (copy.stride(), copy.storage_offset()) == (start.stride(), start.storage_offset())
    return start, copy if is_alike else start


def gradients(result: Any, starts: Any, cotangent: Any, again: bool = False) -> Any:
    found = torch.autograd.grad(result, starts, cotangent, retain_graph=True, create_graph=again)
    return found if len(found) > 1 else found[0]


def with_tangent(tensor: Any, tangent: Any) -> Any:
    if forward_ad._current_level < 0:
        forward_ad.enter_dual_level()
    return forward_ad.make_dual(tensor, tangent.clone())


def tangent_of(result: Any) -> Any:
    tangent = forward_ad.unpack_dual(result).tangent
    if tangent is None:
        raise RuntimeError("the result does not depend on the tensors of `of`")
    return tangent.clone()
