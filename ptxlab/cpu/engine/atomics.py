"""The new value that `atom` and `red` make of an old one."""

from __future__ import annotations

from enum import IntEnum

from ptxlab.cpu.engine.arithmetic import GREATER, LESS, add_floats, pick_signed, pick_unsigned, unsigned
from ptxlab.cpu.engine.code import Op, Space, Trait
from ptxlab.cpu.native.primitives import double, double_bits, nearest_whole, to_signed

_HALF_NAN = 0x7FFF


class Update(IntEnum):
    ADD = 0
    MIN = 1
    MAX = 2
    AND = 3
    OR = 4
    XOR = 5
    EXCH = 6
    CAS = 7
    INC = 8
    DEC = 9
    ADD_FLOAT = 10
    ADD_F16 = 11
    ADD_BF16 = 12


def _power_of_two(exponent: int) -> float:
    return double(exponent + 1023 << 52)


def _flushed(bits: int) -> int:
    return bits if bits & 0x7F800000 else bits & 0x80000000


def _from_half(bits: int, fraction: int) -> float:
    """The value of a 16-bit float with so many bits of fraction."""
    top = _HALF_NAN >> fraction
    exponent, rest = bits >> fraction & top, bits & (1 << fraction) - 1
    if exponent == top:
        value = double(0x7FF << 52 | (rest != 0) << 51)
    else:
        value = float(rest | (exponent != 0) << fraction) * _power_of_two(
            max(exponent, 1) - top // 2 - fraction
        )
    return -value if bits & 0x8000 else value


def _to_half(value: float, fraction: int) -> int:
    if value != value:
        return _HALF_NAN
    bits, top = double_bits(value), _HALF_NAN >> fraction
    exponent = min(max((bits >> 52 & 0x7FF) - 1023 + top // 2, 1), top)
    scaled = double(unsigned(bits, 1)) * _power_of_two(top // 2 + fraction - exponent)
    significand = min(to_signed(nearest_whole(scaled)), 2 << fraction)
    return (bits < 0) << 15 | min((exponent - 1 << fraction) + significand, top << fraction)


def _add_halves(old: int, b: int, fraction: int, spare: int) -> int:
    result = 0
    for half in range((64 - spare) // 16):
        total = _from_half(old >> 16 * half, fraction) + _from_half(b >> 16 * half, fraction)
        result |= _to_half(total, fraction) << 16 * half
    return result


def combined(update: int, old: int, b: int, spare: int, is_signed: int) -> int:
    """The operations that `redux` has as well."""
    if update == Update.ADD:
        return old + b
    if update == Update.AND:
        return old & b
    if update == Update.OR:
        return old | b
    if update == Update.XOR:
        return old ^ b
    relation = LESS if update == Update.MIN else GREATER
    return pick_signed(old, b, relation, spare) if is_signed else pick_unsigned(old, b, relation, spare)


def updated(op: Op, old: int, b: int, space: int) -> int:
    """For anything but `cas`. `old` has no spare bits set."""
    update, spare = op.variant, op.spare
    if update == Update.EXCH:
        return b
    if update == Update.INC:
        return 0 if old >= unsigned(b, spare) else old + 1
    if update == Update.DEC:
        return b if old == 0 or old > unsigned(b, spare) else old - 1
    if update == Update.ADD_FLOAT:
        if spare and space == Space.GLOBAL:  # f32 flushes subnormal numbers there, but not in shared memory
            return _flushed(add_floats(_flushed(old), _flushed(b), 0, spare))
        return add_floats(old, b, 0, spare)
    if update >= Update.ADD_F16:
        return _add_halves(old, b, 10 if update == Update.ADD_F16 else 7, spare)
    return combined(update, old, b, spare, op.traits & Trait.SIGNED)
