"""Which of a call's sizes can grow together. torch is asked, by trying."""

from __future__ import annotations

from typing import Any, Iterator, List, Tuple

from .. import tensors
from .calls import Call

# Each as the place of a tensor, and one of its dimensions.
Dims = List[Tuple[int, int]]
MOST_AXES, LARGEST_TRIED = 8, 1 << 17


def grown(tensor: Any, shape: list[int]) -> Any:
    """With its values over and over."""
    count = 1
    for size in shape:
        count *= size
    if count > LARGEST_TRIED:
        raise ValueError("too large to try")
    flat = tensor.detach().flatten()
    return flat.repeat(count // max(len(flat), 1) + 1)[:count].view(shape)


def candidates(call: Call, first: tuple[int, int], free: Dims) -> Iterator[Dims]:
    """From the likeliest. The same dimension of all tensors comes first, since one alone may broadcast."""

    def from_the_end(slot: tuple[int, int]) -> int:
        return int(call.tensors[slot[0]].dim() - slot[1])

    size = call.tensors[first[0]].shape[first[1]]
    others = [own for own in free if own != first and call.tensors[own[0]].shape[own[1]] == size]
    aligned = [own for own in others if from_the_end(own) == from_the_end(first)]
    elsewhere = [own for own in others if own[0] != first[0]]
    yield from ([first, *aligned], [first], [first, *(own for own in others if own[1] == first[1])])
    yield from ([first, own] for own in others[:8])
    yield from ([first, *elsewhere], [first, *others])


def fits_on_meta(call: Call, shapes: list[list[int]], sizes: dict[int, int] | None) -> bool:
    try:
        call.run([own.new_empty(shape, device="meta") for own, shape in zip(call.tensors, shapes)], sizes)
    except Exception:
        return False
    return True


def result_shapes(call: Call, dims: Dims, size: int, with_numbers: bool) -> list[list[int]] | None:
    """Where those dimensions are twice as long."""
    shapes = [list(own.shape) for own in call.tensors]
    for at, dim in dims:
        shapes[at][dim] *= 2
    sizes = {size: 2 * size} if with_numbers else None
    try:
        result = call.run(list(map(grown, call.tensors, shapes)), sizes)
    except Exception:
        return None
    # Some kernels read past a tensor that is too short. What works out their shapes is more careful.
    before = [list(own.shape) for own in call.tensors]
    if len(shapes) > 1 and not fits_on_meta(call, shapes, sizes) and fits_on_meta(call, before, None):
        return None
    return [list(own.shape) for own in tensors.leaves(result)]


def axes_of(call: Call, described: dict[str, Any]) -> list[dict[str, Any]]:
    """Each has its `dims`, whether integers of its size grow too, and how the results' sizes then rise."""
    roles, before = described["tensors"], [own["shape"] for own in described["results"]]
    if any(not own.numel() for own in call.tensors):
        return []
    free = [
        (at, dim)
        for at, own in enumerate(roles)
        if not own.get("is_fixed")
        for dim in range(len(own["shape"]))
    ]
    found: list[dict[str, Any]] = []
    while free and len(found) < MOST_AXES:
        first = free.pop()
        size, tried = roles[first[0]]["shape"][first[1]], []
        # Smaller numbers are as likely to be a dimension or a stride.
        for with_numbers in (False, True) if size > 3 else (False,):
            for dims in candidates(call, first, free):
                if (dims, with_numbers) in tried or (found and first in found[-1]["dims"]):
                    continue
                tried.append((dims, with_numbers))
                after = result_shapes(call, dims, size, with_numbers)
                if after is not None and list(map(len, after)) == list(map(len, before)):
                    rises = [[new - old for new, old in zip(*pair)] for pair in zip(after, before)]
                    found.append({"size": size, "dims": dims, "with_numbers": with_numbers, "rises": rises})
                    free = [own for own in free if own not in dims]
    return found
