"""safetensors files, with nothing but torch: the user's environment may lack NumPy."""

from __future__ import annotations

import ctypes
import json
import os
from typing import Any

import torch

from .dtypes import TABLE
from .failure import Failure

# An old torch has no float8.
DTYPES = {name: getattr(torch, own) for name, (own, _) in TABLE.items() if hasattr(torch, own)}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def load(path: str) -> dict[str, Any]:
    """Flat tensors, which all lie in one buffer."""
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = bytearray(os.path.getsize(path) - file.tell())
        file.readinto(data)
    tensors = {}
    for name, entry in header.items():
        dtype, (start, end) = DTYPES[entry["dtype"].lower()], entry["data_offsets"]
        flat = torch.frombuffer(memoryview(data)[start:end], dtype=dtype) if end > start else None
        tensors[name] = torch.empty(0, dtype=dtype) if flat is None else flat
    return tensors


def plain(tensor: Any) -> Any:
    """On the CPU, with its values one after another in its memory."""
    return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()


def raw(tensor: Any) -> bytes:
    hosted = tensor.cpu().contiguous()
    size = hosted.numel() * hosted.element_size()
    return ctypes.string_at(hosted.data_ptr(), size) if size else b""


def save(path: str, tensors: dict[str, Any]) -> None:
    hosted = {name: plain(tensor) for name, tensor in tensors.items()}
    header: dict[str, Any] = {}
    sizes = [0]
    for name, tensor in hosted.items():
        if tensor.dtype not in NAMES:
            raise TypeError(f"the result is {tensor.dtype}")
        sizes.append(sizes[-1] + tensor.numel() * tensor.element_size())
        dtype, shape = NAMES[tensor.dtype], list(tensor.shape)
        if dtype == "c128":
            header.setdefault("__metadata__", {})[name] = dtype
            shape.append(2)
        header[name] = {"dtype": TABLE[dtype][1], "shape": shape, "data_offsets": sizes[-2:]}
    text = json.dumps(header).encode()
    try:
        with open(path, "wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for tensor in hosted.values():
                if tensor.numel():
                    size = tensor.numel() * tensor.element_size()
                    file.write((ctypes.c_char * size).from_address(tensor.data_ptr()))
    except OSError as error:
        # A full disk says nothing about torch.
        raise Failure("unavailable", f"cannot save a tensor: {error}") from error
