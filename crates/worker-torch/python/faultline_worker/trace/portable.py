"""The calls that faultline's own f64 reference knows. It shares no kernel with torch."""

from __future__ import annotations

from typing import Any, Callable, Optional, Tuple

import torch

# An op as the protocol writes it, and its tensors.
Known = Tuple["dict[str, Any]", "list[Any]"]
Call = Optional[Known]

UNARY = (
    "exp log log1p sqrt tanh sigmoid relu silu neg abs sin cos erf rsqrt reciprocal floor round mish "
    "hardswish"
)
BINARY = "add sub mul div maximum minimum"
PRODUCTS = "matmul dot mv"


def unary(kind: str) -> Callable[..., Call]:
    return lambda input, inplace=False: ({"kind": kind}, [input])


def binary(kind: str) -> Callable[..., Call]:
    return lambda input, other: ({"kind": kind}, [input, other])


def over_rows(kind: str) -> Callable[..., Call]:
    def call(input: Any, dim: int, *, _stacklevel: int = 3, dtype: Any = None) -> Call:
        return ({"kind": kind}, [input]) if dim in (-1, input.dim() - 1) else None

    return call


def gelu(input: Any, approximate: str = "none") -> Call:
    return {"kind": "gelu" if approximate == "none" else "gelu_tanh"}, [input]


def softshrink(input: Any, lambd: float = 0.5) -> Call:
    return {"kind": "softshrink", "lambd": float(lambd)}, [input]


def linear(input: Any, weight: Any, bias: Any = None) -> Call:
    return {"kind": "linear"}, [input, weight, *([] if bias is None else [bias])]


def layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Call:
    op = {"kind": "layer_norm", "eps": float(eps), "weight": weight is not None, "bias": bias is not None}
    given = [tensor for tensor in (input, weight, bias) if tensor is not None]
    return (op, given) if len(normalized_shape) == 1 else None


ADAPTERS: dict[str, Callable[..., Call]] = {
    **{name: unary(name) for name in UNARY.split()},
    **{name: binary(name) for name in f"{BINARY} {PRODUCTS}".split()},
    **{name: binary("matmul") for name in ("mm", "bmm")},
    **{name: over_rows(name) for name in ("softmax", "log_softmax", "cumsum", "cumprod")},
    **{own.__name__: own for own in (gelu, softshrink, linear, layer_norm)},
}


def find(name: str, args: Any, kwargs: Any, dtype: Any) -> Call:
    """`None` unless the reference has this very call. The runner may still refuse its shapes."""
    try:
        call = ADAPTERS[name](*args, **kwargs)
    except (KeyError, TypeError):
        return None
    if call is None or not all(isinstance(own, torch.Tensor) and own.dtype == dtype for own in call[1]):
        return None
    return call
