"""What single instructions make of the values of their operands."""

from collections.abc import Callable

from ptxlab.passes.analyses import values
from ptxlab.passes.analyses.values import GLOBAL, NUMBER, PLAIN, SPACE_BITS, Value
from ptxlab.ptx import Instruction, isa


def converted(instruction: Instruction, value: Value) -> Value:
    """The result of a `cvta`. An address keeps its origin, and a plain number becomes one in that space."""
    if "to" in instruction.modifiers or not value.origins & PLAIN:
        return value
    space = isa.space(instruction)
    if space == "global":
        return Value(value.origins & ~PLAIN | GLOBAL, value.offset, value.step)
    return values.make(value.origins & ~PLAIN | SPACE_BITS[space], value.offset, value.step | values.WIDEST)


def integer(instruction: Instruction, known: list[Value], alignment: Callable[[Value], int]) -> Value | None:
    """The result of the integer arithmetic that addresses are made with."""
    opcode, modifiers, first = instruction.opcode, instruction.modifiers, known[0]
    literal = known[-1].offset if known[-1].origins in (NUMBER, GLOBAL) and not known[-1].step else None
    if opcode in ("add", "sub") and len(modifiers) == 1:
        return (values.add if opcode == "add" else values.subtract)(first, known[1])
    if opcode in ("mul", "mad") and modifiers[0] in ("lo", "wide") and len(modifiers) == 2:
        product = values.multiply(first, known[1])
        if modifiers[0] == "wide" and min(first.offset, known[1].offset) < 0:  # the sign may be dropped
            product = values.make(NUMBER, product.offset, product.step | values.WIDEST)
        return values.add(product, known[2]) if opcode == "mad" else product
    if opcode == "cvt" and len(modifiers) == 2 and modifiers[0][0] in "su":
        if modifiers[1].endswith("64"):
            return first if modifiers[0].endswith("64") else None
        return (
            Value(NUMBER) if first.origins & ~PLAIN else values.make(NUMBER, first.offset, first.step | 256)
        )
    if literal is None:
        return None
    if opcode == "shl" and 0 <= literal < 32:
        return values.multiply(first, values.literal(1 << literal))
    if opcode == "or" and 0 <= literal < alignment(first):  # how LLVM adds to an aligned address
        return first.shifted(literal)
    if opcode == "and" and 0 <= literal < values.WIDEST << 4:
        return values.make(NUMBER, 0, literal)
    if opcode == "and" and not first.origins & ~PLAIN:
        return values.make(NUMBER if 0 <= literal < 1 << 32 else first.origins, 0, abs(literal))
    return None
