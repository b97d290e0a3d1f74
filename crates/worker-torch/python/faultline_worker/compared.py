"""What a script gives to `faultline.compare`, as tensors that the judge takes with no digit lost."""

from __future__ import annotations

from typing import Any

import torch

from . import tensors
from .failure import Failure


class Unjudged(Exception):
    """Says why the comparison can show nothing."""


def is_numpy(value: Any) -> bool:
    return hasattr(value, "__array_interface__") and hasattr(value, "dtype")


def as_tensor(value: Any) -> Any:
    if is_numpy(value):
        import numpy

        # A copy, since torch takes no negative strides and no other byte order.
        value = torch.from_numpy(numpy.array(value, dtype=value.dtype.newbyteorder("=")))
    elif not isinstance(value, torch.Tensor):
        # Python's own numbers are f64, which torch would round to f32.
        guess = torch.as_tensor(value)
        wide = (
            torch.complex128 if guess.is_complex() else torch.float64 if guess.is_floating_point() else None
        )
        value = torch.as_tensor(value, dtype=wide)
    value = tensors.comparable(value)
    if value.dtype not in tensors.NAMES:
        raise Unjudged(f"the judge does not know {value.dtype}")
    return value


def is_same_memory(one: Any, other: Any) -> bool:
    if not (isinstance(one, torch.Tensor) and isinstance(other, torch.Tensor)):
        return one is other and is_numpy(one)
    dense = [t for t in (one, other) if t.layout == torch.strided]
    places = [(t.device, t.dtype, t.shape, t.stride(), t.is_conj(), t.is_neg(), t.data_ptr()) for t in dense]
    return one is other or (len(places) == 2 and places[0] == places[1] and places[0][-1] != 0)


def prepared(actual: Any, truth: Any, honest: Any) -> dict[str, Any]:
    given = {"actual": actual, "truth": truth, **({} if honest is None else {"honest": honest})}
    try:
        named = {part: as_tensor(value) for part, value in given.items()}
    except (TypeError, ValueError) as error:
        raise Failure("setup", f"faultline.compare takes tensors, arrays and numbers: {error}") from error
    result = named["actual"]
    if not (isinstance(actual, torch.Tensor) or is_numpy(actual)) and result.is_floating_point():
        raise Failure("setup", "a Python float has lost its dtype; give faultline.compare the tensor itself")
    if any(is_same_memory(actual, other) for other in (truth, honest)):
        raise Unjudged("it is compared with itself")
    if result.numel() == 0 and result.shape == named["truth"].shape:
        raise Unjudged("it has no values")
    if result.shape == named["truth"].shape and all((own != own).all() for own in (result, named["truth"])):
        raise Unjudged("it and its truth are NaN everywhere")
    if any(tensor.is_complex() for tensor in named.values()):
        for part, tensor in named.items():
            narrow = tensor.is_floating_point() and tensor.element_size() < 8
            named[part] = (
                tensor if tensor.is_complex() else tensor.to(torch.cfloat if narrow else torch.cdouble)
            )
    if honest is not None and result.is_floating_point():
        named["honest"] = named["honest"].to(result.dtype)
    return named
