"""Cuts a large op into calls whose results lie side by side in its own, so that each reference is small."""

from __future__ import annotations

from typing import Any, Iterator

import torch

from . import kinds, replay

# Of all the tensors of a slice together.
MOST_VALUES = 1 << 22


def dimensions(
    step: dict[str, Any], given: dict[str, Any], result: Any
) -> Iterator[tuple[int, dict[str, int]]]:
    """Each of the result's along which it may be cut, with that of each input. All count from the last."""
    op = replay.op_of(step)
    name, every = kinds.plain_name(op), range(-result.dim(), 0)
    tensors = [own["tensor"] for own in step["args"] if isinstance(own, dict) and "tensor" in own]
    if kinds.PRODUCTS.fullmatch(name):
        first, second = tensors[:2] if name == "linear" else tensors[-2:]
        if first == second or min(given[first].dim(), given[second].dim()) < 2:
            return
        for dim in every:
            dims = {own: dim for own in given if own != {-1: first, -2: second}.get(dim)}
            yield dim, {**dims, second: -2} if name == "linear" and dim == -1 else dims
    elif kinds.ATTENTION.fullmatch(name):
        for dim in every[:-2]:
            if all(given[own].dim() == result.dim() for own in tensors[:3]):
                yield dim, dict.fromkeys(given, dim)
    elif kinds.SOFTMAX.fullmatch(name):
        across = (
            next(own["integer"] for own in step["args"] if "integer" in own) % result.dim() - result.dim()
        )
        yield from ((dim, dict.fromkeys(given, dim)) for dim in every if dim != across)
    elif kinds.is_elementwise(op):
        yield from ((dim, dict.fromkeys(given, dim)) for dim in every)


def of(call: dict[str, Any], given: dict[str, Any], made: list[Any]) -> Iterator[tuple[str, Any, list[Any]]]:
    """Words for each slice, its inputs and its results. A call that is small, or cannot be cut, is one."""
    step, size = call["steps"][0], sum(own.numel() for own in (*given.values(), *made))
    ways = []
    for dim, dims in dimensions(step, given, made[0]) if size > MOST_VALUES and replay.is_aten(step) else ():
        lengths = {name: given[name].size(own) for name, own in dims.items() if given[name].dim() >= -own}
        if set(lengths.values()) <= {1, made[0].size(dim)}:
            cut = {name: dims[name] for name, length in lengths.items() if length > 1}
            shared = sum(own.numel() for name, own in given.items() if name not in cut)
            ways.append((shared + (size - shared) // made[0].size(dim), dim, cut, shared))
    if not ways:
        yield "", given, made
        return
    _, dim, cut, shared = min(ways, key=lambda way: (max(way[0], MOST_VALUES // 8), way[1]))
    length = made[0].size(dim)
    count = max(1, length * max(MOST_VALUES - shared, MOST_VALUES // 2) // (size - shared))
    for start in range(0, length, count):
        part = min(count, length - start)
        inputs = {
            name: own.narrow(cut[name], start, part) if name in cut else own for name, own in given.items()
        }
        results = [torch.narrow(own, dim, start, part) if own.shape == made[0].shape else own for own in made]
        yield f"[{':, ' * (made[0].dim() + dim)}{start}:{start + part}]", inputs, results
