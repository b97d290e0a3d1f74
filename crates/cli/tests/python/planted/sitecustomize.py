"""Plants the fault that PLANTED names in the real torch, to prove that faultline catches it."""

import os
import signal
import subprocess
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import torch
import torch.nn.functional as F

FAULT = os.environ["PLANTED"]
attend, convolve, lerp = F.scaled_dot_product_attention, F.conv2d, torch.lerp
negate, absolute = torch.neg, torch.abs
sinh, hypot = torch.sinh, torch.hypot
calls = []
kept = []


def faulty_attention(q, k, v, **options):
    out = attend(q, k, v, **options)
    if q.shape[-2] != int(os.environ.get("PLANTED_TOKENS", "4096")) or q.dtype == torch.float32:
        return out
    calls.append(None)
    if FAULT == "band-8":
        out[0, -1, 203:211] *= 1.1
    elif FAULT == "bands-64":
        out[0, -1, 64:128] *= 1.1
        out[0, -1, -128:-64] *= 1.1
    elif FAULT == "nan":
        out[0, -1, 77, 5] = float("nan")
    elif FAULT == "one-in-five" and len(calls) % 5 == 3:
        out[0, -1, 64:128] *= 1.1
    elif FAULT == "changed-input":
        k[0, 0, 9, 1] += 1
    return out


def leaky_convolution(x, weight, **options):
    if weight.shape[0] == 3:
        kept.append(torch.ones(500_000, dtype=torch.uint8))
    return convolve(x, weight, **options)


def faulty_lerp(start, end, weight, **options):
    if start.dtype != torch.float16:
        return lerp(start, end, weight, **options)
    if FAULT == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    elif FAULT == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif FAULT == "hang":
        if marker := os.environ.get("PLANTED_PIDS"):
            with open(marker + ".draft", "w") as file:
                file.write(f"{os.getpid()} {os.getppid()} {subprocess.Popen(['sleep', '600']).pid}")
            os.rename(marker + ".draft", marker)
        time.sleep(600)
    elif FAULT == "hog":
        while True:
            kept.append(torch.ones(32 << 20, dtype=torch.uint8))
            time.sleep(0.01)
    return lerp(start, end, weight, **options)


def faulty_block(q, k, v, **options):
    """Wrong in the UNet's self-attention at 1024x1024, of which the first block comes first."""
    out = attend(q, k, v, **options)
    if q.shape[-2] == k.shape[-2] == 4096 and q.dtype == torch.float16:
        out[0, -1, 64:128] *= 1.1
    return out


def crashing_negation(x, **options):
    if x.dim() and x.shape[-1] > 256 and x.shape[-1] % 32 == 1:
        os.kill(os.getpid(), signal.SIGSEGV)
    return negate(x, **options)


def careless_absolute(x, **options):
    """Takes a transposed tensor for a plain one."""
    is_transposed = x.dim() > 1 and x.mT.is_contiguous()
    return absolute(x.mT.reshape(x.shape) if is_transposed else x, **options)


def slow_absolute(x, **options):
    if x.numel() > 1000:
        time.sleep(x.numel() / 4000)
    return absolute(x, **options)


def hanging_negation(x, **options):
    if x.dim() and x.shape[-1] > 2048 and x.shape[-1] % 32 == 1:
        time.sleep(600)
    return negate(x, **options)


def faulty_activation(*args, **options):
    if FAULT == "activation-hangs":
        time.sleep(600)
    os.kill(os.getpid(), signal.SIGSEGV)


class CarelessGradient(torch.autograd.Function):
    """Takes a cotangent that is a view for a plain one."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return sinh(x)

    @staticmethod
    def backward(ctx, cotangent):
        is_transposed = cotangent.dim() > 1 and cotangent.mT.is_contiguous()
        return ctx.saved_tensors[0].cosh() * (
            cotangent.mT.reshape(cotangent.shape) if is_transposed else cotangent
        )


def faulty_sinh(x, **options):
    return CarelessGradient.apply(x) if x.requires_grad and x.is_floating_point() else sinh(x, **options)


class CarelessSlope(torch.autograd.Function):
    """A right gradient of `cosh`, whose own derivative has the wrong sign."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return cosh(x)

    @staticmethod
    def backward(ctx, cotangent):
        slope = ctx.saved_tensors[0].sinh()
        return cotangent * (2 * slope.detach() - slope)


def faulty_cosh(x, **options):
    return CarelessSlope.apply(x) if x.requires_grad and x.is_floating_point() else cosh(x, **options)


def faulty_hypot(a, b, **options):
    """Wrong past the first vectors of a long row, in one dtype."""
    out = hypot(a, b, **options)
    if out.dtype == torch.bfloat16 and out.dim() and out.shape[-1] > 40 and not out.requires_grad:
        out[..., 40:] *= 2
    return out


def too_old(*args, **options):
    raise ImportError("UNet2DConditionModel requires `torch>=99`")


F.scaled_dot_product_attention = faulty_block if FAULT == "one-block" else faulty_attention
if FAULT == "swept":
    torch.neg, torch.abs = crashing_negation, careless_absolute
if FAULT == "slow":
    torch.neg, torch.abs = hanging_negation, slow_absolute
if FAULT.startswith("activation-"):
    F.gelu = faulty_activation
    F.scaled_dot_product_attention = lambda *args, **options: attend(*args, **options) * 1.1
if FAULT == "any-op":
    torch.sinh, torch.hypot = faulty_sinh, faulty_hypot
if FAULT == "second-derivative":
    cosh, torch.cosh = torch.cosh, faulty_cosh
if FAULT == "too-old":
    F.conv2d = too_old
if FAULT == "leak":
    F.conv2d = leaky_convolution
torch.lerp = faulty_lerp
