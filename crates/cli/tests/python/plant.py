"""Runs a script with one of torch's CPU kernels wrong from its Nth call on.

python plant.py OP N scaled|row|one|nan SCRIPT [ARGUMENT]...
"""

import itertools
import runpy
import sys
import warnings

import torch

name, first, damage = sys.argv[1:4]
right, calls = torch.library.get_kernel(f"aten::{name}", "CPU"), itertools.count(1)


def wrong(keys, *args, **kwargs):
    result = right.call_boxed(keys, *args, **kwargs)
    tensor = next(own for own in (result if isinstance(result, tuple) else [result]) if own is not None)
    if next(calls) >= int(first) and tensor.numel() > 1:
        # NumPy's, so that no other kernel is called.
        values = torch.Tensor.numpy(tensor.data, force=True)
        last = (-1,) * (values.ndim - 1)
        if damage == "scaled":
            values *= 1.01
        elif damage == "row":
            values[last] = values[last][::-1].copy() + values.std()
        else:
            values[(*last, -1)] += float("nan") if damage == "nan" else 1 + abs(values).max()
    return result


kernels = torch.library.Library("aten", "IMPL")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    kernels.impl(name, wrong, "CPU", with_keyset=True)
del sys.argv[:4]
runpy.run_path(sys.argv[0], run_name="__main__")
