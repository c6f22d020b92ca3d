"""What is known of a 64-bit value: where it may have come from, and its low bits.

A value is the address of one of its `origins`, plus `offset`, plus some multiple of `step`. Origins are
bits. Those below `FIRST_OBJECT` stand for no particular object, and count from address 0. The rest are given
out by `Pointers`, one to each object that it follows.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlab.ptx import isa

NUMBER = 1  # made of literals and narrower values: an index, a size, a null pointer
GLOBAL = 2  # a number, or an address in global memory
LOADED = 4  # anything that has been in memory: a number, a global address, or an address that escaped
# Beside other origins: the value has a term so large that it may be a global or escaped address put together
# again from pieces, or the distance to one.
LARGE = 8
SPACE_BITS = {"local": 16, "shared": 32, "const": 64, "param": 128}  # some address in that space
FIRST_OBJECT = 256
UNTRACKED = NUMBER | GLOBAL | LOADED
PLAIN = UNTRACKED | LARGE

INDEX_BITS = 39  # a sum with a number of no more bits is taken to stay in its state space
_SMALL_STEP = 1 << 16  # no loop runs long enough to count to an address in steps below this
WIDEST = isa.WIDEST_PORTABLE_ACCESS  # no rewrite has a use for more alignment than this
_SPAN = 1 << 64


class Value(NamedTuple):
    origins: int
    offset: int = 0
    step: int = 1  # a power of two, or 0 where the offset is exact
    bits: int = 32  # the most that a NUMBER has

    @property
    def addresses(self) -> int:
        """The origins that are addresses outside global memory, or objects."""
        return self.origins & ~PLAIN

    @property
    def number(self) -> int | None:
        """The value, if it is one known number."""
        return None if self.step or self.addresses else self.offset

    @property
    def alignment(self) -> int:
        """The alignment of the distance from the origin."""
        return lowest_bit(self.offset | self.step | WIDEST)

    def shifted(self, distance: int) -> "Value":
        return make(self.origins, self.offset + distance, self.step, self.bits) if distance else self

    def confined(self) -> "Value":
        """The value if its objects have not escaped: then no term can know the way out of them."""
        return self if self.origins & UNTRACKED else self._replace(origins=self.addresses)


def lowest_bit(number: int) -> int:
    return number & -number


def each_origin(origins: int) -> Iterator[int]:
    while origins:
        yield (bit := lowest_bit(origins))
        origins ^= bit


def make(origins: int, offset: int, step: int, bits: int = 32) -> Value:
    """A value in normal form. `step` may be several steps or-ed together."""
    if step:
        step = lowest_bit(step | WIDEST)
        offset %= step
    else:
        offset = (offset + _SPAN // 2) % _SPAN - _SPAN // 2
        bits = max(32, offset.bit_length())
    if bits > INDEX_BITS:
        origins |= LARGE
    return Value(origins, offset, step, bits if origins & (NUMBER | LARGE) == NUMBER else 32)


def literal(number: int) -> Value:
    """A literal beyond 32 bits may be an address that a run-time compiler wrote into the code."""
    value = make(NUMBER, number, 0)
    return value if abs(value.offset) < 1 << 32 else Value(GLOBAL | LARGE, value.offset, 0)


def join(a: Value, b: Value) -> Value:
    """One or the other."""
    step = a.step | b.step | abs(a.offset - b.offset)
    return make(a.origins | b.origins, a.offset, step, max(a.bits, b.bits))


def add(a: Value, b: Value) -> Value:
    x, y = (b.origins, a.origins) if b.addresses else (a.origins, b.origins)
    if y & ~PLAIN:  # either may be the index, since any argument of 64 bits is followed as an address
        return Value(x | y | GLOBAL | LARGE)
    # An address stays one unless what is added may be its distance to another.
    origins = x & ~PLAIN | (x | y) & (LOADED | LARGE)
    if x & UNTRACKED:
        origins |= (x | y) & GLOBAL | x & y & NUMBER
    if x & y & GLOBAL:
        origins |= LARGE
    counts = any(not term.step and abs(term.offset) < _SMALL_STEP for term in (a, b))
    grows = x & y & NUMBER and not counts
    return make(origins, a.offset + b.offset, a.step | b.step, max(a.bits, b.bits) + bool(grows))


def subtract(a: Value, b: Value) -> Value:
    if not b.addresses:
        return add(a, b._replace(offset=-b.offset))
    if same_object(a, b):
        return make(NUMBER, a.offset - b.offset, a.step | b.step, 64)
    return Value(remains(a.addresses | b.addresses))


def remains(addresses: int) -> int:
    """The origins of what arithmetic that is not followed makes of addresses.

    Their spaces stay: within memcpy they may be taken apart and used again, and yet escape for no caller.
    """
    return addresses % FIRST_OBJECT | GLOBAL | LARGE


def same_object(a: Value, b: Value) -> bool:
    """Whether the order of two addresses and their distance say nothing of where they are."""
    return a.confined().origins == b.confined().origins == lowest_bit(a.addresses)


def multiply(a: Value, b: Value) -> Value:
    """The product of two values that are no addresses."""
    origins = a.origins | b.origins
    step = a.step * b.step | a.step * abs(b.offset) | b.step * abs(a.offset)
    bits = sum(factor.bits if factor.step else (abs(factor.offset) - 1).bit_length() for factor in (a, b))
    return make(origins, a.offset * b.offset, step, bits if origins == NUMBER else 64)
