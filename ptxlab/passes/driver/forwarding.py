"""Forwarding copies, constants and offsets to the instructions that use them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.deadcode import pinned
from ptxlab.passes.driver.folding import Known, fold, read_as
from ptxlab.ptx import Address, Body, Instruction, Name, Number, Operand, Statement, isa
from ptxlab.ptx.flow.blocks import BasicBlock, basic_blocks
from ptxlab.ptx.flow.body import Edits
from ptxlab.ptx.flow.loops import Dominance, loop_bodies
from ptxlab.ptx.types import INTEGER_TYPES

# The sources that may be literals, counted from the first source.
_LITERALS = {
    **dict.fromkeys(("add", "sub", "mul", "and", "or", "xor", "min", "max", "setp", "selp"), (0, 1)),
    **dict.fromkeys(("shl", "shr", "div", "rem"), (1,)),
    "mad": (1, 2),
    "mov": (0,),
}
_LARGEST_OFFSET = 1 << 23  # what an address in SASS holds
_MOST_CARRIED = 64  # facts about reassigned registers that go on to the next block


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


class Forwarder:
    """One walk in which each block comes after those that lead to it, loops aside."""

    def __init__(self, body: Body) -> None:
        self.body, self.registers = body, body.registers()
        self.blocks = basic_blocks(body)
        self.dominance = Dominance(self.blocks)
        self.stable = stable_registers(body, self.blocks, self.dominance)
        self.loops = loop_bodies(self.blocks, self.dominance)
        self._leaving: dict[int, dict[str, Known]] = {}
        self._untaken: set[tuple[int, int]] = set()
        self.always: dict[str, Known] = {}  # of stable registers, in terms of stable ones
        self.here: dict[str, Known] = {}  # the rest
        self.dependents: dict[str, list[str]] = {}  # of an unstable register, within this block

    def run(self) -> Edits:
        """The edits, each of which is right without the others. Afterwards `entering` can be asked."""
        edits: dict[int, list[Statement]] = {}
        kept = pinned(self.body.code)
        for number in self.dominance.order:
            block, new = self.blocks[number], None
            self.here, self.dependents = self._at_start(number), {}
            for at, instruction in self.body.numbered(block.start, block.stop):
                new = self._forget(instruction) if at in kept else self._step(instruction)
                if new is not instruction:
                    edits[at] = [new] if new else []
            self._leave(number, new)
        return edits

    def entering(self, number: int) -> dict[str, Known]:
        """What is known of reassigned registers on every way into a block but a loop's way back."""
        rank = self.dominance.rank
        ways = [p for p in self.blocks[number].predecessors if rank.get(p, len(rank)) < rank[number]]
        first, *others = [self._leaving[p] for p in ways if (p, number) not in self._untaken] or [{}]
        return {name: known for name, known in first.items() if all(o.get(name) == known for o in others)}

    @cached_property
    def users(self) -> dict[str, set[int]]:
        """The blocks that mention each name."""
        users: dict[str, set[int]] = defaultdict(set)
        for number, block in enumerate(self.blocks):
            for instruction in block.instructions:
                for name in isa.mentions(instruction):
                    users[name].add(number)
        return users

    def written_in(self, numbers: Iterable[int]) -> set[str]:
        return {name for n in numbers for i in self.blocks[n].instructions for name in isa.writes(i)}

    def _at_start(self, number: int) -> dict[str, Known]:
        known, rank = self.entering(number), self.dominance.rank
        back = [p for p in self.blocks[number].predecessors if rank.get(p, -1) >= rank[number]]
        if not (known and back):
            return known
        if not all(self.dominance.dominates(number, p) for p in back):
            return {}
        changing = self.written_in(self.loops[number])
        return {name: value for name, value in known.items() if name not in changing}

    def _leave(self, number: int, last: Instruction | None) -> None:
        """Keep what holds beyond a block, and note the ways out that are now known not to be taken."""
        lasting = [(n, k) for n, k in self.here.items() if not k.base or k.base in self.stable]
        self._leaving[number] = dict(lasting[-_MOST_CARRIED:])
        block, rank = self.blocks[number], self.dominance.rank
        ways = [p for p in block.predecessors if p in rank and not self.dominance.dominates(number, p)]
        if number and all((p, number) in self._untaken for p in ways):
            self._untaken.update((number, successor) for successor in block.successors)
        elif len(block.successors) == 2 and block.instructions[-1].opcode == "bra":
            if last is None:
                self._untaken.add((number, block.successors[0]))
            elif not last.guard:
                self._untaken.add((number, block.successors[1]))

    def _known(self, name: str) -> Known | None:
        return self.always.get(name) or self.here.get(name)

    def _step(self, instruction: Instruction) -> Instruction | None:
        if instruction.guard and (condition := self._known(instruction.guard)):
            if bool(condition.offset) == instruction.negated:
                return None
            instruction = replace(instruction, guard=None, negated=False)
        if not (isa.computes(instruction) or instruction.opcode in isa.ACCESSES):
            return self._forget(instruction)
        result = self.result(instruction, self.here)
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

    def result(self, instruction: Instruction, here: dict[str, Known]) -> Known | None:
        """What an instruction assigns, given what is known of the reassigned registers."""
        target = self.registers.get(str(instruction.operands[0])) if instruction.operands else None
        if target is None or target.vector > 1 or not isa.computes(instruction):
            return None
        sources = []
        for operand in instruction.operands[1:]:
            if isinstance(operand, Number) and isinstance(operand.value, int) and target.type[0] != "f":
                sources.append(Known("", operand.value))
            elif (name := str(operand)) in self.registers and self.registers[name].vector == 1:
                sources.append(here.get(name) or self.always.get(name) or Known(name))
            else:
                return None
        if instruction.opcode == "mov" and sources[0].base and not sources[0].offset and target.size:
            return sources[0]
        narrowed = instruction.opcode == "cvt" and instruction.modifiers[0][1:] != str(8 * target.size)
        return None if narrowed or target.type[0] == "f" else fold(instruction, sources)

    def _restated(self, instruction: Instruction, result: Known | None) -> Instruction | None:
        """The plainest instruction with this result."""
        target = self.registers[str(instruction.operands[0])] if result else None
        if not result or not target or target.type not in INTEGER_TYPES or target.size < 2:
            return None
        type = f"u{8 * target.size}"
        if result.base and (not result.offset or self.registers[result.base].type not in INTEGER_TYPES):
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
            base.size == 8
            and base.type in INTEGER_TYPES
            and abs(address.offset + known.offset) < _LARGEST_OFFSET
        )

    def _stand_in(self, instruction: Instruction, position: int, operand: Name, known: Known) -> Operand:
        old, types = self.registers[operand.name], isa.types(instruction)
        integers = bool(types) and INTEGER_TYPES.issuperset(types)
        if not known.base:
            takes_literal = position in _LITERALS.get(instruction.opcode, ()) and integers and old.size > 2
            if not takes_literal or "cc" in instruction.modifiers:
                return operand
            return Number(str(read_as(known.offset, f"{types[-1][0]}{8 * old.size}")))
        new = self.registers[known.base]
        fits = new.type == old.type or new.type[0] == "b" or (integers and new.type in INTEGER_TYPES)
        fits |= types == [new.type] and instruction.opcode not in ("shl", "shr", "bfe")
        return Name(new.name) if fits and not known.offset else operand
