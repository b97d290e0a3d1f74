"""safetensors files, with NumPy."""

from __future__ import annotations

import json
from typing import Any

import ml_dtypes
import numpy

from ..dtypes import TABLE
from ..failure import Failure

DTYPES = {
    name: numpy.dtype(getattr(ml_dtypes, own, own))
    for name, (own, _) in TABLE.items()
    if not name.startswith(("f8", "c"))
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def as_bytes(array: Any) -> Any:
    """One row, in the array's own memory if that is dense."""
    return numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8)


def load(path: str) -> dict[str, Any]:
    """Flat arrays."""
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = numpy.fromfile(file, numpy.uint8)
    header.pop("__metadata__", None)
    return {
        name: data[slice(*entry["data_offsets"])].view(DTYPES[entry["dtype"].lower()])
        for name, entry in header.items()
    }


def save(path: str, arrays: dict[str, Any]) -> None:
    header, end = {}, 0
    for name, array in arrays.items():
        start, end = end, end + array.nbytes
        header[name] = {
            "dtype": TABLE[NAMES[array.dtype]][1],
            "shape": array.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    try:
        with open(path, "wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for array in arrays.values():
                file.write(as_bytes(array))
    except OSError as error:
        # A full disk says nothing about the runtime.
        raise Failure("unavailable", f"cannot save a tensor: {error}") from error
