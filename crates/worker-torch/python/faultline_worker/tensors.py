"""safetensors files, with nothing but torch: the user's environment may lack NumPy."""

from __future__ import annotations

import ctypes
import json
import mmap
import os
from typing import Any

import torch

from .dtypes import TABLE
from .failure import Failure

# An old torch has no float8.
DTYPES = {name: getattr(torch, own) for name, (own, _) in TABLE.items() if hasattr(torch, own)}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def load_shaped(path: str, is_mapped: bool = False) -> dict[str, Any]:
    """Tensors that all lie in one buffer. To map the file is quicker, but it then has to stay."""
    data: bytearray | memoryview
    with open(path, "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        if is_mapped:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))[file.tell() :]
        else:
            data = bytearray(os.path.getsize(path) - file.tell())
            file.readinto(data)
    tensors, paired = {}, header.pop("__metadata__", None) or {}
    for name, entry in header.items():
        own = paired.get(name, entry["dtype"].lower().replace("_", ""))
        if own not in DTYPES:
            raise Failure("unsupported", f"torch {torch.__version__} has no {own}")
        dtype, (start, end) = DTYPES[own], entry["data_offsets"]
        # The file aligns values to 8 bytes, and torch crashes on a c128 that is not aligned to 16.
        is_unaligned = own == "c128" and (is_mapped or start % 16)
        part = bytearray(data[start:end]) if is_unaligned else memoryview(data)[start:end]
        flat = torch.frombuffer(part, dtype=dtype) if end > start else None
        shape = entry["shape"][:-1] if name in paired else entry["shape"]
        tensors[name] = torch.empty(shape, dtype=dtype) if flat is None else flat.view(shape)
    return tensors


def load(path: str, is_mapped: bool = False) -> dict[str, Any]:
    """The same, flat."""
    return {name: tensor.view(-1) for name, tensor in load_shaped(path, is_mapped).items()}


def leaves(value: Any, numbers: bool = True) -> list[Any]:
    """The tensors in what an operator returns; and with `numbers`, each number as one."""
    if isinstance(value, (list, tuple)):
        return [own for item in value for own in leaves(item, numbers)]
    if numbers and isinstance(value, (int, float, complex)):
        wide = {float: torch.float64, complex: torch.complex128}.get(type(value))
        return [torch.tensor(value, dtype=wide)]
    return [value] if isinstance(value, torch.Tensor) else []


def comparable(tensor: Any) -> Any:
    """Dense, plain, and in a dtype of the table if one holds its values."""
    tensor = tensor.dequantize() if tensor.is_quantized else tensor
    tensor = plain(tensor if tensor.layout == torch.strided else tensor.to_dense())
    # The wider unsigned integers, of which the last keeps its bits.
    if str(tensor.dtype) in ("torch.uint16", "torch.uint32", "torch.uint64"):
        return tensor.view(torch.int64) if tensor.element_size() == 8 else tensor.to(torch.int64)
    return tensor


def plain(tensor: Any) -> Any:
    """On the CPU, with its values one after another in its memory."""
    # Some gradients are zeros that have no memory at all.
    if tensor._is_zerotensor():
        return torch.zeros(tensor.shape, dtype=tensor.dtype)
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
