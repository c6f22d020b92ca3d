"""The C types of generated programs, and random values for them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scalar:
    name: str
    bits: int
    signed: bool = False
    is_float: bool = False
    field: int = 0  # its width as a bit-field

    def declare(self, name):
        return f"{self.name} {name} : {self.field}" if self.field else f"{self.name} {name}"

    def value(self, rng):
        """Floats are small multiples of a quarter, so that no sum or product of them is ever rounded."""
        if self.is_float:
            return rng.randint(-500, 500) / 4
        bits = self.field or self.bits
        low = -(1 << bits - 1) if self.signed else 0
        high = low + (1 << bits) - 1
        return rng.choice([low, high, min(high, rng.randint(0, 9)), *[rng.randint(low, high)] * 5])

    def spell(self, value):
        if self.is_float or abs(value) < 2**31:
            return repr(value)
        return f"({self.name}){value % 2**64:#x}ull"


@dataclass(frozen=True)
class Array:
    element: object
    count: int

    def declare(self, name):
        return self.element.declare(f"{name}[{self.count}]")

    def value(self, rng):
        return [self.element.value(rng) for _ in range(self.count)]

    def spell(self, value):
        return "{" + ", ".join(map(self.element.spell, value)) + "}"


@dataclass(frozen=True)
class Record:
    """A struct, or a union. A union's last member is all its bytes, and only that one is ever written."""

    name: str
    members: tuple
    attribute: str = ""

    @property
    def is_union(self):
        return self.name.startswith("union")

    @property
    def stored(self):
        return self.members[-1:] if self.is_union else self.members

    def declare(self, name):
        return f"{self.name} {name}"

    def definition(self):
        members = " ".join(type.declare(name) + ";" for name, type in self.members)
        return f"{self.name} {{ {members} }}{self.attribute};"

    def value(self, rng):
        return {name: type.value(rng) for name, type in self.stored}

    def spell(self, value):
        return "{" + ", ".join(f".{name} = {type.spell(value[name])}" for name, type in self.stored) + "}"


INTEGERS = [
    Scalar(f"{'int' if s else 'uint'}{bits}_t", bits, s) for bits in (8, 16, 32, 64) for s in (False, True)
]
U8, _, U16, _, U32, I32, U64, I64 = INTEGERS
FLOATS = [Scalar("float", 32, is_float=True), Scalar("double", 64, is_float=True)]
# The most scalars in a record, which keeps a few of them within the 4,096 bytes of a kernel's parameters.
_MOST_SCALARS = 40


def scalars_in(type):
    if isinstance(type, Array):
        return type.count * scalars_in(type.element)
    return sum(scalars_in(member) for _, member in type.stored) if isinstance(type, Record) else 1


def _member(rng, earlier):
    kind = rng.random()
    if kind < 0.2:
        base = rng.choice(INTEGERS)
        return Scalar(base.name, base.bits, base.signed, field=rng.randint(1, min(base.bits, 31) - 1))
    element = rng.choice(earlier if earlier and kind < 0.45 else INTEGERS + FLOATS)
    return Array(element, rng.choice([1, 2, 3, 4, 5, 8, 17])) if rng.random() < 0.4 else element


def records(rng, hollow):
    """A few record types, each of which may hold earlier ones.

    The first member of a `hollow` union has padding. clang takes that member for the whole union, and drops
    the bytes under the padding when it passes or returns one.
    """
    made = []
    for number in range(rng.randint(2, 4)):
        if rng.random() < 0.25:
            wide = rng.choice([U16, I32, U64])
            size = wide.bits // 4
            padded = Record(f"struct P{number}", (("tag", U8), ("wide", wide)))
            members = (("padded", padded), ("halves", Array(U16, size // 2)), ("raw", Array(U8, size)))
            members = members if hollow else (("words", Array(wide, 2)), *members)
            made += [padded, Record(f"union U{number}", members)]
            continue
        members = []
        for _ in range(rng.randint(1, 6)):
            member = _member(rng, made)
            if not members or sum(map(scalars_in, [member, *members])) <= _MOST_SCALARS:
                members.append(member if scalars_in(member) <= _MOST_SCALARS else I32)
        attribute = " __attribute__((aligned(16)))" if rng.random() < 0.1 else ""
        made.append(
            Record(f"struct S{number}", tuple((f"m{i}", m) for i, m in enumerate(members)), attribute)
        )
    return made
