"""The commonest computations, on one lane's words.

`semantics/` defines every computing instruction, and the tests hold each of these to it. `spare` is the
number of a word's bits that the type leaves over. In a source they may hold anything.
"""

from __future__ import annotations

from ptxlab.cpu.engine.code import Op
from ptxlab.cpu.engine.state import row
from ptxlab.cpu.native import primitives as p
from ptxlab.cpu.native.primitives import double, double_bits, independent_lanes, single, single_bits

# A comparison is given as the set of outcomes for which it holds.
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
SIGN = -(2**63)
_SINGLE = 32  # the spare bits of an f32


def signed(a: int, spare: int) -> int:
    return a << spare >> spare


def unsigned(a: int, spare: int) -> int:
    return p.shifted_down(a << spare, spare)


def _real(a: int, spare: int) -> float:
    return single(a) if spare else double(a)


def _bits(x: float, spare: int) -> int:
    """An f32 sum, product, quotient or root that was rounded to f64 first still comes out right."""
    return single_bits(x) if spare else double_bits(x)


def move(a: int, b: int, c: int, spare: int) -> int:
    return a


def add(a: int, b: int, c: int, spare: int) -> int:
    return a + b + c


def subtract(a: int, b: int, c: int, spare: int) -> int:
    return a - b + c


def multiply(a: int, b: int, c: int, spare: int) -> int:
    return a * b + c


def wide_signed(a: int, b: int, c: int, spare: int) -> int:
    return signed(a, spare) * signed(b, spare) + c


def wide_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return unsigned(a, spare) * unsigned(b, spare) + c


def high_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return p.upper_product(a << spare, unsigned(b, spare)) + c


def high_signed(a: int, b: int, c: int, spare: int) -> int:
    return high_unsigned(a, b, c, spare) - (b if a << spare < 0 else 0) - (a if b << spare < 0 else 0)


def divide_signed(a: int, b: int, c: int, spare: int) -> int:
    divisor = signed(b, spare)
    if divisor == 0:
        return -1
    return -a if divisor == -1 else signed(a, spare) // divisor


def divide_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return p.unsigned_quotient(unsigned(a, spare), unsigned(b, spare)) if b << spare else -1


def remainder_signed(a: int, b: int, c: int, spare: int) -> int:
    return a - b * divide_signed(a, b, c, spare) if b << spare else -1


def remainder_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return a - b * divide_unsigned(a, b, c, spare) if b << spare else -1


def magnitude(a: int, b: int, c: int, spare: int) -> int:
    return -a if a << spare < 0 else a


def compare_signed(a: int, b: int, c: int, spare: int) -> int:
    x, y = a << spare, b << spare
    return c >> (x >= y) + (x > y) & 1


def compare_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return compare_signed(a << spare ^ SIGN, b << spare ^ SIGN, c, 0)


def pick_signed(a: int, b: int, c: int, spare: int) -> int:
    return a if compare_signed(a, b, c, spare) else b


def pick_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return a if compare_unsigned(a, b, c, spare) else b


def select(a: int, b: int, c: int, spare: int) -> int:
    return a if c & 1 else b


def both(a: int, b: int, c: int, spare: int) -> int:
    return a & b


def either(a: int, b: int, c: int, spare: int) -> int:
    return a | b


def differ(a: int, b: int, c: int, spare: int) -> int:
    return a ^ b


def shift_left(a: int, b: int, c: int, spare: int) -> int:
    return a << b if unsigned(b, 32) < 64 else 0


def shift_signed(a: int, b: int, c: int, spare: int) -> int:
    return signed(a, spare) >> min(unsigned(b, 32), 63)


def shift_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return p.shifted_down(unsigned(a, spare), b) if unsigned(b, 32) < 64 else 0


def join(a: int, b: int, c: int, spare: int) -> int:
    """`b` above `a`."""
    return unsigned(a, spare) | b << 64 - spare


def funnel_left(a: int, b: int, c: int, spare: int) -> int:
    return join(a, b, 0, 32) << (c & 31) >> 32


def funnel_right(a: int, b: int, c: int, spare: int) -> int:
    return join(a, b, 0, 32) >> (c & 31)


def field_unsigned(a: int, b: int, c: int, spare: int) -> int:
    start = b & 0xFF if spare else unsigned(b, 32)
    length = c & 0xFF if spare else unsigned(c, 32)
    return shift_unsigned(a, start, 0, spare) & ~shift_left(-1, length, 0, 0)


def permute(a: int, b: int, c: int, spare: int) -> int:
    result = 0
    for place in range(4):
        selector = c >> 4 * place
        byte = signed(join(a, b, 0, 32) >> 8 * (selector & 7), 56)
        result |= ((byte >> 7 if selector & 8 else byte) & 0xFF) << 8 * place
    return result


def count_ones(a: int, b: int, c: int, spare: int) -> int:
    return p.ones(a << spare)


def count_leading(a: int, b: int, c: int, spare: int) -> int:
    return p.leading_zeros(unsigned(a, spare)) - spare


def reverse(a: int, b: int, c: int, spare: int) -> int:
    return p.reversed_bits(a << spare)


def extend_signed(a: int, b: int, c: int, spare: int) -> int:
    return signed(a, spare)


def extend_unsigned(a: int, b: int, c: int, spare: int) -> int:
    return unsigned(a, spare)


def add_floats(a: int, b: int, c: int, spare: int) -> int:
    return _bits(_real(a, spare) + _real(b, spare), spare)


def subtract_floats(a: int, b: int, c: int, spare: int) -> int:
    return _bits(_real(a, spare) - _real(b, spare), spare)


def multiply_floats(a: int, b: int, c: int, spare: int) -> int:
    return _bits(_real(a, spare) * _real(b, spare), spare)


def divide_floats(a: int, b: int, c: int, spare: int) -> int:
    return _bits(_real(a, spare) / _real(b, spare), spare)


def reciprocal(a: int, b: int, c: int, spare: int) -> int:
    return _bits(1.0 / _real(a, spare), spare)


def root(a: int, b: int, c: int, spare: int) -> int:
    return _bits(p.square_root(_real(a, spare)), spare)


def fuse(a: int, b: int, c: int, spare: int) -> int:
    if spare:
        return single_bits(p.fused_single(single(a), single(b), single(c)))
    return double_bits(p.fused(double(a), double(b), double(c)))


def compare_floats(a: int, b: int, c: int, spare: int) -> int:
    x, y = _real(a, spare), _real(b, spare)
    return c & (LESS if x < y else EQUAL if x == y else GREATER if x > y else UNORDERED) != 0


def pick_floats(a: int, b: int, c: int, spare: int) -> int:
    """The lesser or the greater. A number beats a NaN, and -0 is below +0."""
    x, y = _real(a, spare), _real(b, spare)
    if x == y:
        return pick_signed(a, b, c, spare)
    return a if y != y or compare_floats(a, b, c, spare) else b


def copy_sign(a: int, b: int, c: int, spare: int) -> int:
    sign = 1 << 63 - spare
    return a & sign | b & ~sign


def convert_float(a: int, b: int, c: int, spare: int) -> int:
    """In each conversion, `b` is the spare bits of the result."""
    return _bits(_real(a, spare), b)


def signed_to_float(a: int, b: int, c: int, spare: int) -> int:
    return _bits(p.signed_to_single(signed(a, spare)) if b == _SINGLE else float(signed(a, spare)), b)


def unsigned_to_float(a: int, b: int, c: int, spare: int) -> int:
    a = unsigned(a, spare)
    return _bits(p.unsigned_to_single(a) if b == _SINGLE else p.unsigned_to_double(a), b)


def float_to_signed(a: int, b: int, c: int, spare: int) -> int:
    """`c` is what a NaN gives."""
    x = _real(a, spare)
    return min(max(p.to_signed(x), SIGN >> b), ~(SIGN >> b)) if x == x else c


def float_to_unsigned(a: int, b: int, c: int, spare: int) -> int:
    x = _real(a, spare)
    return pick_unsigned(p.to_unsigned(x), unsigned(-1, b), LESS, 0) if x == x else c


def round_to_nearest(a: int, b: int, c: int, spare: int) -> int:
    return _bits(p.nearest_whole(_real(a, spare)), spare)


def round_down(a: int, b: int, c: int, spare: int) -> int:
    return _bits(p.floor(_real(a, spare)), spare)


def round_up(a: int, b: int, c: int, spare: int) -> int:
    return _bits(-p.floor(-_real(a, spare)), spare)


def round_to_zero(a: int, b: int, c: int, spare: int) -> int:
    return round_up(a, b, c, spare) if a << spare < 0 else round_down(a, b, c, spare)


OPERATIONS = (
    *(move, add, subtract, multiply, wide_signed, wide_unsigned, high_signed, high_unsigned, magnitude),
    *(divide_signed, divide_unsigned, remainder_signed, remainder_unsigned),
    *(compare_signed, compare_unsigned, pick_signed, pick_unsigned, select, both, either, differ),
    *(shift_left, shift_signed, shift_unsigned, join, funnel_left, funnel_right, field_unsigned, permute),
    *(count_ones, count_leading, reverse, extend_signed, extend_unsigned),
    *(add_floats, subtract_floats, multiply_floats, divide_floats, reciprocal, root, fuse),
    *(compare_floats, pick_floats, copy_sign, convert_float, signed_to_float, unsigned_to_float),
    *(float_to_signed, float_to_unsigned, round_to_nearest, round_down, round_up, round_to_zero),
)


def compute(op: Op, registers: int, mask: int) -> None:
    operands, variant, spare = op.operands, op.variant, op.spare
    d, a = row(registers, operands[0]), row(registers, operands[1])
    b, c = row(registers, operands[2]), row(registers, operands[3])
    for number, operation in enumerate(OPERATIONS):
        if variant == number:
            for lane in independent_lanes(mask):
                d[lane] = operation(a[lane], b[lane], c[lane], spare)
            return
