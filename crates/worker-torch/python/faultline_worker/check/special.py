"""Special functions from mpmath, which comes with torch. torch has one formula of each for all dtypes."""

from __future__ import annotations

import math
from functools import lru_cache
from importlib.util import find_spec
from typing import Any, Callable

import torch

# Each takes up to a millisecond.
MOST_VALUES = 4096
DIGITS = 30
# Takes mpmath, and then the op's arguments.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "digamma": lambda mp, x: mp.digamma(x),
    "polygamma": lambda mp, n, x: mp.polygamma(int(n), x),
    "erfinv": lambda mp, x: mp.erfinv(x),
    "igamma": lambda mp, a, x: mp.gammainc(a, 0, x, regularized=True) if a > 0 <= x else math.nan,
    "igammac": lambda mp, a, x: mp.gammainc(a, x, regularized=True) if a > 0 <= x else math.nan,
    "i0": lambda mp, x: mp.besseli(0, x),
    "sinc": lambda mp, x: mp.sincpi(x),
    "special_i0e": lambda mp, x: mp.besseli(0, x) * mp.exp(-abs(x)),
    "special_i1": lambda mp, x: mp.besseli(1, x),
    "special_i1e": lambda mp, x: mp.besseli(1, x) * mp.exp(-abs(x)),
    "special_erfcx": lambda mp, x: mp.erfc(x) * mp.exp(x * x),
    "special_log_ndtr": lambda mp, x: mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x)),
    "special_ndtri": lambda mp, x: mp.sqrt(2) * mp.erfinv(2 * x - 1) if x > 1e-12 else math.nan,
    "special_zeta": lambda mp, x, q: mp.zeta(x, q) if x > 1 and q > 0 else math.nan,
    "special_modified_bessel_i0": lambda mp, x: mp.besseli(0, x),
    "special_modified_bessel_i1": lambda mp, x: mp.besseli(1, x),
    "special_modified_bessel_k0": lambda mp, x: mp.besselk(0, x),
    "special_modified_bessel_k1": lambda mp, x: mp.besselk(1, x),
    "special_bessel_j0": lambda mp, x: mp.besselj(0, x),
    "special_bessel_j1": lambda mp, x: mp.besselj(1, x),
    "special_spherical_bessel_j0": lambda mp, x: mp.sinc(x),
}
# Beyond it, mpmath's series may take minutes.
LARGEST = 1e4
LARGEST_FOR = {"igamma": 40, "igammac": 40}


def unconfirmed(tensors: list[Any], result: Any) -> Any:
    """Marks each number that a kernel has made of NaN, and each NaN that it has made of an infinity."""
    takes_nan, takes_infinity = (sum(map(test, tensors)) > 0 for test in (torch.isnan, torch.isinf))
    return (takes_nan & ~result.isnan()) | (takes_infinity & ~takes_nan & result.isnan())


def elementwise(name: str) -> Callable[..., Any]:
    """For NumPy arrays. It has no opinion on one with a pole, or a value outside the real domain."""

    @lru_cache(maxsize=MOST_VALUES)
    def one(*args: float) -> float:
        import mpmath

        if not all(abs(own) <= LARGEST_FOR.get(name, LARGEST) for own in args):
            return math.nan
        try:
            with mpmath.workdps(DIGITS):
                return float(FUNCTIONS[name](mpmath, *map(mpmath.mpf, args)))
        except (ArithmeticError, TypeError, ValueError):
            return math.nan

    def each(*args: Any) -> Any:
        import numpy as np

        if not find_spec("mpmath") or np.broadcast(*args).size > MOST_VALUES or np.iscomplexobj(args[-1]):
            return NotImplemented
        found = np.vectorize(one, "d")(*(own.astype("d") for own in args))
        return found if np.isfinite(found).all() else NotImplemented

    return each
