"""What single instructions make of the values of their operands."""

from ptxlab.passes.analyses import values
from ptxlab.passes.analyses.values import GLOBAL, NUMBER, SPACE_BITS, UNTRACKED, Value
from ptxlab.ptx import Instruction, isa

# These give one operand or a part of it, so they cannot join pieces.
_NARROWING = frozenset({"shr", "rem", "div", "neg", "not", "min", "max", "cvt"})


def converted(instruction: Instruction, value: Value) -> Value:
    """The result of a `cvta`. An address keeps its origin, and a plain number becomes one in that space."""
    if "to" in instruction.modifiers or not value.origins & UNTRACKED:
        return value
    space = isa.space(instruction)
    if space == "global":
        return Value(value.addresses | GLOBAL, value.offset, value.step)
    return values.make(value.addresses | SPACE_BITS[space], value.offset, value.step | values.WIDEST)


def integer(instruction: Instruction, known: list[Value], alignment: int) -> Value | None:
    """The result of the arithmetic that addresses are made with. `alignment` is the first operand's.

    None for any other arithmetic. The addresses that go into that can no longer be followed.
    """
    opcode, modifiers, first = instruction.opcode, instruction.modifiers, known[0]
    if not modifiers or modifiers[-1][0] not in "sub":
        return None
    if opcode in ("add", "sub") and len(modifiers) == 1:
        doubles = opcode == "add" and first.addresses & known[1].addresses
        return None if doubles else (values.add if opcode == "add" else values.subtract)(first, known[1])
    if opcode in ("mul", "mad") and modifiers[0] in ("lo", "wide") and len(modifiers) == 2:
        product = _product(first, known[1], widens=modifiers[0] == "wide")
        return values.add(product, known[2]) if product and opcode == "mad" else product
    if opcode == "cvt" and len(modifiers) == 2 and modifiers[0][0] in "su":
        if modifiers[1].endswith("64"):
            return first if modifiers[0].endswith("64") else None
        return Value(NUMBER) if first.addresses else values.make(NUMBER, first.offset, first.step | 256)
    literal = known[-1].number
    return None if literal is None else _with_literal(opcode, first, literal, alignment)


def _product(a: Value, b: Value, widens: bool = False) -> Value | None:
    if a.addresses or b.addresses:
        return None
    product = values.multiply(a, b)
    if widens and min(a.offset, b.offset) < 0:  # the sign may be dropped
        return values.make(NUMBER, product.offset, product.step | values.WIDEST, 64)
    return product


def _with_literal(opcode: str, value: Value, literal: int, alignment: int) -> Value | None:
    if opcode == "shl" and 0 <= literal < 32:
        return _product(value, values.literal(1 << literal))
    if opcode == "or" and 0 <= literal < alignment:  # how LLVM adds to an aligned address
        return value.shifted(literal)
    if opcode != "and":
        return None
    if 0 <= literal < (isa.WIDEST_ACCESS if value.addresses else 1 << 32):  # of an address, its alignment
        return values.make(NUMBER, 0, literal)
    bits = value.bits if literal < 0 else 64
    return None if value.addresses else values.make(value.origins, 0, abs(literal), bits)


def other(instruction: Instruction, known: list[Value], loaded: Value) -> Value:
    """The result of any other arithmetic. Where that may join pieces, it is as good as a `loaded` value."""
    opcode, origins = instruction.opcode, NUMBER if instruction.opcode in _NARROWING else loaded.origins
    for value in known:
        origins |= values.remains(value.addresses) if value.addresses else value.origins
    # Read as unsigned, a small negative number is a large one.
    signed = instruction.modifiers[-1:] == ("s64",) and opcode != "cvt"
    small = origins == NUMBER and (signed or opcode in ("not", "min", "max"))
    return values.make(origins, 0, 1, max(value.bits for value in known) if small else 64)
