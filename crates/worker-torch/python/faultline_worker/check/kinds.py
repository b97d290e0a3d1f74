"""What kind of op a name is, where torch's tags and schemas do not say. Names have no `_` at the ends."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import torch

# Their results hold whatever was in memory.
UNINITIALISED = re.compile(r"(new_)?empty(_like|_strided|_permuted)?|resize(_as)?")
# In a wider dtype these mean something else: they see bits, or take a default from the dtype's range.
DTYPE_BOUND = re.compile(
    r"nextafter|nan_to_num|(linalg_)?(pinv|pinverse|matrix_rank|lstsq)|view_dtype|view_copy_dtype"
    r"|(fused_)?rms_norm|fake_quantize.*|quantize.*|.*_scaled_mm|scaled_mm|weight_int\dpack_mm|amp_.*"
)
# On a contiguous copy these mean something else.
LAYOUT_BOUND = re.compile(
    r"as_strided.*|(sym_)?(stride|storage_offset)|is_contiguous|set|is_set_to|is_conj|is_neg"
)
# These move or make values, and compute none.
MOVES = re.compile(
    r"clone|copy|to_copy|convert_element_type|copy_to|lift_fresh.*|local_scalar_dense|item|scalar_tensor|detach"
    r"|(new_)?(empty|zeros|ones|full)(_like|_strided|_permuted)?|fill|zero|unsafe_view|reshape_alias|resize"
    r"|linalg_check_errors|broadcast_in_dim|view_of|split_dim|collapse_view|as_strided|transpose|squeeze|slice|conj"
)
# These round nothing, so they have to see their arguments as they are.
EXACT = re.compile(
    r"eq|ne|lt|le|gt|ge|equal|isnan|is(pos|neg)?inf|signbit|sign|floor|ceil|trunc|fmod|nonzero|count_nonzero"
    r"|where|masked_(fill|select)|index(_select)?|gather|cat|stack|flip|roll|tri[lu]|relu|abs|neg|any|all"
    r"|(arg|a|cum)?(max|min)(imum)?|aminmax|sort|topk|kthvalue|unique.*|searchsorted|bucketize|logical_.*"
    r"|(adaptive_)?max_pool\dd(_with_indices)?"
)
# These give floats for integers.
MAKES_FLOATS = re.compile(
    r"a?(sin|cos|tan)h?|(exp|log|erf|special_|fft_).*|r?sqrt|sigmoid|reciprocal|sinc|([dl]i?|poly)gamma"
)
# At a singular matrix these give infinity or NaN, and one rounding away from it any number.
FACTORISES = re.compile(r"linalg_(slogdet|det|lu.*|solve.*|inv.*|cholesky.*|svd|eig.*)")
# These give values of about 1, whatever they are given.
NORMALISES = re.compile(r".*(layer|group|batch|instance)_norm.*")
# Their derivative is, on purpose, not the slope of their values; or is that only along symmetric matrices,
# or within one stair.
SURROGATE = re.compile(
    r"detach|fake_quantize.*|embedding.*|(linalg_)?(cholesky.*|eig.*|svd|ldl.*|matrix_sqrth)|ctc_loss|.*_backward"
    r"|native_dropout|round|floor(_divide)?|ceil|trunc|remainder|fmod|gaussian_nll_loss|cosine_similarity"
)
# Where an index is repeated, any of its values may be the one that stays.
LAST_WRITE_WINS = re.compile(r"scatter|index_copy|put|index_put(_impl)?|max_unpool\dd")


PRODUCTS = re.compile(r"b?mm|addmm|baddbmm|matmul|linear")
ATTENTION = re.compile(r"scaled_dot_product_(\w+_)?attention(_for_cpu|_math_for_mps|_overrideable)?")
SOFTMAX = re.compile(r"(safe_|log_)?softmax(_backward_data)?")


# The results after the first are the kernel's notes for its backward pass, and may hold anything.
HAS_WORKSPACE = re.compile(
    r"ctc_loss|embedding_bag(_forward_only)?|(log_sigmoid|nll_loss(2d)?|multilabel_margin_loss)_forward"
    r"|linalg_(det|solve_ex)|(cudnn|miopen)_ctc_loss"
)


def promised_results(name: str) -> int | None:
    """How many of an op's results mean the same on every backend; `None` for all."""
    return 1 if HAS_WORKSPACE.fullmatch(name) else 2 if name == "linalg_slogdet" else None


def is_elementwise(op: Any) -> bool:
    is_copy = plain_name(op) in ("to", "to_copy", "copy", "clone", "contiguous", "fill", "zero")
    return is_copy or getattr(torch.Tag, "pointwise", None) in op.tags


def can_be_sliced(op: Any) -> bool:
    return is_elementwise(op) or any(own.fullmatch(plain_name(op)) for own in (PRODUCTS, ATTENTION, SOFTMAX))


def short_name(name: str) -> str:
    """`linalg_svd` for `torch.linalg.svd`, as for `torch.ops.aten.linalg_svd.default`."""
    parts = name.split(".")
    if len(parts) < 3 or parts[1] == "ops":
        return parts[min(3, len(parts) - 1)].strip("_")
    return (f"{parts[1]}_" if parts[1] in ("linalg", "fft", "special") else "") + parts[-1].strip("_")


@lru_cache(maxsize=None)
def plain_name(op: Any) -> str:
    """`add` for `aten.add_.Tensor`."""
    name = str(op.overloadpacket.__name__).strip("_")
    return f"{name}_dtype" if name.startswith("view") and op.__name__.endswith(".dtype") else name


def is_view(op: Any) -> bool:
    returns = op._schema.returns
    return any(own.alias_info is not None and not own.alias_info.is_write for own in returns)


@lru_cache(maxsize=None)
def computes(op: Any) -> bool:
    return not (is_view(op) or MOVES.fullmatch(plain_name(op)))


def argument(op: Any, args: Any, kwargs: Any, name: str, default: Any = None) -> Any:
    for at, own in enumerate(op._schema.arguments):
        if own.name == name:
            return args[at] if at < len(args) else kwargs.get(name, own.default_value)
    return default
