"""Correctly rounded arithmetic in every rounding mode, from a host that only rounds to nearest.

A format narrower than f64 is computed in f64, rounded to odd, and then rounded once more: the odd last bit
remembers that something was lost, so the second rounding is the right one. f64 itself has no wider format
to lean on. Its fused multiply-add uses error-free sums and products, and the rest uses exact fractions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ptxlab.cpu.semantics.forms import Array, Function

MODES = ("rn", "rz", "rm", "rp")
TO_INTEGER: dict[str, Function] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
}

# Within these magnitudes, no step of an error-free product or sum overflows or underflows.
_SAFE_LOW, _SAFE_HIGH = 2.0**-400, 2.0**400
_SPLITTER = 2.0**27 + 1
# An f64 can lie halfway between two f32 only if these bits are clear.
_BELOW_F32_HALF = (1 << 28) - 1
# Bits of a square root beyond the binary point: more than the smallest f64 has.
_ROOT_BITS = 1200


@dataclass(frozen=True)
class Format:
    precision: int  # significant bits, the hidden one included
    lowest: int  # the exponent of the smallest normal number
    largest: float

    def round(self, value: Array, mode: str) -> Array:
        """The members of this format that f64 values round to, still as f64."""
        step = np.maximum(np.frexp(value)[1], self.lowest + 1) - self.precision
        rounded = np.ldexp(TO_INTEGER[mode](np.ldexp(value, -step)), step)
        stays_finite = np.isfinite(value) & {"rz": True, "rm": value > 0, "rp": value < 0}.get(mode, False)
        beyond = np.copysign(np.where(stays_finite, self.largest, np.inf), value)
        return np.where(np.abs(rounded) > self.largest, beyond, rounded)


FORMATS = {
    "e4m3": Format(4, -6, 448.0),
    "e5m2": Format(3, -14, 57344.0),
    "f16": Format(11, -14, 65504.0),
    "bf16": Format(8, -126, (2 - 2**-7) * 2.0**127),
    "tf32": Format(11, -126, (2 - 2**-10) * 2.0**127),
    "f32": Format(24, -126, (2 - 2**-23) * 2.0**127),
}


def widen(value: Array, type: str) -> Array:
    """Values of a float type as f64."""
    if type == "bf16":
        value = (value.astype(np.uint32) << 16).view(np.float32)
    return value.astype(np.float64, copy=False)


def narrow(value: Array, type: str, mode: str = "rn") -> Array:
    """f64 values rounded to a float type."""
    if type == "f64":
        return value
    if type in ("f16", "f32") and mode == "rn":
        return value.astype(np.float16 if type == "f16" else np.float32)
    single = FORMATS[type].round(value, mode).astype(np.float32)
    if type == "bf16":
        return np.where(np.isnan(single), 0x7FFF, single.view(np.uint32) >> 16).astype(np.uint16)
    return single.astype(np.float16) if type == "f16" else single


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def odd_sum(a: Array, b: Array, mode: str = "rn") -> Array:
    """`a + b` in f64, rounded to odd. `mode` only decides the sign of an exact zero."""
    if mode == "rm":
        return -odd_sum(-a, -b)
    total, lost = two_sum(a, b)
    inexact = np.abs(lost) > 0
    overshot = inexact & (np.signbit(lost) != np.signbit(total))
    return (total.view(np.int64) - overshot | inexact).view(np.float64)


def directed_sum(a: Array, b: Array, mode: str) -> Array:
    """`a + b` in f64, rounded in `mode`, where the sum neither overflows nor is zero."""
    total, lost = two_sum(a, b)
    wrong = lost * {"rn": 0, "rz": -total, "rm": -1, "rp": 1}[mode] > 0
    return np.where(wrong, np.nextafter(total, np.copysign(np.inf, lost)), total)


def fma32(a: Array, b: Array, c: Array) -> Array:
    product = np.multiply(a, b, dtype=np.float64)
    total = product + c
    if np.count_nonzero(total.view(np.int64) & _BELOW_F32_HALF) < total.size:
        total = odd_sum(product, c.astype(np.float64))
    return total.astype(np.float32)


def _halves(value: Array) -> tuple[Array, Array]:
    scaled = value * _SPLITTER
    high = scaled - (scaled - value)
    return high, value - high


def fma64(a: Array, b: Array, c: Array) -> Array:
    """Boldo and Melquiond's emulation by rounding to odd, and fractions for extreme magnitudes."""
    a, b, c = np.broadcast_arrays(a, b, c)
    (a1, a0), (b1, b0), product = _halves(a), _halves(b), a * b
    high, low = two_sum(c, product)
    result = high + odd_sum(low, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0)
    sizes = np.abs([a, b, np.where(c == 0, 1.0, c)])
    hard = ~((sizes > _SAFE_LOW) & (sizes < _SAFE_HIGH)).all(axis=0)
    if hard.any():
        result[hard] = exact_fma(a[hard], b[hard], c[hard], "rn")
    return result


def _round_fraction(exact: Fraction, mode: str) -> float:
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if mode == "rn" or nearest == exact:
        return nearest
    upwards = mode == "rp" or (mode == "rz" and exact < 0)
    if upwards == (nearest > exact):
        return nearest
    return math.nextafter(nearest, math.inf if upwards else -math.inf)


def _corrected(
    guess: Array, where: Array, exact: Callable[..., Fraction], mode: str, *values: Array
) -> Array:
    """`guess`, with `exact` of the values as fractions wherever `where` holds and that is not zero."""
    columns = [np.broadcast_to(value, guess.shape).tolist() for value in values]
    for index in np.flatnonzero(np.broadcast_to(where, guess.shape)).tolist():
        if fraction := exact(*(Fraction(column[index]) for column in columns)):
            guess[index] = _round_fraction(fraction, mode)
    return guess


def _ordinary(value: Array) -> Array:
    return np.isfinite(value) & (value != 0)


def exact_fma(a: Array, b: Array, c: Array, mode: str) -> Array:
    ordinary = _ordinary(a) & _ordinary(b)
    product = np.where(ordinary & np.isinf(c), 0.0, a * b)  # an overflow must not meet the other infinity
    guess = -(-product - c) if mode == "rm" else product + c
    return _corrected(guess, ordinary & np.isfinite(c), lambda x, y, z: x * y + z, mode, a, b, c)


def exact_sum(a: Array, b: Array, mode: str) -> Array:
    return exact_fma(a, np.ones(1), b, mode)


def exact_product(a: Array, b: Array, mode: str) -> Array:
    return _corrected(a * b, _ordinary(a) & _ordinary(b), lambda x, y: x * y, mode, a, b)


def exact_quotient(a: Array, b: Array, mode: str) -> Array:
    return _corrected(a / b, _ordinary(a) & _ordinary(b), lambda x, y: x / y, mode, a, b)


def exact_root(a: Array, mode: str) -> Array:
    def root(x: Fraction) -> Fraction:
        scaled = int(x * 4**_ROOT_BITS)
        floor = math.isqrt(scaled)
        return Fraction(floor | (floor * floor != scaled), 2**_ROOT_BITS)

    return _corrected(np.sqrt(a), _ordinary(a) & (a > 0), root, mode, a)
