"""Numeric arrays as base64 text."""

import zlib
from base64 import b64decode, b64encode
from math import prod
from typing import Any

import numpy as np

_KINDS = "biufMmSU"
_SAMPLE_BYTES = 1 << 15


def pack(array: np.ndarray) -> dict[str, Any]:
    dtype = array.dtype.newbyteorder("<")
    # The layout is kept because it decides the order in which a matrix product rounds.
    order: Any = "F" if array.flags.fnc else "C"
    data = array.astype(dtype, copy=False).tobytes(order)
    # Fitted weights hardly shrink, and trying would take most of the time.
    sample = data[len(data) // 16 * 8 :][:_SAMPLE_BYTES]
    deflated = len(zlib.compress(sample, 1)) < 0.7 * len(sample)
    text = b64encode(zlib.compress(data, 1) if deflated else data).decode()
    return {"dtype": dtype.str, "shape": list(array.shape), "order": order, "zlib": deflated, "base64": text}


def can_pack(array: np.ndarray) -> bool:
    return array.dtype.kind in _KINDS


def unpacked_size(packed: dict[str, Any]) -> int:
    if not all(type(length) is int and length >= 0 for length in packed["shape"]):
        raise ValueError(f"an array has the shape {packed['shape']!r}")
    return prod(packed["shape"]) * _dtype(packed).itemsize


def unpack(packed: dict[str, Any]) -> np.ndarray:
    dtype, size = _dtype(packed), unpacked_size(packed)
    data = b64decode(packed["base64"])
    if packed["zlib"]:
        data = zlib.decompressobj().decompress(data, size + 1)
    if len(data) != size:
        raise ValueError("an array's data do not match its shape")
    return np.frombuffer(data, dtype).astype(dtype.newbyteorder("=")).reshape(packed["shape"], order=packed["order"])


def _dtype(packed: dict[str, Any]) -> np.dtype:
    dtype = np.dtype(str(packed["dtype"]))
    if dtype.kind not in _KINDS:
        raise ValueError(f"an array has the dtype {dtype}")
    return dtype
