"""Clean up: forward copies and constants, fold offsets into addresses, and drop what is dead.

    mov.u64 %r23, %ar0;
    add.u64 %r24, %r23, 16;      ->     ld.f32 %f, [%ar0+20];
    ld.f32 %f, [%r24+4];

ptxas does the same, so this levels the PTX counts and prepares for other passes. Sound because a register
stands in for another only if nothing can have assigned it since, and no access that may be global or shared
goes. A site is an instruction that is changed or dropped, or a function that is.
"""

from dataclasses import replace

from ptxlab.passes import emit
from ptxlab.passes.control import Dominance, tidy
from ptxlab.passes.deadcode import computes, is_pure, pinned, sweep
from ptxlab.passes.folding import INTEGERS, Known, fold, read_as
from ptxlab.passes.program import Program
from ptxlab.passes.report import Report
from ptxlab.ptx import Address, Body, Instruction, Name, Number, Operand, isa
from ptxlab.ptx.flow import BasicBlock, basic_blocks, reverse_postorder

# The sources that may be literals, counted from the first source.
_LITERALS = {
    **dict.fromkeys(("add", "sub", "mul", "and", "or", "xor", "min", "max", "setp", "selp"), (0, 1)),
    **dict.fromkeys(("shl", "shr", "div", "rem"), (1,)),
    "mad": (1, 2),
    "mov": (0,),
}
_LARGEST_OFFSET = 1 << 23  # what an address in SASS holds
_MOST_CARRIED = 64  # facts about reassigned registers that go on to the next block


def run(program: Program, report: Report) -> None:
    for body in program:
        if sites := simplify(body):
            program.edit(body)
            report.change(sites)
    unused = program.unused()
    program.remove(unused)
    report.change(len(unused))


def simplify(body: Body) -> int:
    """Change a body in place, and return the number of sites."""
    before = list(body.instructions())
    _Forwarder(body).run()
    _drop_unreachable(body)
    body.code = tidy(body.code)
    sweep(body)
    unchanged = {id(instruction) for instruction in body.instructions()}
    return sum(id(instruction) not in unchanged for instruction in before)


def _drop_unreachable(body: Body) -> None:
    """Also drops an assignment that its own block repeats before any use."""
    blocks, kept = basic_blocks(body), pinned(body.code)
    reached = set(reverse_postorder(blocks))
    dead: set[int] = set()
    for number, block in enumerate(blocks):
        doomed: set[str] = set()
        for at in reversed(range(block.start, block.stop)):
            instruction = body.code[at]
            if not isinstance(instruction, Instruction):
                continue
            written = isa.writes(instruction)
            if number not in reached or (
                written and doomed.issuperset(written) and is_pure(instruction) and at not in kept
            ):
                dead.add(at)
            else:
                doomed.update(isa.overwrites(instruction))
                doomed.difference_update(isa.reads(instruction))
    body.code = [statement for at, statement in enumerate(body.code) if at not in dead]


def stable_registers(body: Body, blocks: list[BasicBlock], dominance: Dominance) -> set[str]:
    """The registers that are assigned in one place, which comes before each of their uses."""
    registers = body.registers()
    home = {parameter.name: 0 for parameter in body.header.params}
    unstable = {result.name for result in body.header.results}
    for number in dominance.order:
        for instruction in blocks[number].instructions:
            for name in isa.reads(instruction):
                if name not in home or (home[name] != number and not dominance.dominates(home[name], number)):
                    unstable.add(name)
            written = isa.writes(instruction)
            for name in written:
                if name in home:
                    unstable.add(name)
                home[name] = number
            if written and written != isa.overwrites(instruction):
                unstable.update(written)
    return (home.keys() & registers.keys()) - unstable


class _Forwarder:
    """One walk in which each block comes after those that lead to it, loops aside."""

    def __init__(self, body: Body) -> None:
        self.body, self.registers = body, body.registers()
        self.blocks = basic_blocks(body)
        self.dominance = Dominance(self.blocks)
        self.stable = stable_registers(body, self.blocks, self.dominance)
        self.always: dict[str, Known] = {}  # of stable registers, in terms of stable ones
        self.here: dict[str, Known] = {}  # the rest
        self.dependents: dict[str, list[str]] = {}  # of an unstable register, within this block

    def run(self) -> None:
        code, kept = self.body.code, pinned(self.body.code)
        leaving: dict[int, dict[str, Known]] = {}
        dropped = set()
        for number in self.dominance.order:
            block = self.blocks[number]
            # A block that is not done yet is the end of a loop, and promises nothing.
            first, *others = [leaving.get(p, {}) for p in block.predecessors if p in self.dominance.rank] or [
                {}
            ]
            self.here = {n: known for n, known in first.items() if all(o.get(n) == known for o in others)}
            self.dependents = {}
            for at in range(block.start, block.stop):
                if isinstance(instruction := code[at], Instruction):
                    new = self._forget(instruction) if at in kept else self._step(instruction)
                    if new is None:
                        dropped.add(at)
                    else:
                        code[at] = new
            lasting = [(n, k) for n, k in self.here.items() if not k.base or k.base in self.stable]
            leaving[number] = dict(lasting[-_MOST_CARRIED:])
        self.body.code = [statement for at, statement in enumerate(code) if at not in dropped]

    def _known(self, name: str) -> Known | None:
        return self.always.get(name) or self.here.get(name)

    def _step(self, instruction: Instruction) -> Instruction | None:
        if instruction.guard and (condition := self._known(instruction.guard)):
            if bool(condition.offset) == instruction.negated:
                return None
            instruction = replace(instruction, guard=None, negated=False)
        if not (computes(instruction) or instruction.opcode in isa.ACCESSES):
            return self._forget(instruction)
        result = self._result(instruction)
        instruction = self._restated(instruction, result) or self._forwarded(instruction)
        self._forget(instruction)
        target = str(instruction.operands[0])
        if result and result.base != target and not instruction.guard:
            lasting = not result.base or result.base in self.stable
            (self.always if lasting and target in self.stable else self.here)[target] = result
            if not lasting:
                self.dependents.setdefault(result.base, []).append(target)
        return None if result == Known(target) else instruction

    def _forget(self, instruction: Instruction) -> Instruction:
        for name in isa.writes(instruction):
            self.here.pop(name, None)
            for dependent in self.dependents.pop(name, ()):
                self.here.pop(dependent, None)
        return instruction

    def _result(self, instruction: Instruction) -> Known | None:
        target = self.registers.get(str(instruction.operands[0]))
        if target is None or target.vector > 1 or not computes(instruction):
            return None
        sources = []
        for operand in instruction.operands[1:]:
            if isinstance(operand, Number) and isinstance(operand.value, int) and target.type[0] != "f":
                sources.append(Known("", operand.value))
            elif (name := str(operand)) in self.registers:
                sources.append(self._known(name) or Known(name))
            else:
                return None
        if instruction.opcode == "mov" and sources[0].base and not sources[0].offset and target.size:
            return sources[0]
        narrowed = instruction.opcode == "cvt" and instruction.modifiers[0][1:] != str(8 * target.size)
        return None if narrowed or target.type[0] == "f" else fold(instruction, sources)

    def _restated(self, instruction: Instruction, result: Known | None) -> Instruction | None:
        """The plainest instruction with this result."""
        target = self.registers[str(instruction.operands[0])] if result else None
        if not result or not target or target.type not in INTEGERS or target.size < 2:
            return None
        type = f"u{8 * target.size}"
        if result.base and (not result.offset or self.registers[result.base].type not in INTEGERS):
            return None
        # GCC subtracts 16-bit numbers to avoid a fault of the JIT's with adding negative ones.
        if result.base and (instruction.opcode == "sub" or target.size == 2):
            return None
        sources = (result.base, result.offset) if result.base else (result.offset,)
        new = emit.op(f"{'add' if result.base else 'mov'}.{type}", target.name, *sources, like=instruction)
        return (
            instruction if (new.opcode, new.operands) == (instruction.opcode, instruction.operands) else new
        )

    def _forwarded(self, instruction: Instruction) -> Instruction:
        skip = isa.has_result(instruction)
        operands = list(instruction.operands)
        for position in range(skip, len(operands)):
            operand = operands[position]
            if isinstance(operand, Address) and operand.base:
                known = self._known(operand.base.name)
                if known and known.base and self._fits_address(known, operand):
                    operands[position] = Address(Name(known.base), operand.offset + known.offset)
            elif isinstance(operand, Name) and not operand.suffix and (known := self._known(operand.name)):
                operands[position] = self._stand_in(instruction, position - skip, operand, known)
        same = all(new is old for new, old in zip(operands, instruction.operands, strict=True))
        return instruction if same else replace(instruction, operands=tuple(operands))

    def _fits_address(self, known: Known, address: Address) -> bool:
        base = self.registers[known.base]
        return (
            base.size == 8 and base.type in INTEGERS and abs(address.offset + known.offset) < _LARGEST_OFFSET
        )

    def _stand_in(self, instruction: Instruction, position: int, operand: Name, known: Known) -> Operand:
        old, types = self.registers[operand.name], isa.types(instruction)
        integers = bool(types) and INTEGERS.issuperset(types)
        if not known.base:
            takes_literal = position in _LITERALS.get(instruction.opcode, ()) and integers and old.size > 2
            if not takes_literal or "cc" in instruction.modifiers:
                return operand
            return Number(str(read_as(known.offset, f"{types[-1][0]}{8 * old.size}")))
        new = self.registers[known.base]
        fits = new.type == old.type or new.type[0] == "b" or (integers and new.type in INTEGERS)
        fits |= types == [new.type] and instruction.opcode not in ("shl", "shr", "bfe")
        return Name(new.name) if fits and not known.offset else operand
