"""Results that are not unique are judged by what they promise."""

from __future__ import annotations

import re
from typing import Any, Callable

import torch

from ..tensors import leaves
from . import kinds
from .modes import Called, is_inexact, widest
from .reference import alike

PICKS = re.compile(r"topk|sort|(arg|cum)?(max|min)|kthvalue|(nan)?median|mode")
SORTS = re.compile(r"topk|(arg)?sort|kthvalue|(nan)?median|mode")
POOLS = re.compile(r"(adaptive_|fractional_)?max_pool(\d)d(_with_indices)?")
BETWEEN_INTEGERS = re.compile(r"threshold|hardtanh|upsample_(bi|tri)?(linear|cubic).*")
# Arguments that pick one of three ways by its number.
CHOICES = ("mode", "interpolation_mode", "padding_mode", "reduction", "normalization")
# They have many right answers, and no product to check them by.
AMBIGUOUS = re.compile(r"linalg_(eig|lu.*|ldl.*)|geqrf|linalg_(svd|eigh|qr)")


def last_computed(calls: list[Called]) -> Called | None:
    return next((call for call in reversed(calls) if kinds.computes(call.op)), None)


def is_unsorted(call: Called | None) -> bool:
    return call is not None and call.name == "topk" and not call.argument("sorted")


def tied(call: Called | None, indices: Any, truth: Any, place: int) -> tuple[Any, Any] | None:
    """For an op's indices: where they are as good as the true ones, and where others might be."""
    if call is None or indices.dtype != torch.int64 or indices.shape != truth.shape or not truth.numel():
        return None
    pool, values, dim = POOLS.fullmatch(call.name), call.args[0], call.argument("dim")
    if pool:
        values, dim = values.flatten(-int(pool[2])), -1
    elif not PICKS.fullmatch(call.name) or call.argument("stable"):
        return None
    elif dim is None or not values.dim():
        values, dim = values.flatten(), 0
    if values.dtype == torch.int64 and place == 0 and not call.name.startswith("arg"):
        # It may be the values that were picked, and not their indices.
        picked = leaves(call.op(*call.args, **call.kwargs))[0]
        if torch.equal(picked.flatten(), truth.flatten()):
            return None
    rows = values.movedim(dim, -1).reshape(-1, values.shape[dim])
    sizes = [-1 if at == dim % values.dim() else size for at, size in enumerate(values.shape)]
    own, true = (x.reshape(sizes).movedim(dim, -1).reshape(len(rows), -1) for x in (indices, truth))
    inside, picked = own.clamp(0, rows.shape[1] - 1), rows.gather(1, true)
    is_good = (own == inside) & alike(rows.gather(1, inside), picked)
    if call.name in ("topk", "sort"):
        counts = torch.zeros(rows.shape, dtype=torch.int64).scatter_add(1, inside, torch.ones_like(inside))
        is_good &= counts.gather(1, inside) == 1
    elif call.name.startswith("cum"):
        is_good &= own <= torch.arange(own.shape[1])
    ordered, picked = (x.double().nan_to_num(float("inf")).contiguous() for x in (rows, picked))
    first, end = (torch.searchsorted(ordered.sort().values, picked, right=right) for right in (False, True))
    moved_shape = truth.reshape(sizes).movedim(dim, -1).shape
    good, many = (
        x.reshape(moved_shape).movedim(-1, dim).reshape(truth.shape) for x in (is_good, end - first > 1)
    )
    return good, many


def in_order(call: Called, results: list[Any]) -> list[Any]:
    """An unsorted `topk`, sorted."""
    order = results[0].to(widest(results[0].dtype)).sort(dim=call.argument("dim"), stable=True).indices
    return [own.gather(call.argument("dim"), order) if own.shape == order.shape else own for own in results]


def svd(u: Any, s: Any, vh: Any) -> dict[str, Any]:
    rank = s.shape[-1]
    product = (u[..., :rank] * s[..., None, :]) @ vh[..., :rank, :]
    return {"singular values": s, "product": product, "U^H U": u.mH @ u, "V^H V": vh @ vh.mH}


def eigh(values: Any, vectors: Any) -> dict[str, Any]:
    product = (vectors * values[..., None, :]) @ vectors.mH
    return {"eigenvalues": values, "product": product, "Q^H Q": vectors.mH @ vectors}


def eigenvalues(values: Any) -> dict[str, Any]:
    return {"eigenvalues' parts": torch.stack([own.sort().values for own in (values.real, values.imag)], -2)}


def eig(values: Any, vectors: Any) -> dict[str, Any]:
    product = torch.linalg.solve(vectors, vectors * values[..., None, :], left=False)
    return {**eigenvalues(values), "product": product, "lengths": torch.linalg.vector_norm(vectors, dim=-2)}


def qr(q: Any, r: Any) -> dict[str, Any]:
    if not q.numel():
        return {"R^H R": r.mH @ r, "lower part": r.tril(-1)}
    return {"product": q @ r, "Q^H Q": q.mH @ q, "lower part": r.tril(-1)}


def lu(p: Any, lower: Any, upper: Any) -> dict[str, Any]:
    product = lower.tril() @ upper.triu()
    return {"product": p @ product if p.numel() else product}


def lu_factor(packed: Any, pivots: Any, *_: Any) -> dict[str, Any]:
    return lu(*torch.lu_unpack(packed, pivots))


# By the last part of a call's name, and for `svd` by its module too.
FACTORISATIONS: dict[str, Callable[..., dict[str, Any]]] = {
    "linalg_svd": svd,
    "svd": lambda u, s, v: svd(u, s, v.mH),
    "linalg_eigh": eigh,
    "linalg_eig": eig,
    "linalg_eigvals": eigenvalues,
    "linalg_qr": qr,
    "qr": qr,
    "linalg_lu": lu,
    **dict.fromkeys(("lu", "linalg_lu_factor", "linalg_lu_factor_ex"), lu_factor),
}


def may_repeat_a_write(call: Called) -> bool:
    """Whether it puts two values into one place."""
    if (
        not kinds.LAST_WRITE_WINS.fullmatch(call.name)
        or call.argument("accumulate")
        or call.argument("reduce")
    ):
        return False
    index = call.argument("index", call.argument("indices"))
    if call.name == "scatter":
        return bool(
            index.dim()
            and (index.sort(call.argument("dim")).values.diff(dim=call.argument("dim")) == 0).any()
        )
    parts = [own for own in (index if isinstance(index, (list, tuple)) else [index]) if own is not None]
    if any(own.dtype in (torch.bool, torch.uint8) for own in parts):
        return len(parts) > 1
    places = torch.stack([own.flatten() for own in torch.broadcast_tensors(*parts)], 1)
    return bool(
        places.numel() and (len(places.unique(dim=0)) < len(places) or places.min() < 0 <= places.max())
    )


def sorts_equal_values(call: Called) -> bool:
    """To move one of three equal values moves no result, so differences cannot tell the derivative."""
    if not SORTS.fullmatch(call.name) or not call.args[0].is_floating_point():
        return False
    return bool(call.args[0].double().unique().numel() < call.args[0].numel())


def has_no_slope_to_measure(call: Called) -> bool:
    """Its derivative is that of a stair, or of two pieces that meet in a straight line."""
    is_joined = call.name.endswith("shrink") and call.argument("lambd") == 0
    return is_joined or sorts_equal_values(call) or bool(call.argument("rounding_mode"))


def ends_its_bags_early(call: Called) -> bool:
    if not call.name.startswith("embedding_bag") or not call.argument("include_last_offset"):
        return False
    return bool(call.argument("offsets")[-1] != call.argument("indices").numel())


def has_no_room_for_a_multiple(call: Called) -> bool:
    if call.name != "lcm" or not all(own.numel() for own in call.args):
        return False
    largest = (call.args[0].double() * call.args[1].double()).abs().max()
    return bool(largest > torch.iinfo(torch.result_type(*call.args)).max)


def casts_past_the_range(call: Called) -> bool:
    """From a float to an integer, which C leaves undefined."""
    source, dtype = (call.args[1], call.args[0].dtype) if call.name == "copy" else (None, None)
    if call.name == "to_copy":
        source, dtype = call.args[0], call.kwargs.get("dtype")
    if not isinstance(source, torch.Tensor) or not source.is_floating_point() or dtype in (None, torch.bool):
        return False
    if dtype.is_floating_point or dtype.is_complex:
        return False
    return not bool(((source > torch.iinfo(dtype).min - 1.0) & (source < torch.iinfo(dtype).max + 1.0)).all())


def compares_past_the_range(call: Called) -> bool:
    """An integer tensor with a number, which torch wraps round."""
    if call.name not in ("eq", "ne", "lt", "le", "gt", "ge") or type(call.args[1]) is not int:
        return False
    dtype = call.args[0].dtype
    is_integer = not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)
    return is_integer and not torch.iinfo(dtype).min <= call.args[1] <= torch.iinfo(dtype).max


def takes_the_nearest_pixel(call: Called) -> bool:
    return call.name.startswith("grid_sampler") and bool(call.argument("interpolation_mode") == 1)


def rounds_to_integers(call: Called) -> bool:
    if not BETWEEN_INTEGERS.fullmatch(call.name) or is_inexact(call.args[0]):
        return False
    return "upsample" in call.name or any(type(own) is float and own % 1 for own in call.args)


def leaves_its_domain(call: Called) -> bool:
    """Where its documentation promises nothing, and nothing checks."""
    choices = (call.argument(name) for name in CHOICES)
    if any(type(own) is int and own not in range(3) for own in choices):
        return True
    if call.name == "mvlgamma":
        return bool((call.args[0] <= (call.args[1] - 1) / 2).any())
    if call.name == "soft_margin_loss":
        return bool((call.args[1].abs() != 1).any())
    if call.name.startswith("multilabel_margin_loss"):
        # Each row names a set of classes, and ends at its first -1.
        rows = torch.atleast_2d(call.argument("target"))
        named = rows.where((rows >= 0).cumprod(1).bool(), -1 - torch.arange(rows.shape[1]))
        return bool((named.sort().values.diff() == 0).any())
    if call.name == "polygamma":
        values = call.argument("self").double()
        return bool(((values <= 0) & (values == values.round())).any())
    if call.name == "pow":
        base, exponent = (torch.as_tensor(own) for own in call.args[:2])
        return (base.is_complex() or exponent.is_complex()) and bool((base == 0).any())
    if call.name not in ("searchsorted", "bucketize"):
        return False
    edges, order = call.argument("sorted_sequence", call.argument("boundaries")), call.argument("sorter")
    edges = edges if order is None else edges.gather(-1, order)
    return bool(edges.dim() and (edges[..., 1:] < edges[..., :-1]).any())


def divides_zero_by_zero(call: Called) -> bool:
    return call.name == "div" and bool(torch.as_tensor((call.args[0] == 0) & (call.args[1] == 0)).any())


def why_its_dtype_is_too_narrow(calls: list[Called], truths: list[Any], dtype: Any) -> str | None:
    limits = torch.finfo(dtype)
    for call in calls:
        if call.name == "linalg_matrix_exp" and any((own.abs() > limits.max).any() for own in truths):
            return "part of its true result does not fit its dtype, which spoils the rest"
        if (
            call.name == "round"
            and (call.args[0].abs() * 10.0 ** call.argument("decimals", 0) > limits.max).any()
        ):
            return "it overflows in the way that its documentation warns of"
        if call.name.startswith("special_shifted_") and (torch.as_tensor(call.args[0]).abs() < 0.01).any():
            return "it rounds 2x - 1 first, which loses the digits of a small x"
        if call.name == "logit" and 0 < (call.argument("eps") or 0) < limits.eps:
            return "its dtype cannot tell 1 - eps from 1"
    return None


def scales_bags_by_frequency(call: Called) -> bool:
    return call.name.startswith("embedding_bag") and bool(call.argument("scale_grad_by_freq"))


def sorts_into_bins(call: Called) -> bool:
    return call.name.startswith("hist")


DOUBTS: list[tuple[Callable[[Called], bool], str]] = [
    (may_repeat_a_write, "it writes one place twice, and either value may stay"),
    (takes_the_nearest_pixel, "it takes the nearest pixel, which one rounding may change"),
    (sorts_into_bins, "one rounding may move a value to the next bin"),
    (scales_bags_by_frequency, "its reference, torch on the CPU, miscounts how often each index occurs"),
    (ends_its_bags_early, "its last offset is not the count of its indices, as it has to be"),
    (has_no_room_for_a_multiple, "its result may not fit its dtype"),
    (casts_past_the_range, "it casts a value to an integer dtype that has no room for it"),
    (rounds_to_integers, "nothing says how it rounds a fraction to an integer"),
    (leaves_its_domain, "its arguments are outside the domain in which its result is defined"),
]


def why_others_may_be_right(calls: list[Called]) -> str | None:
    after_a_rounding = [call for call in calls if kinds.computes(call.op)][1:]
    if any(map(divides_zero_by_zero, after_a_rounding)):
        return "it divides 0 by 0, and one rounding before that gives any number"
    return next((why for applies, why in DOUBTS if any(map(applies, calls))), None)
