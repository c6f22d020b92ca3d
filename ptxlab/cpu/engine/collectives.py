"""What the lanes of a warp compute together.

Lanes that have exited are not waited for, as on the GPU. Lanes may wait for each other at different
instructions and in different frames, provided that the instructions are of one kind.
"""

from __future__ import annotations

from enum import IntEnum

from ptxlab.cpu.engine.atomics import combined
from ptxlab.cpu.engine.code import POISON, ROW, WARP, WHOLE_WARP, Code, Op, Trait
from ptxlab.cpu.engine.ordering import join_lanes
from ptxlab.cpu.engine.scheduling import drop_strand, new_strand, send
from ptxlab.cpu.engine.state import Frame, Machine, Request, Strand, Warp, agreeing, blame, row
from ptxlab.cpu.native.primitives import fill, independent_lanes, lanes, trailing_zeros
from ptxlab.cpu.native.records import Words


class Collective(IntEnum):
    SHFL_UP = 0
    SHFL_DOWN = 1
    SHFL_BFLY = 2
    SHFL_IDX = 3
    VOTE_ALL = 4
    VOTE_ANY = 5
    VOTE_UNI = 6
    VOTE_BALLOT = 7
    MATCH_ANY = 8
    MATCH_ALL = 9
    ACTIVEMASK = 10
    BAR = 11
    REDUX = 12  # plus the number of an Update


def ballot(flags: Words, mask: int) -> int:
    found = 0
    for lane in independent_lanes(mask):
        found |= (flags[lane] & 1) << lane
    return found


def _shuffled_lane(kind: int, lane: int, b: int, c: int) -> int:
    """The lane to read from, or -1 if it is out of range."""
    b, segment = b & 31, c >> 8 & 31
    bound = lane & segment | c & 31 & ~segment
    if kind == Collective.SHFL_UP:
        return lane - b if lane - b >= bound else -1
    source = lane + b if kind == Collective.SHFL_DOWN else lane ^ b
    if kind == Collective.SHFL_IDX:
        source = lane & segment | b & ~segment
    return source if source <= bound else -1


def _common_result(op: Op, values: Words, party: int) -> int:
    """The result of an instruction that gives all lanes the same."""
    kind, true = op.variant, ballot(values, party)
    if kind == Collective.VOTE_BALLOT:
        return true
    if kind <= Collective.VOTE_UNI:
        if kind == Collective.VOTE_ANY:
            return true != 0
        return true == party or (kind == Collective.VOTE_UNI and true == 0)
    if kind == Collective.MATCH_ALL:
        return party if agreeing(values, party, ~(-2 << 63 - op.spare)) == party else 0
    if kind < Collective.REDUX:
        return party
    total = values[trailing_zeros(party)]
    for lane in lanes(party & party - 1):
        total = combined(kind - Collective.REDUX, total, values[lane], op.spare, op.traits & Trait.SIGNED)
    return total


def _carry_out(m: Machine, warp: Warp, op: Op, party: int) -> None:
    """From the columns of `m.sources` to the first results in `m.keys` and the second in `m.banks`."""
    kind, values, firsts, seconds = op.variant, m.sources, m.keys, m.banks
    if kind <= Collective.SHFL_IDX:
        for lane in lanes(party):
            source = _shuffled_lane(kind, lane, values[WARP + lane], values[2 * WARP + lane])
            firsts[lane], seconds[lane] = values[lane if source < 0 else source], source >= 0
    elif kind == Collective.MATCH_ANY:
        for lane in lanes(party):
            firsts[lane] = 0
            for other in lanes(party):
                firsts[lane] |= ((values[lane] ^ values[other]) << op.spare == 0) << other
    elif kind == Collective.BAR:
        join_lanes(m, warp, party)
    else:
        result = _common_result(op, values, party)
        for lane in lanes(party):
            firsts[lane], seconds[lane] = result, result != 0


def _is_at(strand: Strand, op: Op) -> bool:
    own = strand.op
    return (
        own.code == Code.COLLECTIVE
        and own.variant == op.variant
        and own.spare == op.spare
        and own.traits == op.traits
    )


def sweep(m: Machine, warp: Warp) -> None:
    """Forget the waiting strands that have no lanes left."""
    while warp.waiting and not warp.waiting.mask:
        warp.waiting = drop_strand(m, warp.waiting)
    strand = warp.waiting
    while strand and strand.next:
        if strand.next.mask:
            strand = strand.next
        else:
            strand.next = drop_strand(m, strand.next)


def _complete(m: Machine, warp: Warp, op: Op) -> None:
    """Carry out one kind of instruction wherever all members have come. An absent lane's source is poison."""
    fill(m.sources.address, POISON, ROW)
    here, strand, members = 0, warp.waiting, Words(m.sources.address + 3 * ROW)
    awaited = warp.live
    while strand:
        if strand.op.code == Code.BARRIER and m.skips_idle_lanes:
            awaited &= ~strand.mask
        if _is_at(strand, op):
            here |= strand.mask
            for column in range(4):
                source = row(strand.frame.registers, strand.op.operands[2 + column])
                for lane in independent_lanes(strand.mask):
                    m.sources[column * WARP + lane] = source[lane]
        strand = strand.next
    done, waits = 0, op.traits & Trait.WAITS
    while here:
        party = agreeing(members, here, WHOLE_WARP) if waits else here
        if not waits or party == members[trailing_zeros(party)] & awaited:
            _carry_out(m, warp, op, party)
            done |= party
        here &= ~party
    strand = warp.waiting
    while strand:
        going, registers = strand.mask & done, strand.frame.registers
        first, second = row(registers, strand.op.operands[0]), row(registers, strand.op.operands[1])
        for lane in independent_lanes(going):
            first[lane], second[lane] = m.keys[lane], m.banks[lane]
        send(m, warp, strand.frame, strand.op.after(1), going)
        strand.mask &= ~going
        strand = strand.next


def retry_collectives(m: Machine, warp: Warp) -> None:
    """Once some lanes are no longer waited for."""
    strand = warp.waiting
    while strand:
        if strand.op.code == Code.COLLECTIVE and strand.mask:
            _complete(m, warp, strand.op)
        strand = strand.next
    sweep(m, warp)


def come_to_collective(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> int:
    if op.traits & Trait.WAITS:
        members = row(frame.registers, op.operands[5])
        for lane in lanes(mask):
            if not members[lane] >> lane & 1:
                return blame(m, lane, 0, Request.NOT_A_MEMBER)
    warp.waiting = new_strand(m, frame, op, mask, warp.waiting)
    _complete(m, warp, op)
    sweep(m, warp)
    return Request.NONE
