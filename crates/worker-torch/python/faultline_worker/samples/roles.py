"""Which of a call's tensors may hold any values, and which only make sense with their own."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import torch

from .. import tensors
from ..check import kinds
from ..check.modes import Noting, reals
from ..check.steps import same
from .calls import Call, Unwritable, bits

# Of a tensor whose values are kept.
MOST_VALUES = 1 << 14
# In fewer values than this, an order may be chance.
TELLING = 4


def has_structure(tensor: Any) -> bool:
    """Sorted, symmetric or triangular, or rows that add up to 1."""
    values = tensor.detach().to(torch.cdouble).real
    if values.min() == values.max():
        return False
    is_sorted = values.shape[-1] >= TELLING and (values.diff() >= 0).all()
    is_matrix = values.dim() > 1 and min(values.shape[-2:]) > 1
    is_square = is_matrix and values.shape[-1] == values.shape[-2]
    is_triangular = is_matrix and (values.equal(values.tril()) or values.equal(values.triu()))
    sums = [own.sum(dim) for own in (values, values.exp()) for dim in range(values.dim())]
    adds_up = tensor.is_floating_point() and any(((own - 1).abs() < 1e-4).all() for own in sums)
    return bool(is_sorted or is_triangular or adds_up or (is_square and values.allclose(values.mT)))


def structured(calls: list[Call]) -> set[int]:
    """The places among the tensors at which most samples have a structure."""
    votes: dict[int, list[bool]] = defaultdict(list)
    for call in calls:
        for at, own in enumerate(call.tensors):
            if own.numel() >= TELLING:
                votes[at].append(has_structure(own))
    return {at for at, own in votes.items() if 2 * sum(own) > len(own)}


def role(tensor: Any, drawn: Any, is_structured: bool, is_first: bool) -> dict[str, Any]:
    """`range` for free values. Kept `values` repeat as the tensor grows, unless it `is_fixed`."""
    values = reals(tensor.detach()).flatten().double()
    is_inexact = tensor.is_floating_point() or tensor.is_complex()
    # Labels and masks have few values, and any tensor of integers but the first may be an index.
    are_labels = is_inexact and (not values.isfinite().all() or values.equal(values.round())) and not is_first
    found = {
        "shape": list(tensor.shape),
        "dtype": None if tensor.dtype == drawn else tensors.NAMES[tensor.dtype],
    }
    if (is_inexact or tensor.dtype == drawn) and not is_structured and not (are_labels and len(values)):
        ends = values[values.isfinite()].tolist() or [0.0]
        return {**found, "range": [min(ends), max(ends)]}
    if len(values) > MOST_VALUES:
        raise Unwritable("its samples have too many values that cannot be drawn anew")
    return {**found, "values": [bits(own) for own in values.tolist()], "is_fixed": is_structured}


def has_gradient(call: Call, place: int) -> bool:
    given = [own.detach().clone() for own in call.tensors]
    try:
        with torch.enable_grad():
            results = tensors.leaves(
                call.run([*given[:place], given[place].requires_grad_(), *given[place + 1 :]])
            )
            total = sum(reals(own).sum() for own in results if own.requires_grad)
            return torch.autograd.grad(total, given[place])[0] is not None
    except Exception:
        return False


def described(call: Call, drawn: Any, structured_places: set[int]) -> dict[str, Any]:
    state, noting = torch.get_rng_state(), Noting(widens=False)
    try:
        given = [own.detach().clone() for own in call.tensors]
        with noting:
            result = call.run(given)
    except Exception as error:
        raise Unwritable("torch refuses its own sample") from error
    results = tensors.leaves(result)
    if not torch.equal(state, torch.get_rng_state()) and "dropout" not in call.name:
        raise Unwritable("it draws random numbers")
    if not results or any(own.dtype not in tensors.NAMES for own in results):
        raise Unwritable("its result is no tensor of a dtype that the judge knows")
    computing = [own for own in noting.calls if kinds.computes(own.op)]
    return {
        "call": call.name,
        "drawn": tensors.NAMES[drawn],
        "args": [call.written(own) for own in call.args],
        "kwargs": {key: call.written(own) for key, own in call.kwargs.items()},
        "tensors": [
            {
                **role(own, drawn, at in structured_places, at == 0),
                "has_grad": has_gradient(call, at),
                "is_written": given[at]._version > 0 or not same(own, given[at]),
            }
            for at, own in enumerate(call.tensors)
        ],
        "results": [{"shape": list(own.shape), "dtype": tensors.NAMES[own.dtype]} for own in results],
        "is_list": isinstance(result, (list, tuple)),
        "kernels": sorted({own.name for own in computing}),
        "is_elementwise": bool(computing) and all(kinds.is_elementwise(own.op) for own in computing),
    }
