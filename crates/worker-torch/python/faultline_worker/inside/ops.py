"""What the schema and the tags of one of the dispatcher's ops say."""

from __future__ import annotations

import re
from typing import Any

import torch

from ..check import kinds
from ..trace.calls import tensors_in

# They write running statistics, and do not declare it.
UNDECLARED_WRITES = re.compile(r"(native_|cudnn_|miopen_)?batch_norm(_impl_index)?|instance_norm")
# Bookkeeping, and in inference mode the composite ops that only move values.
NO_WORK = re.compile(
    r"record_stream|set|is_\w+|sym_\w+|size|stride|numel|dim|has_compatible_shallow_copy_type|pin_memory"
    r"|.*assert.*|fused_sdp_choice|use_cudnn.*|efficientzerotensor|lift.*|nested_tensor.*|local_scalar_dense|item"
    r"|linalg_check_errors|unsafe_view|unsafe_(split|chunk).*"
)
# At these, attention, dropout and recurrent layers draw nothing, though they are tagged as random.
PROBABILITIES = ("dropout_p", "dropout")
MAY_BE_COARSE = re.compile(r".*(mm|matmul|linear|conv|attention|rnn|lstm|gru|transformer|einsum|mv|dot).*")


class Facts:
    def __init__(self, op: Any) -> None:
        self.op, self.name, self.short = op, str(op), kinds.plain_name(op)
        self.is_torchs = self.name.startswith(("aten.", "prims."))
        arguments = op._schema.arguments
        self._names = [own.name for own in arguments]
        self._written = [own.name for own in arguments if own.alias_info and own.alias_info.is_write]
        if UNDECLARED_WRITES.fullmatch(self.short):
            self._written += ["running_mean", "running_var"]
        self.is_uninitialised = bool(kinds.UNINITIALISED.fullmatch(self.short))
        is_bookkeeping = self.name.startswith(("profiler.", "prim.")) or bool(NO_WORK.fullmatch(self.short))
        changes_a_view = getattr(torch.Tag, "inplace_view", None) in op.tags
        # In inference mode these come whole, and are views only where they have nothing to do.
        self.may_be_view = self.short in ("to", "contiguous", "reshape", "flatten", "type_as")
        is_view = kinds.is_view(op) and not self.may_be_view
        self.works = not (is_bookkeeping or changes_a_view or is_view or self.is_uninitialised)
        is_fused = re.search("attention|rnn", self.short) and "backward" not in self.short
        self.promised = 1 if is_fused else kinds.promised_results(self.short)
        self.writes_a_list = bool(re.match(r"aten\._foreach_\w+_\.", self.name))
        self.reaches_python = self.short in ("local_scalar_dense", "item")
        self.can_be_sliced = kinds.can_be_sliced(op)
        self._is_seeded = torch.Tag.nondeterministic_seeded in op.tags or "generator" in self._names

    def run(self, args: Any, kwargs: Any) -> Any:
        """Inside a mode, an op on a list does not mark its tensors as changed, which autograd relies on."""
        if not (self.writes_a_list and hasattr(torch.autograd.graph, "increment_version")):
            return self.op(*args, **kwargs)
        versions = [(own, own._version) for own in args[0] if not own.is_inference()]
        result = self.op(*args, **kwargs)
        for tensor, version in versions:
            if tensor._version == version:
                torch.autograd.graph.increment_version(tensor)
        return result

    def written(self, args: Any, kwargs: Any) -> list[Any]:
        if not self._written:
            return []
        named = {**dict(zip(self._names, args)), **kwargs}
        return tensors_in([named.get(name) for name in self._written])

    def draws(self, args: Any, kwargs: Any) -> bool:
        if not self._is_seeded:
            return False
        probability = next((name for name in PROBABILITIES if name in self._names), None)
        is_off = any(kinds.argument(self.op, args, kwargs, name) is False for name in ("train", "training"))
        return not is_off and (
            probability is None or bool(kinds.argument(self.op, args, kwargs, probability))
        )


def may_be_coarse(name: str, device: str) -> bool:
    """Whether the program's settings let its f32 products keep fewer bits, as TF32 does."""
    if not MAY_BE_COARSE.fullmatch(name):
        return False
    home = torch.backends.cuda if device == "cuda" else torch.backends.mkldnn
    is_matmul = not re.search("conv|rnn|lstm|gru", name)
    settings = getattr(home, "matmul", None) if is_matmul else getattr(torch.backends.cudnn, "conv", None)
    if device != "cuda" and not is_matmul:
        settings = getattr(home, "conv", None)
    precision = getattr(settings, "fp32_precision", None)
    if precision is not None:
        return precision in ("tf32", "bf16")
    if is_matmul:
        return bool(torch.get_float32_matmul_precision() != "highest")
    return device == "cuda" and bool(torch.backends.cudnn.allow_tf32)


# By identity, since an op's own hash is slow. Its facts keep it alive.
_known: dict[int, Facts] = {}


def facts_of(op: Any) -> Facts:
    return _known.get(id(op)) or _known.setdefault(id(op), Facts(op))
