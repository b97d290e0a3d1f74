"""Plants a fault of each kind in the real torch's operators."""

import os
import warnings

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import torch
import torch.nn.functional as F


def spoil(home, name, change):
    """In f32 alone, as a kernel for one dtype is."""
    right = getattr(home, name)

    def wrong(x, *args, **options):
        result = right(x, *args, **options)
        return change(result, x, *args) if x.dtype == torch.float32 and not x.is_meta else result

    setattr(home, name, wrong)


def one_sign(factors, _):
    factors[0][:, 0] *= -1
    return factors


def writes_its_argument(result, x, *_):
    x.data[0, 0] += 1
    return result


spoil(torch, "topk", lambda found, *_: (found[0], found[1][:, :1].expand_as(found[1])))
spoil(torch, "sort", lambda found, *_: (found[0], found[1].flip(-1)))
spoil(torch.linalg, "svd", one_sign)
spoil(torch.linalg, "qr", lambda factors, _: (factors[0] * 1.01, factors[1] / 1.01))
spoil(torch.fft, "fft", lambda result, _: result.conj())
spoil(torch, "nonzero", lambda result, _: result[:-1])
spoil(F, "dropout", lambda result, _, p: result * (1 - p))
spoil(torch, "argmax", writes_its_argument)

# These replace the kernel for every dtype, so the reference on the CPU has the fault as well.
kernels = torch.library.Library("aten", "IMPL")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    kernels.impl("remainder.Tensor", torch.fmod, "CPU")
    kernels.impl("tanh_backward", lambda gradient, y: gradient * (1 - y), "CPU")
