"""Move the slots that are read at fixed places out of a frame that is also indexed, so they can be promoted.

    ld.local.u32 %x, [%frame+200];              ld.local.u32 %x, [%split+200];
    st.local.u32 [%p], %y;               ->     st.local.u32 [%p], %y;
                                                sub.u64 %at, %p, %frame;  setp.eq.u32 %hit, %at, 200;
                                                @%hit st.local.u32 [%split+200], %y;

GCC puts all of a function's variables in one frame, so one indexed array keeps the others in memory. PTX does
not say where that array ends. Each indexed access is therefore tested against every moved slot that its
stride could reach, which is sound whatever the variables were. A frame of a few elements moves whole, and its
indexing becomes a choice among registers. A site is a frame.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ptxlab.passes.analyses.effects import Access, Effects, analyse
from ptxlab.passes.driver import emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Address, Body, Instruction, Name, Statement, Variable, isa
from ptxlab.ptx.flow.blocks import basic_blocks
from ptxlab.ptx.flow.loops import loop_bodies

MOST_TESTS = 8  # for one indexed access
_WORTH = 4  # the tests that one access saved may cost
_ROUNDS = 8  # how often a loop is taken to go round


def run(program: Program, report: Report) -> None:
    for name, effects in analyse(program).items():
        body, edits, entry = effects.body, dict[int, list[Statement]](), list[Statement]()
        for frame, origin in effects.pointers.named.items():
            variable, accesses = body.variables.get(frame), effects.touching(origin)
            if not (variable and variable.space == "local" and any(a.address.step for a in accesses)):
                continue
            moved = _obstacle(effects, variable, origin) or _chosen(body, variable, accesses)
            if isinstance(moved, str):
                report.skip(moved, name, body.header.line)
            elif report.take():
                split = _Split(body, variable, moved)
                edits |= {access.at: split.rewritten(access) for access in accesses}
                entry += split.entry
        if edits:
            program.edit(body, edits)
            body.code[:0] = entry


def _obstacle(effects: Effects, frame: Variable, origin: int) -> str:
    registers = effects.body.registers()
    for access in effects.touching(origin):
        instruction, address = access.instruction, access.address
        if instruction.opcode == "call":
            return "a callee uses the frame"
        if address.origins != origin or isa.space(instruction) not in ("local", "generic"):
            return "an address may also point elsewhere"
        if not emit.is_plain(instruction, registers) or "volatile" in instruction.modifiers:
            return "an access is not a plain load or store"
        if address.offset % access.size or access.size > frame.alignment:
            return "an access is not known to be aligned"
        if address.step and (
            instruction.guard or str(_address(instruction).base) not in effects.pointers.wide
        ):
            return "an indexed access is guarded, or has a short address"
    return effects.escapes.get(origin, "")


def _address(access: Instruction) -> Address:
    return next(operand for operand in access.operands if isinstance(operand, Address))


def _places(access: Access, frame: Variable) -> range:
    """The offsets that an access may have."""
    offset, step = access.address.offset, access.address.step
    return (
        range(offset, frame.size - access.size + 1, max(step, access.size))
        if step
        else range(offset, offset + 1)
    )


def _closed(start: Iterable[int], frame: Variable, accesses: list[Access]) -> set[int]:
    """Some bytes, and enough others that no access can lie partly among them."""
    moved = set(start)
    kinds = {(access.size, _places(access, frame)) for access in accesses}
    for size, places in sorted(kinds, key=lambda kind: kind[0]):  # aligned accesses nest
        hit = {byte - byte % size for byte in moved}
        moved.update(place + byte for place in hit if place in places for byte in range(size))
    return moved


def _chosen(body: Body, frame: Variable, accesses: list[Access]) -> set[int] | str:
    """The bytes to move: all, or else those that are read at fixed places."""
    blocks, depth = basic_blocks(body), Counter[int]()
    for members in loop_bodies(blocks).values():
        depth.update(at for number in members for at in range(blocks[number].start, blocks[number].stop))
    read = {
        access.address.offset + byte
        for access in accesses
        if not (access.writer or access.address.step)
        for byte in range(access.size)
    }
    is_small = all(len(_places(access, frame)) <= MOST_TESTS for access in accesses)
    for start in [range(frame.size)] * is_small + [read]:
        moved, balance, most = _closed(start, frame, accesses), 0, 0
        for access in accesses:
            places = _places(access, frame)
            inside = sum(byte in places for byte in moved)
            tests = inside if access.address.step else 0
            balance += (_WORTH * (inside == len(places)) - tests) * _ROUNDS ** depth[access.at]
            most = max(most, tests)
        if balance > 0 and most <= MOST_TESTS:
            return moved
    return "the tests would cost more than the accesses" if read else "no slot is read at a fixed place"


class _Split:
    """The moved bytes keep their offsets in a second frame."""

    def __init__(self, body: Body, frame: Variable, moved: set[int]) -> None:
        self.body, self.frame, self.moved = body, frame, moved
        self.home = Name(body.declare(replace(frame, name="%split")))
        self.starts = {space: emit.register(body, "u64", "%base") for space in ("local", "generic")}
        self.entry: list[Statement] = [
            emit.op("mov.u64", self.starts["local"], frame.name),
            emit.op("cvta.local.u64", self.starts["generic"], frame.name),
        ]

    def rewritten(self, access: Access) -> list[Statement]:
        old, places = access.instruction, _places(access, self.frame)
        inside = [place for place in sorted(self.moved) if place in places]
        if not inside:
            return [old]
        if not access.address.step:
            return [self._at(old, inside[0])]
        address = _address(old)
        wide, distance = emit.register(self.body, "u64"), emit.register(self.body, "u32")
        code: list[Statement] = [
            emit.op("sub.u64", wide, str(address.base), self.starts[isa.space(old)]),
            emit.op("cvt.u32.u64", distance, wide),
        ]
        if len(inside) < len(places):
            code.append(old)
        elif not access.writer:  # a load gets the first slot unless it is another
            code.append(self._at(old, inside.pop(0)))
        for place in inside:
            hit = emit.register(self.body, "pred", "%p")
            code.append(emit.op("setp.eq.s32", hit, distance, place - address.offset))
            code.append(replace(self._at(old, place), guard=hit))
        return code

    def _at(self, access: Instruction, place: int) -> Instruction:
        kinds = [modifier for modifier in access.modifiers if modifier in ("v2", "v4", *isa.types(access))]
        operands = (Address(self.home, place) if isinstance(o, Address) else o for o in access.operands)
        return replace(access, modifiers=("local", *kinds), operands=tuple(operands))
