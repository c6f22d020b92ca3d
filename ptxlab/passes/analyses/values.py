"""What is known of a 64-bit value: where it may have come from, and its low bits.

A value is the address of one of its `origins`, plus `offset`, plus some multiple of `step`. Origins are
bits. The first seven stand for no particular object, and count from address 0. The rest are given out by
`Pointers`, one to each object that it follows.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlab.ptx import isa

NUMBER = 1  # made of literals and narrower values: an index, a size, a null pointer
GLOBAL = 2  # a number, or an address in global memory
LOADED = 4  # anything that has been in memory: a number, a global address, or an address that escaped
SPACE_BITS = {"local": 8, "shared": 16, "const": 32, "param": 64}  # some address in that space
FIRST_OBJECT = 128
PLAIN = NUMBER | GLOBAL | LOADED

WIDEST = isa.WIDEST_PORTABLE_ACCESS  # no rewrite has a use for more alignment than this
_SPAN = 1 << 64


class Value(NamedTuple):
    origins: int
    offset: int = 0
    step: int = 1  # a power of two, or 0 where the offset is exact

    @property
    def alignment(self) -> int:
        """The alignment of the distance from the origin."""
        return lowest_bit(self.offset | self.step | WIDEST)

    def shifted(self, distance: int) -> "Value":
        return make(self.origins, self.offset + distance, self.step) if distance else self


def lowest_bit(number: int) -> int:
    return number & -number


def bits(origins: int) -> Iterator[int]:
    while origins:
        yield (bit := lowest_bit(origins))
        origins ^= bit


def make(origins: int, offset: int, step: int) -> Value:
    """A value in normal form. `step` may be several steps or-ed together."""
    if not step:
        return Value(origins, (offset + _SPAN // 2) % _SPAN - _SPAN // 2, 0)
    step = lowest_bit(step | WIDEST)
    return Value(origins, offset % step, step)


def literal(number: int) -> Value:
    """A literal beyond 32 bits may be an address that a run-time compiler wrote into the code."""
    value = make(NUMBER, number, 0)
    return value if abs(value.offset) < 1 << 32 else Value(GLOBAL, value.offset, 0)


def join(a: Value, b: Value) -> Value:
    """One or the other."""
    return make(a.origins | b.origins, a.offset, a.step | b.step | abs(a.offset - b.offset))


def mixed(origins: int) -> Value:
    """The result of arithmetic that may or may not leave an address."""
    return Value(origins | GLOBAL if origins & ~PLAIN else origins)


def add(a: Value, b: Value) -> Value:
    x, y = a.origins, b.origins
    if x & ~PLAIN and y & ~PLAIN:
        return mixed(x | y)
    if y & ~PLAIN:
        x, y = y, x
    # An address stays one unless what is added may be its distance to another, which has been in memory.
    origins = x & ~PLAIN | (x | y) & LOADED
    if x & PLAIN:
        origins |= (x | y) & GLOBAL | x & y & NUMBER
    return make(origins, a.offset + b.offset, a.step | b.step)


def subtract(a: Value, b: Value) -> Value:
    if not b.origins & ~PLAIN:
        return add(a, Value(b.origins, -b.offset, b.step))
    if a.origins == b.origins == lowest_bit(a.origins):
        return make(NUMBER, a.offset - b.offset, a.step | b.step)
    return mixed(a.origins | b.origins)


def multiply(a: Value, b: Value) -> Value:
    origins = a.origins | b.origins
    if origins & ~PLAIN:
        return mixed(origins)
    return make(
        origins, a.offset * b.offset, a.step * b.step | a.step * abs(b.offset) | b.step * abs(a.offset)
    )
