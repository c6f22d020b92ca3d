"""`cvt`."""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.floats import flush, rectified, saturated
from ptxlab.cpu.semantics.forms import (
    DTYPES,
    FLOATS,
    INTEGERS,
    Array,
    Form,
    Function,
    Modifiers,
    Table,
    pack,
    unpack,
)
from ptxlab.cpu.semantics.integers import saturate
from ptxlab.cpu.semantics.rounding import FORMATS, MODES, TO_INTEGER, directed_sum, narrow, odd_sum, widen

TABLE = Table()

_WHOLE = ("u8", "s8", *INTEGERS)
_BYTE_PAIRS = ("e4m3x2", "e5m2x2")
_INTEGER_MODES = tuple(f"{mode}i" for mode in MODES)
_BYTE_NAN = 0x7F


def _byte_values(type: str) -> Array:
    """What each code of an 8-bit float stands for."""
    format, codes = FORMATS[type], np.arange(128)
    exponent, fraction = np.divmod(codes, 1 << format.precision - 1)
    significand = fraction / (1 << format.precision - 1) + (exponent > 0)
    values = significand * 2.0 ** (np.maximum(exponent, 1) - 1 + format.lowest)
    values = np.where(values > format.largest, np.where(fraction, np.nan, np.inf), values)
    return np.concatenate([values, -values])


def _to_byte(value: Array, type: str) -> Array:
    codes = np.searchsorted(_byte_values(type)[:128], np.abs(FORMATS[type].round(value, "rn")))
    return np.where(np.isnan(value), _BYTE_NAN, codes + 128 * np.signbit(value)).astype(np.uint8)


def _to_integer(value: Array, type: str, nan: int) -> Array:
    """Whole f64 values clamped to an integer type."""
    dtype = DTYPES[type]
    limits = np.iinfo(dtype)
    inside = np.maximum(value, float(limits.min)).astype(dtype)
    clamped = np.where(value >= float(limits.max), dtype.type(limits.max), inside)
    return np.where(np.isnan(value), np.array(nan, np.uint64).astype(dtype), clamped)


def _reader(type: str, ftz: bool) -> Function:
    """From a float type to f64."""
    if type in ("e4m3", "e5m2"):
        return _byte_values(type).take
    return lambda a: widen(flush(a, type) if ftz and type == "f32" else a, type)


def _without_low_payload(a: Array) -> Array:
    """`cvt.rna.tf32` drops a NaN's low bits like any others, which can leave an infinity."""
    return widen(np.where(np.isnan(a), (a.view(np.uint32) >> 13 << 13).view(np.float32), a), "f32")


def _writer(m: Modifiers, type: str, mode: str, ftz: bool) -> Function:
    """From f64 to a float type."""
    clamp = {"sat": saturated, "relu": rectified}.get(m.take("sat", "relu"))
    as_byte = type in ("e4m3", "e5m2")
    finite = m.need("satfinite") if as_byte else type != "f64" and m.take("satfinite")

    def write(value: Array) -> Array:
        if clamp:
            value = clamp(value)
        if finite:
            value = np.clip(value, -FORMATS[type].largest, FORMATS[type].largest)
        result = _to_byte(value, type) if as_byte else narrow(value, type, mode)
        return flush(result, type) if ftz and type == "f32" else result

    return write


def _from_integer(m: Modifiers, result: str, source: str) -> Function:
    if result in _WHOLE:
        dtype = DTYPES[result]
        return (lambda a: saturate(a, result)) if m.take("sat") else (lambda a: a.astype(dtype))
    mode = m.need(*MODES)
    write = _writer(m, result, mode, bool(m.take("ftz")))
    if DTYPES[source].itemsize < 8:
        return lambda a: write(a.astype(np.float64))

    def convert(a: Array) -> Array:
        high, low = (a >> 32 << 32).astype(np.float64), (a & 0xFFFFFFFF).astype(np.float64)
        return write(directed_sum(high, low, mode) if result == "f64" else odd_sum(high, low))

    return convert


def _from_float(m: Modifiers, result: str, source: str) -> Function:
    ftz = bool(m.take("ftz"))
    read = _reader(source, ftz and result != "f16")  # an H100 flushes nothing on the way to f16
    if "rna" in m.left:
        read = _without_low_payload
    if result in _WHOLE:
        whole = TO_INTEGER[m.need(*_INTEGER_MODES)[:2]]
        m.take("sat")  # the result is clamped in any case
        bits = 8 * DTYPES[result].itemsize
        nan = 1 << bits - 1 if source == "f64" or bits == 64 else 0
        return lambda a: _to_integer(whole(read(a)), result, nan)
    if mode := m.take(*_INTEGER_MODES):
        whole, write = TO_INTEGER[mode[:2]], _writer(m, result, "rn", ftz)
        return lambda a: write(whole(read(a)))
    mode = m.take(*MODES, "rna") if result == "tf32" else m.take(*MODES)
    write = _writer(m, result, mode or "rn", ftz)
    return lambda a: write(read(a))


def _packed_integers(m: Modifiers) -> Form:
    """`cvt.pack`: two clamped values below what is left of a third."""
    _, type, _ = m.need("sat"), m.need(*(f"{k}{n}" for k in "us" for n in (2, 4, 8, 16))), m.need("s32")
    bits = int(type[1:])
    low = -(1 << bits - 1) if type[0] == "s" else 0
    rest = (m.need("b32"),) if bits < 16 else ()

    def compute(a: Array, b: Array, *c: Array) -> Array:
        upper, lower = (np.clip(x, low, low + (1 << bits) - 1) & (1 << bits) - 1 for x in (a, b))
        pair = (upper << bits | lower).view(np.uint32)
        return c[0] << 2 * bits | pair if c else pair

    return Form(compute, ("b32",), ("s32", "s32", *rest))


@TABLE.opcodes("cvt")
def _convert(m: Modifiers) -> Form:
    if m.take("pack"):
        return _packed_integers(m)
    result = m.need(*_WHOLE, *FLOATS, *_BYTE_PAIRS, "tf32")
    source = m.need(*_WHOLE, *FLOATS, *_BYTE_PAIRS) if result.endswith("x2") else m.need(*_WHOLE, *FLOATS[:4])
    one, each = result.removesuffix("x2"), source.removesuffix("x2")
    convert = (_from_integer if source in _WHOLE else _from_float)(m, one, each)
    if one == result:
        return Form(convert, (result,), (source,))
    if each == source:
        return Form(lambda a, b: pack(convert(b), convert(a)), (result,), (source, source))
    held = DTYPES.get(each, np.dtype(np.uint8))
    return Form(lambda a: pack(*(convert(x.view(held)) for x in unpack(a, 2))), (result,), (source,))
