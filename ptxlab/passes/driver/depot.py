"""Taking a variable back out of the one array in which LLVM and nvcc keep a function's frame.

They reach a variable either directly, as `[%SP+offset]`, or through `add r, %SP, start` with the start of
the variable itself. So each such `add` marks a boundary. GCC adds any offset to its frame and has none.
"""

from dataclasses import replace

from ptxlab.passes.analyses.values import lowest_bit
from ptxlab.passes.driver.program import draft
from ptxlab.ptx import Address, Body, Instruction, Name, Number, Statement, Variable, isa
from ptxlab.ptx.syntax.operands import constant

_DEPOT = "__local_depot"
_BASES = ("%SP", "%SPL")


def carve(body: Body, depot: Variable, start: int, size: int) -> tuple[Body, Variable] | None:
    """A copy of a body in which the variable at `start` is one of its own, if one of that size is there."""
    starts = _starts(body) if depot.name.startswith(_DEPOT) else set()
    if start not in starts or any(start < other < start + size for other in starts):
        return None
    carved = draft(body)
    alignment = lowest_bit(start | depot.alignment)
    name = carved.declare(Variable("local", "b8", "%variable", shape=(size,), align=alignment))
    bases = {base: carved.declare(Variable("reg", "b64", base)) for base in _BASES}

    def moved(statement: Statement) -> Statement:
        if not isinstance(statement, Instruction):
            return statement
        operands = statement.operands
        if _start(statement) == start:
            return replace(statement, operands=(operands[0], Name(bases[str(operands[1])]), Number("0")))
        address = isa.address(statement)
        if address and str(address.base) in bases and start <= address.offset < start + size:
            new = Address(Name(bases[str(address.base)]), address.offset - start)
            return replace(statement, operands=tuple(new if o is address else o for o in operands))
        return statement

    carved.code = [
        Instruction("mov", ("u64",), (Name(bases["%SPL"]), Name(name))),
        Instruction("cvta", ("local", "u64"), (Name(bases["%SP"]), Name(name))),
        *map(moved, body.code),
    ]
    return carved, carved.variables[name]


def _start(instruction: Instruction) -> int | None:
    operands = instruction.operands
    offset = constant(operands[2]) if instruction.opcode == "add" and str(operands[1]) in _BASES else None
    return offset if isinstance(offset, int) else None


def _starts(body: Body) -> set[int]:
    """The boundaries; none if the frame's base is used in any other way, as after other passes."""
    starts, definitions = set(), 0
    for instruction in body.instructions():
        others = [str(operand) for operand in instruction.operands if str(operand) in _BASES]
        if (start := _start(instruction)) is not None:
            starts.add(start)
        elif others and others[0] == str(instruction.operands[0]) and instruction.opcode in ("mov", "cvta"):
            definitions += 1
        elif others or any(name.startswith(_DEPOT) for name in isa.mentions(instruction)):
            return set()
    return starts if definitions <= len(_BASES) else set()
