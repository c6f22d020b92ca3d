"""Logic, shifts and bit fields.

NumPy shifts as PTX does: a count of the width or more leaves zero, or the sign.
"""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.forms import (
    BITS,
    INTEGERS,
    Array,
    Form,
    Function,
    Modifiers,
    Table,
    bits_of,
    pack,
    uniform,
    unsigned,
)

TABLE = Table()

_WORDS = ("u32", "u64", "s32", "s64")
_ONES_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint32)
_REVERSED_BYTE = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)
_NOT_FOUND = np.uint32(0xFFFFFFFF)

_LOGIC: dict[str, tuple[Function, int]] = {
    "and": (np.bitwise_and, 2),
    "or": (np.bitwise_or, 2),
    "xor": (np.bitwise_xor, 2),
    "not": (np.invert, 1),
    "cnot": (lambda a: (a == 0).astype(a.dtype), 1),
}

# The byte selectors of prmt's modes, by the two low bits of its last operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _bytes(value: Array) -> Array:
    return np.ascontiguousarray(value).view(np.uint8).reshape(value.size, -1)


def _ones(value: Array) -> Array:
    return _ONES_IN_BYTE[_bytes(value)].sum(axis=1, dtype=np.uint32)


def _length(value: Array) -> Array:
    """The position of the highest set bit, plus one."""
    for shift in (1, 2, 4, 8, 16, 32):
        value = value | value >> shift
    return _ones(value)


def _low_mask(count: Array, like: Array) -> Array:
    return ~(~np.zeros(1, like.dtype) << count.astype(like.dtype))


def _limited(m: Modifiers) -> Function:
    """How a bit count is brought into range."""
    return (lambda n: np.minimum(n, 32)) if m.need("clamp", "wrap") == "clamp" else (lambda n: n & 31)


@TABLE.opcodes(" ".join(_LOGIC))
def _logic(m: Modifiers) -> Form:
    function, count = _LOGIC[m.opcode]
    return uniform(function, m.need(*BITS, "pred"), count)


@TABLE.opcodes("lop3")
def _lookup(m: Modifiers) -> Form:
    def compute(a: Array, b: Array, c: Array, table: Array) -> Array:
        result = np.zeros(1, np.uint32)
        for row in range(8):
            term = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            result = result | term * (table >> row & 1)
        return result

    return uniform(compute, m.need("b32"), 4)


@TABLE.opcodes("shl shr")
def _shift(m: Modifiers) -> Form:
    type = m.need(*BITS, *INTEGERS) if m.opcode == "shr" else m.need(*BITS)
    shift = np.left_shift if m.opcode == "shl" else np.right_shift
    if type in ("s32", *BITS[:1], "u16", "s16"):  # NumPy would widen these to hold the count
        return Form(lambda a, n: shift(a, np.minimum(n, 32).astype(a.dtype)), (type,), (type, "u32"))
    return Form(shift, (type,), (type, "u32"))


@TABLE.opcodes("shf")
def _funnel_shift(m: Modifiers) -> Form:
    left, limit = m.need("l", "r") == "l", _limited(m)

    def compute(a: Array, b: Array, count: Array) -> Array:
        both = pack(a, b)
        return (both << limit(count) >> 32 if left else both >> limit(count)).astype(np.uint32)

    return uniform(compute, m.need("b32"), 3)


@TABLE.opcodes("popc clz")
def _count(m: Modifiers) -> Form:
    type = m.need("b32", "b64")
    return Form(_ones if m.opcode == "popc" else lambda a: bits_of(type) - _length(a), ("u32",), (type,))


@TABLE.opcodes("brev")
def _reverse(m: Modifiers) -> Form:
    def compute(a: Array) -> Array:
        return _REVERSED_BYTE[_bytes(a.byteswap()).reshape(-1)].view(a.dtype)

    return uniform(compute, m.need("b32", "b64"), 1)


@TABLE.opcodes("bfind")
def _find(m: Modifiers) -> Form:
    as_shift, type = m.take("shiftamt"), m.need(*_WORDS)

    def compute(a: Array) -> Array:
        length = _length(unsigned(np.where(a < 0, ~a, a)))
        return np.where(length == 0, _NOT_FOUND, bits_of(type) - length if as_shift else length - 1)

    return Form(compute, ("u32",), (type,))


@TABLE.opcodes("fns")
def _find_nth(m: Modifiers) -> Form:
    def find(mask: int, base: int, offset: int) -> int:
        places = range(base, 32) if offset > 0 else range(base, -1 if offset else base - 1, -1)
        found = [place for place in places if mask >> place & 1]
        index = max(abs(offset) - 1, 0)
        return found[index] if index < len(found) else int(_NOT_FOUND)

    each = np.frompyfunc(find, 3, 1)
    type = m.need("b32")
    return Form(lambda a, b, c: np.array(each(a, b & 31, c), np.uint32), (type,), (type, "u32", "s32"))


def _place(count: Array, word: Array) -> Array:
    """A field's start or length. The ISA takes its low byte; in a 64-bit word, a GPU takes all of it."""
    return (count & 0xFF if word.itemsize == 4 else np.minimum(count, 0xFF)).astype(word.dtype)


@TABLE.opcodes("bfe")
def _extract(m: Modifiers) -> Form:
    def compute(a: Array, start: Array, length: Array) -> Array:
        start, length = _place(start, a), _place(length, a)
        shifted, mask = a >> start, _low_mask(length, a)
        if a.dtype.kind == "u":
            return shifted & mask
        negative = (shifted >> length - 1 & 1) * (length != 0)
        return shifted & mask | ~mask * negative

    type = m.need(*_WORDS)
    return Form(compute, (type,), (type, "u32", "u32"))


@TABLE.opcodes("bfi")
def _insert(m: Modifiers) -> Form:
    def compute(a: Array, b: Array, start: Array, length: Array) -> Array:
        mask = _low_mask(_place(length, a), a) << _place(start, a)
        return b & ~mask | a << _place(start, a) & mask

    type = m.need("b32", "b64")
    return Form(compute, (type,), (type, type, "u32", "u32"))


@TABLE.opcodes("szext")
def _extend(m: Modifiers) -> Form:
    limit, type = _limited(m), m.need("u32", "s32")

    def compute(a: Array, length: Array) -> Array:
        spare = (32 - limit(length)).astype(a.dtype)
        return a << spare >> spare

    return Form(compute, (type,), (type, "u32"))


@TABLE.opcodes("bmsk")
def _mask(m: Modifiers) -> Form:
    limit = _limited(m)
    return uniform(lambda start, length: _low_mask(limit(length), start) << limit(start), m.need("b32"), 2)


@TABLE.opcodes("prmt")
def _permute(m: Modifiers) -> Form:
    mode = m.take(*_PERMUTATIONS)

    def compute(a: Array, b: Array, selectors: Array) -> Array:
        if mode:
            selectors = np.array(_PERMUTATIONS[mode], np.uint32)[selectors & 3]
        both, picked = pack(a, b), []
        for selector in (selectors >> shift for shift in (0, 4, 8, 12)):
            byte = (both >> 8 * (selector & 7)).astype(np.int8)
            picked.append(np.where(selector & 8, byte >> 7, byte))
        return pack(*picked)

    return uniform(compute, m.need("b32"), 3)
