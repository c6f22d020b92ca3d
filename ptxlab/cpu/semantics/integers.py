"""Integer arithmetic."""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.forms import (
    DTYPES,
    INTEGERS,
    Array,
    Form,
    Function,
    Modifiers,
    Refusal,
    Table,
    bits_of,
    paired,
    uniform,
    unpack,
    unsigned,
)

TABLE = Table()
_PAIRS = ("u16x2", "s16x2")
_LOW_WORD = 0xFFFFFFFF


def saturate(value: Array, type: str) -> Array:
    """`value`, of any integer type, clamped to the range of `type`."""
    held, wanted = np.iinfo(value.dtype), np.iinfo(DTYPES[type])
    low, high = (value.dtype.type(n) for n in (max(held.min, wanted.min), min(held.max, wanted.max)))
    return np.clip(value, low, high).astype(DTYPES[type])


def _wide_product(a: Array, b: Array) -> Array:
    return np.multiply(a, b, dtype=f"{a.dtype.kind}{2 * a.itemsize}")


def _high_product(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        return (_wide_product(a, b) >> 8 * a.itemsize).astype(a.dtype)
    x, y = unsigned(a), unsigned(b)
    x0, x1, y0, y1 = x & _LOW_WORD, x >> 32, y & _LOW_WORD, y >> 32
    middle = x1 * y0 + (x0 * y0 >> 32)
    high = x1 * y1 + (middle >> 32) + ((middle & _LOW_WORD) + x0 * y1 >> 32)
    return (high - y * (a < 0) - x * (b < 0)).view(a.dtype)


def _product24(a: Array, b: Array) -> Array:
    return _wide_product(a << 8 >> 8, b << 8 >> 8)


_PRODUCTS: dict[str, Function] = {"lo": np.multiply, "hi": _high_product, "wide": _wide_product}
_PRODUCTS24: dict[str, Function] = {
    "lo": lambda a, b: _product24(a, b).astype(a.dtype),
    "hi": lambda a, b: (_product24(a, b) >> 16).astype(a.dtype),
}


def _with_carry(m: Modifiers, type: str, first: Function, count: int) -> Form | None:
    """The form of `first(...) + last` or of a difference, where it reads or sets the carry flag.

    As in hardware, a difference is the sum with the complement, so its flag is set when nothing is borrowed.
    """
    carry_in, carry_out = m.opcode in ("addc", "subc", "madc"), bool(m.take("cc"))
    if not carry_in and not carry_out:
        return None
    subtracts = m.opcode.startswith("sub")

    def compute(*values: Array) -> Array | tuple[Array, Array]:
        a, b = unsigned(first(*values[: count - 1])), unsigned(values[count - 1])
        partial = a + (~b if subtracts else b)
        total = partial + (values[count] if carry_in else subtracts)
        return (total, (partial < a) | (total < partial)) if carry_out else total

    return Form(compute, (type,), (type,) * count, carry_in, carry_out)


@TABLE.opcodes("add sub addc subc")
def _sum(m: Modifiers) -> Form:
    type = m.need(*INTEGERS, *_PAIRS) if m.opcode == "add" else m.need(*INTEGERS)
    function = np.add if m.opcode.startswith("add") else np.subtract
    if type in _PAIRS:
        return uniform(paired(function, type[:3]), type, 2)
    if form := _with_carry(m, type, lambda a: a, 2):
        return form
    if type == "s32" and m.take("sat"):
        return uniform(lambda a, b: saturate(function(a, b, dtype=np.int64), type), type, 2)
    return uniform(function, type, 2)


@TABLE.opcodes("mul mul24 mad mad24 madc")
def _product(m: Modifiers) -> Form:
    narrow = m.opcode.endswith("24")
    products = _PRODUCTS24 if narrow else _PRODUCTS
    part, type = m.need(*products), m.need(*(("u32", "s32") if narrow else INTEGERS))
    product = products[part]
    result = f"{type[0]}{2 * bits_of(type)}" if part == "wide" else type
    if result not in DTYPES:
        raise Refusal(f"there is no .wide product of .{type}")
    if m.opcode.startswith("mul"):
        return Form(product, (result,), (type, type))
    if part != "wide" and (form := _with_carry(m, type, product, 3)):
        return form
    if (part, type) == ("hi", "s32") and m.take("sat"):
        return uniform(lambda a, b, c: saturate(np.add(product(a, b), c, dtype=np.int64), type), type, 3)
    return Form(lambda a, b, c: product(a, b) + c, (result,), (type, type, result))


def _quotient(a: Array, b: Array) -> Array:
    """Rounded towards zero. The ISA leaves division by zero open; NVIDIA's GPUs give all ones."""
    quotient = a // b if a.dtype.kind == "u" else (a - np.fmod(a, b)) // b
    return np.where(b == 0, ~np.zeros_like(b), quotient)


def _remainder(a: Array, b: Array) -> Array:
    return np.where(b == 0, ~np.zeros_like(b), np.fmod(a, b))


_PLAIN: dict[str, tuple[Function, int]] = {
    "div": (_quotient, 2),
    "rem": (_remainder, 2),
    "abs": (np.abs, 1),
    "neg": (np.negative, 1),
    "sad": (lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, 3),
}


@TABLE.opcodes(" ".join(_PLAIN))
def _plain(m: Modifiers) -> Form:
    function, count = _PLAIN[m.opcode]
    return uniform(function, m.need(*(INTEGERS[3:] if count == 1 else INTEGERS)), count)


@TABLE.opcodes("min max")
def _extreme(m: Modifiers) -> Form:
    type = m.need(*INTEGERS, *_PAIRS)
    pick = np.minimum if m.opcode == "min" else np.maximum
    relu = type in ("s32", "s16x2") and m.take("relu")
    function: Function = (lambda a, b: np.maximum(pick(a, b), 0)) if relu else pick
    return uniform(paired(function, type[:3]) if type in _PAIRS else function, type, 2)


@TABLE.opcodes("dp4a dp2a")
def _dot_product(m: Modifiers) -> Form:
    count = int(m.opcode[2])
    first = 2 if count == 2 and m.need("lo", "hi") == "hi" else 0
    kinds = ["u" if m.need("u32", "s32") == "u32" else "i" for _ in "ab"]

    def compute(a: Array, b: Array, c: Array) -> Array:
        for x, y in zip(unpack(a, count), unpack(b, 4)[first:], strict=False):
            c = c + x.view(f"{kinds[0]}{x.itemsize}").astype(np.int32) * y.view(f"{kinds[1]}1")
        return c

    return uniform(compute, "s32", 3)
