"""Ops that only one device or dtype has, as the public functions that they serve, with only their results."""

from __future__ import annotations

import re
from typing import Any, Callable

import torch

from ..trace.attention import written_out
from . import kinds

# Gives an argument of the op by its name.
Named = Callable[..., Any]


def attention(named: Named, *tensors: Any, sums: list[Any] | None = None) -> list[Any]:
    query, key, value = tensors or (named(name) for name in ("query", "key", "value"))
    mask, is_grouped = (
        named("attn_mask", named("attn_bias")),
        query.dim() > 3 and query.size(-3) != key.size(-3),
    )
    return [
        written_out(query, key, value, mask, 0.0, bool(named("is_causal")), named("scale"), is_grouped, sums)
    ]


def attention_backward(named: Named) -> list[Any]:
    with torch.enable_grad():
        tensors = [named(name).detach().requires_grad_() for name in ("query", "key", "value")]
        sums: list[Any] = []
        (result,), cotangent = attention(named, *tensors, sums=sums), named("grad_out", named("grad_out_"))
        logarithms = torch.cat(sums, -1)
        # A fused kernel takes its weights from these, rounded. The factor is 1, but in a run that rounds.
        cotangent = cotangent * (logarithms * (1 + 2**-50) - logarithms).detach().exp()[..., None]
        # It subtracts a sum over the result that it is given, so that one's roundings count too.
        excess = (cotangent * (result.detach() - named("out"))).sum(-1)
        return list(torch.autograd.grad([result, logarithms], tensors, [cotangent, excess]))


def lstm_layer(named: Named) -> list[Any]:
    x, hidden, cell = named("input"), named("hx_"), named("cx_")
    bias = named("weight2") + named("weight3") if named("has_biases") else 0
    outputs = {}
    for at in sorted(range(len(x)), reverse=named("reverse")):
        i, f, g, o = (x[at] @ named("weight0").T + hidden @ named("weight1").T + bias).chunk(4, -1)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        hidden = outputs[at] = o.sigmoid() * cell.tanh()
    return [torch.stack([outputs[at] for at in range(len(x))]), hidden, cell]


def batch_norm(named: Named) -> list[Any]:
    given = [named(name) for name in ("input", "weight", "bias", "running_mean", "running_var", "training")]
    momentum, eps = named("exponential_average_factor"), named("epsilon")
    return [torch.native_batch_norm(*given, momentum, eps)[0]]


FUNCTIONS: dict[str, Callable[[Named], list[Any]]] = {
    kinds.ATTENTION.pattern: attention,
    r"scaled_dot_product_\w+_attention(_for_cpu|_overrideable)?_backward": attention_backward,
    r"mkldnn_rnn_layer": lstm_layer,
    r"(cudnn|miopen)_batch_norm": batch_norm,
    r"softmax": lambda named: [named("self").softmax(named("dim"))],
    r"log_softmax": lambda named: [named("self").log_softmax(named("dim"))],
}


def function_of(op: Any) -> Callable[[Named], list[Any]] | None:
    name = kinds.plain_name(op)
    is_public = name.endswith("softmax") and not op.__name__.startswith("_")
    return next(
        (own for names, own in FUNCTIONS.items() if re.fullmatch(names, name) and not is_public), None
    )


def call(op: Any, args: Any, kwargs: Any) -> Any:
    function = function_of(op)
    if function is None:
        return op(*args, **kwargs)
    return function(lambda name, default=None: kinds.argument(op, args, kwargs, name, default))
