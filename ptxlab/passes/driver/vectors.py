"""GCC keeps 16-byte values in vector registers. As separate registers they need no analysis of their own."""

from dataclasses import replace

from ptxlab.passes.driver import emit
from ptxlab.ptx import Body, Group, Instruction, Name, Operand, Statement, isa

_ELEMENTS = {f".{letter}": at for letters in ("xyzw", "rgba") for at, letter in enumerate(letters)}


def scalarise(body: Body) -> None:
    """Split each vector register that is only moved, loaded, stored and used by element."""
    vectors = {name: v for name, v in body.variables.items() if v.space == "reg" and v.vector > 1}
    if not vectors:
        return
    for instruction in body.instructions():
        movable = instruction.opcode in ("mov", "ld", "st") and not {"v2", "v4"}.isdisjoint(
            instruction.modifiers
        )
        for name in vectors.keys() & isa.mentions(instruction):
            if not movable and Name(name) in instruction.operands:
                del vectors[name]
    parts: dict[str, tuple[Operand, ...]] = {}
    for name, variable in vectors.items():
        parts[name] = tuple(Name(body.declare(replace(variable, vector=1))) for _ in range(variable.vector))
        del body.variables[name]

    def split(operand: Operand) -> Operand:
        if isinstance(operand, Group):
            return Group(operand.bracket, tuple(map(split, operand.items)))
        if not isinstance(operand, Name) or operand.name not in parts:
            return operand
        return (
            parts[operand.name][_ELEMENTS[operand.suffix]]
            if operand.suffix
            else Group("{", parts[operand.name])
        )

    code: list[Statement] = []
    for statement in body.code:
        if isinstance(statement, Instruction) and not parts.keys().isdisjoint(isa.mentions(statement)):
            code += _by_element(body, replace(statement, operands=tuple(map(split, statement.operands))))
        else:
            code.append(statement)
    body.code = code


def _by_element(body: Body, instruction: Instruction) -> list[Statement]:
    """A move between two lists as scalar moves, through temporaries since the lists may overlap."""
    target, source = instruction.operands[0], instruction.operands[-1]
    if not (instruction.opcode == "mov" and isinstance(target, Group) and isinstance(source, Group)):
        return [instruction]
    type = instruction.modifiers[-1]
    held = [Name(emit.register(body, type)) for _ in source.items]
    pairs = [*zip(held, source.items, strict=True), *zip(target.items, held, strict=True)]
    return [emit.op(f"mov.{type}", to, value, like=instruction) for to, value in pairs]
