"""The C numbers that NumPy has no type for: bit-fields, bfloat16 and 128-bit integers.

Each keeps the poison recognisable in both directions. `raw` has each number's bytes along its last axis.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ptxlab.benchmarks.case import Array, poison

Bytes = NDArray[np.uint8]

BFLOAT_EPSILON = 2.0**-7
_FLOAT_POISON = poison(np.dtype(np.float32)).view(np.uint32)
_BYTE_POISON = poison(np.dtype(np.uint8)).tobytes()
_QUIET = 0x40


def read_bits(raw: Bytes, start: int, width: int, signed: bool, dtype: np.dtype[np.generic]) -> Array:
    bits = np.unpackbits(raw, axis=-1, bitorder="little")[..., start : start + width]
    sign = bits[..., -1:] if signed else np.zeros_like(bits[..., -1:])
    extended = np.concatenate([bits, sign.repeat(8 * dtype.itemsize - width, -1)], -1)
    return np.packbits(extended, axis=-1, bitorder="little").view(dtype)[..., 0]


def write_bits(raw: Bytes, start: int, width: int, values: Array) -> None:
    bits = np.unpackbits(raw, axis=-1, bitorder="little")
    own = np.ascontiguousarray(values[..., None]).view(np.uint8)
    bits[..., start : start + width] = np.unpackbits(own, axis=-1, bitorder="little")[..., :width]
    raw[...] = np.packbits(bits, axis=-1, bitorder="little")


def to_bfloat(values: Array) -> NDArray[np.uint16]:
    """The upper half of each float32, rounded to the nearest and to even."""
    bits = values.view(np.uint32).astype(np.uint64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(values), bits >> 16 | _QUIET, rounded).astype(np.uint16)


def from_bfloat(halves: NDArray[np.uint16]) -> Array:
    bits = halves.astype(np.uint32) << np.uint32(16)
    return np.where(halves == _FLOAT_POISON >> 16, _FLOAT_POISON, bits).view(np.float32)


def to_wide(values: Array, size: int) -> Bytes:
    """From Python's integers, with None for the poison."""
    pieces = (
        _BYTE_POISON * size if value is None else (int(value) % 256**size).to_bytes(size, "little")
        for value in values.ravel().tolist()
    )
    return np.frombuffer(b"".join(pieces), np.uint8).reshape(*values.shape, size)


def from_wide(raw: Bytes, signed: bool) -> Array:
    size = raw.shape[-1]
    values = [
        None if piece == _BYTE_POISON * size else int.from_bytes(piece, "little", signed=signed)
        for piece in map(bytes, raw.reshape(-1, size))
    ]
    return np.array(values, object).reshape(raw.shape[:-1])
