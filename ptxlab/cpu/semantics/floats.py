"""Floating-point arithmetic.

An approximate instruction gives the rounded true value, which is within every error bound of the ISA.
Which NaN comes out is left to the host, as the ISA leaves it to the GPU.
"""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics import rounding
from ptxlab.cpu.semantics.forms import (
    FLOATS,
    HALVES,
    Array,
    Form,
    Function,
    Modifiers,
    Table,
    paired,
    uniform,
    unsigned,
)
from ptxlab.cpu.semantics.rounding import MODES, narrow, odd_sum, widen

TABLE = Table()

_ONE = np.ones(1)
_HIGH_WORD = np.uint64(0xFFFFFFFF << 32)
# The ISA defines div.approx as a * (1 / b), and the reciprocal of anything larger is flushed to zero.
_LARGEST_DIVISOR = 2.0**126

# For each opcode: its sources; its function for f32 and f64 rounded to nearest; a function in f64 that
# can be rounded again to anything narrower; and its function for f64 in any mode.
_ROUNDED: dict[str, tuple[int, Function, Function, Function]] = {
    "add": (2, np.add, odd_sum, rounding.exact_sum),
    "sub": (
        2,
        np.subtract,
        lambda a, b, mode: odd_sum(a, -b, mode),
        lambda a, b, mode: rounding.exact_sum(a, -b, mode),
    ),
    "mul": (2, np.multiply, lambda a, b, _: a * b, rounding.exact_product),
    "div": (2, np.divide, lambda a, b, _: a / b, rounding.exact_quotient),
    "rcp": (1, np.reciprocal, lambda a, _: 1 / a, lambda a, mode: rounding.exact_quotient(_ONE, a, mode)),
    "sqrt": (1, np.sqrt, lambda a, _: np.sqrt(a), rounding.exact_root),
    "fma": (3, rounding.fma32, lambda a, b, c, mode: odd_sum(a * b, c, mode), rounding.exact_fma),
}

_APPROXIMATE: dict[str, tuple[Function, tuple[str, ...]]] = {
    "rsqrt": (lambda a: 1 / np.sqrt(a), ("f32", "f64")),
    "sin": (np.sin, ("f32",)),
    "cos": (np.cos, ("f32",)),
    "lg2": (np.log2, ("f32",)),
    "ex2": (np.exp2, ("f32", *HALVES)),
    "tanh": (np.tanh, ("f32", *HALVES)),
}


def flush(value: Array, type: str) -> Array:
    """`value` with each subnormal number replaced by the zero of its sign."""
    bits, fraction = unsigned(value), 52 if type == "f64" else rounding.FORMATS[type].precision - 1
    sign = bits.dtype.type(1 << 8 * value.itemsize - 1)
    return np.where((bits & ~sign) >> fraction, bits, bits & sign).view(value.dtype)


def saturated(value: Array) -> Array:
    """Clamped to [+0, 1], with zero for NaN."""
    return np.where(value > 0, np.minimum(value, 1.0), 0.0)


def rectified(value: Array) -> Array:
    return np.where(value <= 0, 0.0, value)


def in_double(function: Function, type: str, mode: str = "rn") -> Function:
    """A function of f64 values as one of `type`."""
    return lambda *values: narrow(function(*(widen(value, type) for value in values)), type, mode)


def _then(first: Function, second: Function) -> Function:
    return lambda *values: second(first(*values))


def _flushing(function: Function, type: str) -> Function:
    return lambda *values: flush(function(*(flush(value, type) for value in values)), type)


def _zero_if_tiny(value: Array, type: str, mode: str) -> Array:
    """Under `.ftz`, a GPU flushes what is below the normal numbers when rounded to full precision."""
    format = rounding.FORMATS[type]
    return value * (np.abs(format.round(2 * value, mode)) >= 2.0 ** (format.lowest + 1))


def _finished(m: Modifiers, function: Function, type: str, count: int, *clamps: str) -> Form:
    """The form of a function of one element, with `.ftz`, the `clamps` that are asked for, and packing."""
    element = type.removesuffix("x2")
    if m.take("ftz"):
        function = _flushing(function, element)
    if clamp := m.take(*clamps):
        function = _then(function, in_double(saturated if clamp == "sat" else rectified, element))
    return uniform(function if element == type else paired(function, element), type, count)


def _coarse(function: Function) -> Function:
    """`rcp` and `rsqrt` with `.approx.ftz.f64` read and write the upper word alone."""

    def upper(value: Array) -> Array:
        return (unsigned(value) & _HIGH_WORD).view(np.float64)

    return lambda a: upper(function(upper(a)))


def _approximate_quotient(a: Array, b: Array) -> Array:
    return a / np.where(np.abs(b) > _LARGEST_DIVISOR, b * np.float32(np.inf), b)


_EXCEPTIONS: dict[tuple[str, str, str], Function] = {
    ("fma", "rn", "f64"): rounding.fma64,
    ("div", "approx", "f32"): _approximate_quotient,
    ("rcp", "approx", "f64"): _coarse(np.reciprocal),
}


@TABLE.opcodes("add sub mul div rcp sqrt fma mad")
def _arithmetic(m: Modifiers) -> Form:
    opcode = "fma" if m.opcode == "mad" else m.opcode
    count, native, wide, exact = _ROUNDED[opcode]
    divides = opcode in ("div", "rcp", "sqrt")
    type = m.need(*(FLOATS[:2] if divides else FLOATS))
    element = type.removesuffix("x2")
    if divides:
        mode = m.need(*MODES, "approx", "full") if opcode == "div" else m.need(*MODES, "approx")
    else:
        mode = m.need(*MODES) if opcode == "fma" else m.take(*MODES) or "rn"
    function: Function
    if "ftz" in m.left and mode in MODES and type != "f64":
        function = in_double(lambda *values: _zero_if_tiny(wide(*values, mode), element, mode), element, mode)
    elif type in HALVES or (type == "f32" and mode in MODES[1:]):
        function = in_double(lambda *values: wide(*values, mode), element, mode)
    elif mode in MODES[1:]:
        function = lambda *values: exact(*values, mode)  # noqa: E731
    else:
        function = _EXCEPTIONS.get((opcode, mode, type), native)
    return _finished(m, function, type, count, *(() if divides else ("sat", "relu")))


@TABLE.opcodes(" ".join(_APPROXIMATE))
def _approximate(m: Modifiers) -> Form:
    function, types = _APPROXIMATE[m.opcode]
    _, type = m.need("approx"), m.need(*types)
    if type == "f64" and "ftz" in m.left:
        function = _coarse(function)
    return _finished(m, in_double(function, type.removesuffix("x2")), type, 1)


def _sign_bit(value: Array) -> int:
    return 1 << 8 * value.itemsize - 1


_SIGNS: dict[str, Function] = {
    "abs": lambda a: (unsigned(a) & _sign_bit(a) - 1).view(a.dtype),
    "neg": lambda a: (unsigned(a) ^ _sign_bit(a)).view(a.dtype),
}


@TABLE.opcodes(" ".join(_SIGNS))
def _sign(m: Modifiers) -> Form:
    return _finished(m, _SIGNS[m.opcode], m.need(*FLOATS), 1)


@TABLE.opcodes("copysign")
def _copy_sign(m: Modifiers) -> Form:
    return uniform(lambda a, b: np.copysign(b, a), m.need("f32", "f64"), 2)


@TABLE.opcodes("min max")
def _extreme(m: Modifiers) -> Form:
    type, least = m.need(*FLOATS), m.opcode == "min"
    keeps_nan, xor_sign = m.take("NaN"), m.take("xorsign") and m.need("abs")
    pick = (np.minimum if least else np.maximum) if keeps_nan else (np.fmin if least else np.fmax)

    def compute(a: Array, b: Array) -> Array:
        if xor_sign:
            return pick(np.abs(a), np.abs(b)) * np.where(np.signbit(a) != np.signbit(b), -1, 1)
        a, b = a * 1.0, b * 1.0  # the host's fmin does not pass over a signalling NaN
        return np.where(a == b, np.where(np.signbit(a) == least, a, b), pick(a, b))  # -0 is below +0

    return _finished(m, in_double(compute, type.removesuffix("x2")), type, 2)
