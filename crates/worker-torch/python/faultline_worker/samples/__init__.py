"""Valid calls of every op, from torch's own tests. `catalogue.rs` in the crate `sweep` reads them."""

from __future__ import annotations

import itertools
import json
import sys
import types
import unittest
import warnings
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, Iterator

import torch

from .. import operators, tensors
from ..runtime import Runtime
from .axes import axes_of
from .calls import Call, Unwritable, call_of
from .roles import described, structured

# So many of an op's samples are looked at, and so many of those are kept.
MOST_SEEN, MOST_KEPT = 300, 24
# An op's samples are drawn in the first of these that it has.
DRAWN_IN = ("f32", "f64", "c64", "i64", "i32", "bool", "u8", "bf16", "f16")


def op_infos() -> list[Any]:
    # torch's tests import it, and making their samples never uses it.
    if not find_spec("expecttest"):
        stand_in = sys.modules["expecttest"] = types.ModuleType("expecttest")
        vars(stand_in)["TestCase"] = unittest.TestCase
    sys.argv[1:] = []
    from torch.testing._internal.common_methods_invocations import op_db

    return list(op_db)


def samples(info: Any, dtype: Any) -> Iterator[Any]:
    """A few ops have samples that cannot be made without a GPU, or without some package."""
    with suppress(Exception, unittest.SkipTest):
        yield from itertools.islice(info.sample_inputs("cpu", dtype), MOST_SEEN)


def spread(calls: list[Call]) -> list[Call]:
    """Unlike each other, from the first to the last. Few are kept that have nothing to grow."""
    unlike = list({own.signature(): own for own in calls}.values())
    rich = [own for own in unlike if all(tensor.dim() and tensor.numel() for tensor in own.tensors[:1])]
    kept = rich + [own for own in unlike if own not in rich][: MOST_KEPT // 6 if rich else None]
    count = min(len(kept), MOST_KEPT)
    return [kept[at * len(kept) // count] for at in range(count)]


def entry(info: Any) -> dict[str, Any]:
    supported = info.supported_dtypes("cpu")
    dtypes = [name for name, dtype in tensors.DTYPES.items() if dtype in supported]
    drawn = next((name for name in DRAWN_IN if name in dtypes), None)
    calls, why = [], "torch makes no sample of it on this CPU"
    for sample in samples(info, tensors.DTYPES[drawn]) if drawn else ():
        try:
            calls.append(call_of(info, sample))
        except Unwritable as unwritable:
            why = str(unwritable)
    fixed, found = structured(calls), []
    for call in spread(calls):
        try:
            own = described(call, tensors.DTYPES[drawn or "f32"], fixed)
        except Unwritable as unwritable:
            why = str(unwritable)
            continue
        in_place = f"torch.Tensor.{call.name.rpartition('.')[2]}_"
        is_method = info.inplace_variant is not None and operators.is_operator(in_place)
        found.append(
            {
                **own,
                "axes": axes_of(call, own),
                "in_place": in_place if is_method else None,
                "dtypes": dtypes,
                "has_out": bool(info.supports_out),
                "has_grad": bool(info.supports_autograd),
                "has_jvp": bool(info.supports_forward_ad),
            }
        )
    return {"samples": found, "why_none": why}


def write(run: Runtime, path: str, wanted: list[str], skipped: list[int]) -> None:
    """A line with all the names; then one before each op and one after it, so that a crash names its op."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    infos = op_infos()
    with open(path, "a", encoding="utf-8") as file:
        print(json.dumps({"names": [info.name for info in infos]}), file=file, flush=True)
        for index, info in enumerate(infos):
            word = info.name.replace(".default", "").rpartition(".")[2].lower()
            if index not in skipped and (not wanted or word in wanted or word.rstrip("_") in wanted):
                run.beat()
                print(json.dumps({"begun": index}), file=file, flush=True)
                torch.manual_seed(index)
                print(json.dumps({"ended": [index, entry(info)]}), file=file, flush=True)
