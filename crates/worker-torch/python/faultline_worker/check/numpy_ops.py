"""The ops that NumPy has with the same meaning. Each takes the arguments of the dispatcher's op."""

from __future__ import annotations

import math
import operator
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Callable

import torch

from ..trace.calls import mapped, tensors_in
from . import special

SAME_NAME = (
    "abs ceil floor trunc sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh "
    "isnan isinf signbit "
    "fmod hypot copysign nextafter maximum minimum fmax fmin logaddexp logaddexp2 gcd lcm logical_not "
    "logical_and logical_or logical_xor bitwise_not bitwise_and bitwise_or bitwise_xor remainder floor_divide"
)
OTHER_NAME = (
    "neg:negative mul:multiply pow:power asin:arcsin acos:arccos atan:arctan atan2:arctan2 asinh:arcsinh "
    "acosh:arccosh atanh:arctanh eq:equal ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal "
    "conj_physical:conjugate"
)


@lru_cache(maxsize=None)
def elementwise() -> dict[str, Callable[..., Any]]:
    """Their arguments come in one dtype."""
    import numpy as np

    def divide(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
        if rounding_mode == "trunc":
            return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else np.trunc(x / y)
        return x // y if rounding_mode or x.dtype.kind in "iu" else x / y

    def universal(own: Any) -> Callable[..., Any]:
        return lambda *args: own(*args) if len(args) == own.nin else NotImplemented

    names = [(name, name) for name in SAME_NAME.split()] + [pair.split(":") for pair in OTHER_NAME.split()]
    return {
        **{name: universal(getattr(np, own)) for name, own in names},
        **{name: np.vectorize(getattr(math, name), "d") for name in ("erf", "erfc", "lgamma")},
        **{name: special.elementwise(name) for name in special.FUNCTIONS},
        "add": lambda x, y, *, alpha=1: x + (y if alpha == 1 else alpha * y),
        "sub": lambda x, y, *, alpha=1: x - (y if alpha == 1 else alpha * y),
        "div": divide,
        "round": lambda x: np.rint(x) if x.dtype.kind == "f" else x,
        "reciprocal": lambda x: 1 / x,
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sigmoid": lambda x: np.where(x.real < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x))),
    }


@lru_cache(maxsize=None)
def others() -> dict[str, Callable[..., Any]]:
    import numpy as np

    def over(own: Any) -> Callable[..., Any]:
        def reduction(x: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
            axes = dim if isinstance(dim, int) else tuple(dim) if dim else None
            return (
                own(x, axis=axes if x.ndim else None, keepdims=keepdim) if dtype is None else NotImplemented
            )

        return reduction

    def extreme(value: Any, place: Any) -> Callable[..., Any]:
        return lambda x, *dim: (over(value)(x, *dim), over(place)(x, *dim)) if dim else value(x)

    def sort(x: Any, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Any:
        order = np.argsort(np.flip(x, dim) if descending else x, dim, "stable")
        order = np.flip(x.shape[dim] - 1 - order, dim) if descending else order
        return np.take_along_axis(x, order, dim), order

    def topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
        return tuple(own.take(np.arange(k), dim) for own in sort(x, dim, largest))

    def gather(x: Any, dim: int, index: Any) -> Any:
        kept = tuple(slice(None if at == dim % x.ndim else size) for at, size in enumerate(index.shape))
        return np.take_along_axis(x[kept], index, dim)

    def scale(shape: Any, dim: Any, normalization: int) -> Any:
        return math.prod(shape[own] for own in dim) ** (-normalization / 2)

    def fft_c2c(x: Any, dim: Any, normalization: int, forward: bool) -> Any:
        whole = np.fft.fftn(x, axes=dim) if forward else np.fft.ifftn(x, axes=dim, norm="forward")
        return whole * scale(x.shape, dim, normalization)

    def fft_r2c(x: Any, dim: Any, normalization: int, onesided: bool) -> Any:
        return (np.fft.rfftn if onesided else np.fft.fftn)(x, axes=dim) * scale(x.shape, dim, normalization)

    def fft_c2r(x: Any, dim: Any, normalization: int, last: int) -> Any:
        whole = np.fft.irfftn(x, [*(x.shape[own] for own in dim[:-1]), last], dim, "forward")
        return whole * scale(whole.shape, dim, normalization)

    def svd(x: Any, full_matrices: bool = False, compute_uv: bool = True) -> Any:
        return np.linalg.svd(x, full_matrices) if compute_uv else (None, np.linalg.svd(x, compute_uv=False))

    def eigh(x: Any, side: str = "L", compute_v: bool = True) -> Any:
        return np.linalg.eigh(x, side) if compute_v else (np.linalg.eigvalsh(x, side),)

    def solve(a: Any, b: Any) -> Any:
        return (np.linalg.solve(a, b[..., None])[..., 0] if b.ndim < a.ndim else np.linalg.solve(a, b),)

    def with_product(product: Any) -> Callable[..., Any]:
        return lambda x, a, b, *, beta=1, alpha=1: alpha * product(a, b) + (beta * x if beta else 0)

    def scattering(combine: Any) -> Callable[..., Any]:
        def scatter(x: Any, dim: int, index: Any, source: Any) -> Any:
            result, places = x.copy(), list(np.indices(index.shape))
            values = source[tuple(places)] if np.ndim(source) else source
            places[dim] = index
            combine(result, tuple(places), values)
            return result

        return scatter

    def index_put(x: Any, indices: Any, values: Any, accumulate: bool = False) -> Any:
        result, places = x.copy(), tuple(slice(None) if own is None else own for own in indices)
        (np.add.at if accumulate else operator.setitem)(result, places, values)
        return result

    def searchsorted(edges: Any, x: Any, *, right: bool = False, side: Any = None, **more: Any) -> Any:
        is_plain = "sorter" not in more and not np.isnan(x).any() and not np.isnan(edges).any()
        return (
            np.searchsorted(edges, x, side or ("right" if right else "left")) if is_plain else NotImplemented
        )

    def vector_norm(x: Any, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Any:
        if not 1 <= ord < math.inf or not np.isfinite(x).all() or x.size > 1 << 22:
            return NotImplemented
        # So that no power overflows.
        largest = over(np.max)(abs(x), dim, True)
        total = over(np.sum)((abs(x) / np.where(largest > 0, largest, 1)) ** ord, dim, keepdim)
        return total ** (1 / ord) * largest.reshape(np.shape(total))

    def nan_to_num(x: Any, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Any:
        return np.nan_to_num(x, nan=nan or 0, posinf=posinf, neginf=neginf)

    def running(own: Any) -> Callable[..., Any]:
        return lambda x, dim: own(x, dim)

    return {
        **{
            name: over(getattr(np, name))
            for name in ("sum", "prod", "mean", "amax", "amin", "argmax", "argmin")
        },
        **{own.__name__: own for own in (sort, topk, gather, fft_c2c, fft_r2c, fft_c2r)},
        **dict.fromkeys(("mm", "bmm", "mv", "dot"), lambda x, y: x @ y),
        **{own.__name__: own for own in (index_put, searchsorted, nan_to_num)},
        **dict.fromkeys(("addmm", "addmv", "baddbmm"), with_product(np.matmul)),
        "addbmm": with_product(lambda a, b: (a @ b).sum(0, dtype=a.dtype)),
        "linalg_vector_norm": vector_norm,
        "scatter": scattering(operator.setitem),
        "scatter_add": scattering(np.add.at),
        "bincount": lambda x, weights=None, minlength=0: np.bincount(x, weights, minlength),
        "linalg_cross": lambda x, y, *, dim=-1: np.cross(x, y, axis=dim),
        "max": extreme(np.max, np.argmax),
        "min": extreme(np.min, np.argmin),
        "cumsum": running(np.cumsum),
        "cumprod": running(np.cumprod),
        "logcumsumexp": running(np.logaddexp.accumulate),
        "where": lambda condition, x, y: np.where(condition, x, y),
        "nonzero": np.argwhere,
        "arange": lambda *ends, **_: (
            np.arange(*ends) if {type(own) for own in ends} == {int} else NotImplemented
        ),
        "index_select": lambda x, dim, index: x.take(index.reshape(-1), dim),
        "index": lambda x, indices: x[tuple(slice(None) if own is None else own for own in indices)],
        "masked_select": lambda x, mask: np.extract(*np.broadcast_arrays(mask, x)),
        "cat": lambda tensors, dim=0: np.concatenate(tensors, dim),
        "flip": lambda x, dims: np.flip(x, tuple(dims)),
        "rev": lambda x, dims: np.flip(x, tuple(dims)),
        "linalg_svd": svd,
        "linalg_eigh": eigh,
        "linalg_qr": lambda x, mode="reduced": np.linalg.qr(x, mode) if mode != "r" else NotImplemented,
        "linalg_det": lambda x: (np.linalg.det(x),),
        "linalg_inv_ex": lambda x: (np.linalg.inv(x),),
        "linalg_cholesky_ex": lambda x: (np.linalg.cholesky(x),),
        "linalg_solve_ex": solve,
    }


@lru_cache(maxsize=None)
def has_numpy() -> bool:
    return find_spec("numpy") is not None


def run(name: str, op: Any, args: Any, kwargs: Any) -> Any:
    """The kernel's own results, with NumPy's values in them; or `NotImplemented`, and nothing has changed."""
    if not has_numpy() or not (name in elementwise() or name in others()):
        return NotImplemented
    import numpy as np

    written = {own.name for own in op._schema.arguments if own.alias_info and own.alias_info.is_write}
    named = {key: own for key, own in kwargs.items() if key not in written and own is not None}
    # On copies, for the dtypes and shapes alone.
    spare = mapped(lambda own: own.clone() if isinstance(own, torch.Tensor) else own, (args, kwargs))
    shaped = op(*spare[0], **spare[1])
    forms = list(shaped) if isinstance(shaped, tuple) else [shaped]
    try:
        given = mapped(
            lambda own: own.detach().resolve_conj().resolve_neg().numpy() if tensors_in(own) else own, args
        )
        with np.errstate(all="ignore"):
            if name in elementwise():
                kind = torch.result_type(*args) if len(args) == 2 else args[0].dtype
                is_promoted = forms[0].is_floating_point() and not (kind.is_floating_point or kind.is_complex)
                own_kind = torch.empty(0, dtype=forms[0].dtype if is_promoted else kind).numpy().dtype
                found = elementwise()[name](*(np.asarray(own).astype(own_kind) for own in given), **named)
            else:
                found = others()[name](*given, **named)
        if found is NotImplemented:
            return NotImplemented
        listed = found if isinstance(found, tuple) else (found,)
        values = {at: torch.from_numpy(np.array(own)) for at, own in enumerate(listed) if own is not None}
    except Exception:
        return NotImplemented
    if any(at >= len(forms) or own.shape != forms[at].shape for at, own in values.items()):
        return NotImplemented
    result = op(*args, **kwargs) if written else shaped
    for at, own in values.items():
        (result[at] if isinstance(result, tuple) else result).copy_(own)
    return result
