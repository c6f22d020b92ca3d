"""GCC's uniform SIMT: outside a simd loop, the 32 lanes of a warp are one OpenMP thread and do the same work.

A warp's word of `__nvptx_uni` is 0 there, and all ones in a simd loop. What must happen once is guarded:

    @%master atom.add.u32 %r, [%a], 1;
    @%in_step shfl.sync.idx.b32 %r, %r, %lane, 31, 0xffffffff;
"""

from typing import NamedTuple

from ptxlab.ptx import Body, Instruction, isa
from ptxlab.ptx.flow.blocks import basic_blocks
from ptxlab.ptx.syntax.operands import constant

MASKS = "__nvptx_uni"
_LANES = ("%laneid", "%tid.x")


class Predicates(NamedTuple):
    """`master` is true in a lane that acts, and `in_step` outside simd loops."""

    master: set[str]
    in_step: set[str]


def _slots(body: Body) -> set[str]:
    """The registers that may hold the address of a warp's word of `MASKS`."""
    slots = {MASKS}
    for instruction in body.instructions():
        if instruction.opcode in ("mov", "add", "mad") and not slots.isdisjoint(isa.reads(instruction)):
            slots.update(isa.writes(instruction))
    return slots


def _is_access(instruction: Instruction, opcode: str, slots: set[str]) -> bool:
    address = isa.address(instruction) if instruction.mnemonic == f"{opcode}.shared.u32" else None
    return address is not None and str(address.base) in slots


def predicates(body: Body) -> Predicates:
    slots, masks, found = _slots(body), set[str](), Predicates(set(), set())
    for instruction in body.instructions():
        from_mask = not masks.isdisjoint(isa.reads(instruction))
        if _is_access(instruction, "ld", slots) or (instruction.opcode == "and" and from_mask):
            masks.update(isa.writes(instruction))
        elif instruction.mnemonic == "setp.eq.u32" and from_mask:
            is_zero = constant(instruction.operands[2]) == 0
            (found.in_step if is_zero else found.master).update(isa.writes(instruction))
    return found


def switches(body: Body) -> dict[int, bool]:
    """The places that set a warp's mode, and whether each may start a simd loop."""
    slots, found = _slots(body), {}
    for block in basic_blocks(body) if len(slots) > 1 else ():
        zeros = {"0"}
        for at, instruction in body.numbered(block.start, block.stop):
            if _is_access(instruction, "st", slots):
                found[at] = bool(instruction.guard) or str(instruction.operands[1]) not in zeros
            zeros.difference_update(isa.writes(instruction))
            if (
                instruction.opcode == "mov"
                and not instruction.guard
                and constant(instruction.operands[1]) == 0
            ):
                zeros.update(isa.writes(instruction))
    return found


def _asks_for_the_lane(instruction: Instruction) -> bool:
    """Other than to work out who is the master, which GCC does in registers of one name."""
    reads = any(str(operand) in _LANES for operand in instruction.operands)
    return reads and not str(instruction.operands[0]).startswith("%ustmp")


def in_simd(body: Body) -> set[int]:
    """The places that a simd loop which starts in this function may reach.

    A function without calls or atomics leaves the mode alone. There a loop shows only by asking for the lane,
    and is taken never to end.
    """
    found = switches(body) | {at: True for at, i in body.numbered() if _asks_for_the_lane(i)}
    if not found:
        return set()
    blocks = basic_blocks(body)
    places: set[int] = set()
    pending, entered = [(number, False) for number in range(len(blocks))], set()
    while pending:
        number, inside = pending.pop()
        for at in range(blocks[number].start, blocks[number].stop):
            if inside := found.get(at, inside):
                places.add(at)
        if inside:
            pending += [(after, True) for after in blocks[number].successors if after not in entered]
            entered.update(blocks[number].successors)
    return places
