"""A block's barriers, which count whole warps as in hardware, and the exit of lanes that they waited for."""

from __future__ import annotations

from enum import IntEnum

from ptxlab.cpu.engine.arithmetic import unsigned
from ptxlab.cpu.engine.code import WARP, WHOLE_WARP, Code, Op, Trait
from ptxlab.cpu.engine.collectives import ballot, retry_collectives, sweep
from ptxlab.cpu.engine.frames import leave
from ptxlab.cpu.engine.ordering import learn, stamp, tell
from ptxlab.cpu.engine.races import current, report
from ptxlab.cpu.engine.scheduling import enqueue, new_strand, send
from ptxlab.cpu.engine.state import (
    BARRIERS,
    Barrier,
    Block,
    Danger,
    Frame,
    Machine,
    Mark,
    Request,
    Strand,
    Warp,
    agreeing,
    blame,
    row,
)
from ptxlab.cpu.native.primitives import fill, lanes, ones, trailing_zeros
from ptxlab.cpu.native.records import size_of


class Reduction(IntEnum):
    NONE = 0
    POPC = 1
    AND = 2
    OR = 3


def _waits_at(strand: Strand, number: int) -> bool:
    return strand.op.code == Code.BARRIER and strand.barrier == number


def _let_go(m: Machine, warp: Warp, number: int, true: int, present: int) -> None:
    strand = warp.waiting
    while strand:
        if _waits_at(strand, number):
            op, mask = strand.op, strand.mask
            if op.variant:
                flag = true == present if op.variant == Reduction.AND else true > 0
                for lane in lanes(mask):
                    row(strand.frame.registers, op.operands[0])[lane] = (
                        true if op.variant == Reduction.POPC else flag
                    )
            learn(m, warp, warp.block.barriers.after(number))
            send(m, warp, strand.frame, op.after(1), mask)
            strand.mask = 0
        strand = strand.next
    sweep(m, warp)
    if warp.ready and not warp.scheduled:
        enqueue(m, warp)


def _complete(m: Machine, block: Block, number: int) -> None:
    barrier = block.barriers.after(number)
    if ones(barrier.come) < barrier.wanted if barrier.wanted else block.live & ~barrier.come:
        return
    true = present = 0
    for index in lanes(barrier.come):
        strand = block.warps.after(index).waiting
        while strand:
            if _waits_at(strand, number) and strand.op.variant:
                true += ones(ballot(row(strand.frame.registers, strand.op.operands[3]), strand.mask))
                present += ones(strand.mask)
            strand = strand.next
    for index in lanes(barrier.come):
        _let_go(m, block.warps.after(index), number, true, present)
    fill(barrier.address, 0, size_of(Barrier))


def _count_warp(m: Machine, warp: Warp, number: int) -> None:
    """A warp has come to a barrier once all its lanes have."""
    if warp.come[number] and not warp.live & ~warp.come[number]:
        barrier = warp.block.barriers.after(number)
        warp.come[number] = 0
        barrier.come |= 1 << warp.index
        tell(m, warp, barrier)
        _complete(m, warp.block, number)


def _check_split(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> None:
    """Report other lanes of the warp that wait at another barrier, if either is `.aligned`.

    One barrier in a function that they have called from different places is two, and the calls are blamed.
    """
    strand = warp.waiting
    while strand:
        other, theirs, ours = strand.op, strand.frame.context, frame.context
        if other.code == Code.BARRIER and (other.traits | op.traits) & Trait.ALIGNED:
            own = op
            while own == other and ours != theirs:
                own, other, ours, theirs = ours.call, theirs.call, ours.parent, theirs.parent
            if own != other:
                finding = current(m)
                finding.name, finding.offset, earlier = 0, 0, Mark(m.keys.address)
                stamp(m, earlier, warp, other, trailing_zeros(strand.mask))
                stamp(m, finding.second, warp, own, trailing_zeros(mask))
                report(m, Danger.SPLIT_BARRIER, earlier)
        strand = strand.next


def come_to_barrier(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> int:
    numbers, counts = row(frame.registers, op.operands[1]), row(frame.registers, op.operands[2])
    for lane in lanes(mask):
        if unsigned(numbers[lane], 32) >= BARRIERS or counts[lane] & WARP - 1:
            return blame(m, lane, 0, Request.BAD_BARRIER)
    _check_split(m, warp, frame, op, mask)
    if current(m).first.who:
        return Request.HAZARD
    while mask:
        first, party = trailing_zeros(mask), agreeing(numbers, mask, WHOLE_WARP)
        number = unsigned(numbers[first], 32)
        warp.block.barriers.after(number).wanted = unsigned(counts[first], 32) // WARP
        if op.traits & Trait.WAITS:
            warp.waiting = new_strand(m, frame, op, party, warp.waiting)
            warp.waiting.barrier = number
        else:
            send(m, warp, frame, op.after(1), party)
        warp.come[number] |= party
        _count_warp(m, warp, number)
        mask &= ~party
    if m.skips_idle_lanes:
        retry_collectives(m, warp)
    return Request.NONE


def exit_lanes(m: Machine, warp: Warp, frame: Frame, mask: int) -> None:
    while frame:
        frame = leave(m, frame, mask)
    warp.live &= ~mask
    retry_collectives(m, warp)
    block = warp.block
    if not warp.live:
        block.live &= ~(1 << warp.index)
    for number in range(BARRIERS):
        _count_warp(m, warp, number)
        if block.barriers.after(number).come:
            _complete(m, block, number)
