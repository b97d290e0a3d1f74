"""Attention as products and a softmax. The fused kernel has had the same bugs in every dtype."""

from __future__ import annotations

from typing import Any

import torch

# The scores that exist at one time.
BLOCK = 1 << 20


def written_out(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    sums: list[Any] | None = None,
) -> Any:
    """A fully masked row is NaN. `sums` gets the logarithm of each row's sum, in parts."""
    if enable_gqa:
        key, value = (own.repeat_interleave(query.size(-3) // own.size(-3), -3) for own in (key, value))
    queries, keys = query.size(-2), key.size(-2)
    query = query * (query.size(-1) ** -0.5 if scale is None else scale)
    step = max(16, BLOCK // max(1, keys * query.shape[:-2].numel()))
    parts = []
    for start in range(0, max(queries, 1), step):
        scores = query[..., start : start + step, :] @ key.transpose(-2, -1)
        mask = None if attn_mask is None else attn_mask.expand(*attn_mask.shape[:-2], queries, keys)
        mask = None if mask is None else mask[..., start : start + step, :]
        if mask is not None:
            scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
        if is_causal:
            later = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(start + 1)
            scores = scores.masked_fill(later, -torch.inf)
        weights = scores.softmax(-1)
        if sums is not None:
            sums.append(scores.logsumexp(-1))
        parts.append((torch.nn.functional.dropout(weights, dropout_p) if dropout_p else weights) @ value)
    return torch.cat(parts, -2)
