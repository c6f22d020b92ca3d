"""Running a batch of blocks, op by op, until Python is needed."""

from __future__ import annotations

from ptxlab.cpu.engine.accesses import access
from ptxlab.cpu.engine.arithmetic import compute, signed, unsigned
from ptxlab.cpu.engine.barriers import come_to_barrier, exit_lanes
from ptxlab.cpu.engine.code import WARP, WHOLE_WARP, Code, Op, Trait
from ptxlab.cpu.engine.collectives import ballot, come_to_collective
from ptxlab.cpu.engine.frames import (
    allocate_on_stack,
    call,
    check_linked,
    enter_kernel,
    restore_stack,
    return_from,
)
from ptxlab.cpu.engine.ordering import release
from ptxlab.cpu.engine.pages import count_sectors, forget_shared_memory
from ptxlab.cpu.engine.scheduling import (
    drop_strand,
    enqueue,
    lap,
    must_wait,
    next_cohort,
    pause,
    send,
    wake_warps,
)
from ptxlab.cpu.engine.special import coordinate, read_special
from ptxlab.cpu.engine.state import (
    BATCH_THREADS,
    Block,
    Frame,
    Machine,
    Request,
    Warp,
    agreeing,
    blame,
    give_back,
    row,
    take_zeros,
    tally_of,
)
from ptxlab.cpu.native.primitives import independent_lanes, lanes, ones, trailing_zeros
from ptxlab.cpu.native.records import NOTHING, size_of

# What `_part` gives when the warp's turn is over and nothing is asked of Python.
_PARKED = -1


def _has_long_operand(op: Op, registers: int, mask: int) -> bool:
    a, b, bits = row(registers, op.operands[1]), row(registers, op.operands[2]), 0
    for lane in lanes(mask):
        bits |= a[lane] | b[lane]
    return bits >> 32 != 0


def _step(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> int:
    """An op that keeps the lanes together, other than a computation."""
    code = op.code
    if code <= Code.UPDATE:
        return access(m, warp, frame, op, mask)
    if code == Code.PASS:
        result, source = row(frame.registers, op.operands[0]), row(frame.registers, op.operands[1])
        spare, is_signed = op.spare, op.traits & Trait.SIGNED
        for lane in independent_lanes(mask):
            result[lane] = signed(source[lane], spare) if is_signed else unsigned(source[lane], spare)
        tally_of(warp, op).param_bytes += (64 - spare >> 3) * ones(mask)
    elif code == Code.SPECIAL:
        read_special(m, warp, frame, op, mask)
    elif code == Code.FENCE:
        release(m, warp, op)
    elif code == Code.ALLOCATE:
        return allocate_on_stack(m, frame, op, mask)
    else:
        restore_stack(m, frame, op, mask)
    return Request.NONE


def _switch(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> int:
    indices = row(frame.registers, op.operands[0])
    tally_of(warp, op).divergent_branches += agreeing(indices, mask, WHOLE_WARP) != mask
    while mask:
        first, party = trailing_zeros(mask), agreeing(indices, mask, WHOLE_WARP)
        index = unsigned(indices[first], 32)
        if index >= op.count:
            return blame(m, first, index, Request.BAD_INDEX)
        branch = op.after(2 + index)
        send(m, warp, frame, branch.after(branch.offset), party)
        mask &= ~party
    return Request.NONE


def _collect_sources(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> None:
    """NumPy computes for all the warps of a cohort at once. `m.pending` counts their lanes."""
    for column in range(op.count):
        source, at = row(frame.registers, op.operands[2 + column]), column * BATCH_THREADS + m.pending
        for lane in lanes(mask):
            m.columns[at] = source[lane]
            at += 1
    m.pending += ones(mask)
    warp.next, warp.pending, warp.pending_registers = NOTHING, mask, frame.registers
    if m.computing:
        m.last_computing.next = warp
    else:
        m.computing = warp
    m.last_computing, m.computed = warp, op


def _deliver_results(m: Machine) -> None:
    operands, at = m.computed.operands, 0
    while m.computing:
        warp = m.computing
        first, second = row(warp.pending_registers, operands[0]), row(warp.pending_registers, operands[1])
        for lane in lanes(warp.pending):
            first[lane], second[lane] = m.columns[at], m.columns[BATCH_THREADS + at]
            at += 1
        m.computing = warp.next
        enqueue(m, warp)
    m.pending = 0


def _part(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> int:
    """An op after which lanes may be anywhere."""
    code = op.code
    if code == Code.BRANCH:
        send(m, warp, frame, op.after(op.offset), mask)
    elif code == Code.LATCH:
        return _PARKED if lap(m, warp, frame, op, mask) else Request.NONE
    elif code == Code.CALL:
        return call(m, warp, frame, op, mask)
    elif code == Code.RETURN and frame.caller:
        return_from(m, warp, frame, mask)
    elif code == Code.RETURN or code == Code.EXIT:
        exit_lanes(m, warp, frame, mask)
    elif code == Code.BARRIER:
        return come_to_barrier(m, warp, frame, op, mask)
    elif code == Code.COLLECTIVE:
        return come_to_collective(m, warp, frame, op, mask)
    elif code == Code.SWITCH:
        return _switch(m, warp, frame, op, mask)
    elif code == Code.STOP:
        return blame(m, trailing_zeros(mask), 0, Request.STOPPED)
    else:
        send(m, warp, frame, op.after(1), mask)
        if code == Code.SYSTEM:
            return blame(m, trailing_zeros(mask), mask, Request.SYSTEM)
        _collect_sources(m, warp, frame, op, mask)
        return _PARKED
    return Request.NONE


def _run_strand(m: Machine, warp: Warp, has_waited: bool) -> int:
    """Run a warp's first strand for as long as it stays the first."""
    strand, inner = warp.ready, warp.block.inner
    frame, op, present, others = strand.frame, strand.op, strand.mask, strand.next
    registers, threads = frame.registers, ones(present)
    meeting = others.op if others and others.frame == frame else Op(0)
    while op != meeting:
        code, traits, mask, request = op.code, op.traits, present, 0
        if traits & Trait.MEETS and not has_waited and must_wait(m, frame, op):
            strand.op = op
            enqueue(m, warp)
            return _PARKED
        has_waited = False
        if op.guard:
            true = ballot(row(registers, op.guard), present)
            mask = present & ~true if op.negated else true
        if traits & Trait.WATCHED:
            if m.work > m.watch_at:
                request = blame(m, trailing_zeros(present), 0, Request.WATCH)
            elif code == Code.CALL:
                request = check_linked(m, frame, op, mask)
            if request:
                strand.op, m.frame, m.op = op, frame, op
                return request
        tally = op.tally.after(inner)
        tally.issues += op.counted
        tally.threads += op.counted * threads
        m.work += op.work
        if code == Code.COMPUTE:
            if traits & Trait.DIVIDES:
                tally.long_divisions += _has_long_operand(op, registers, mask)
            compute(op, registers, mask)
        elif code < Code.BRANCH:
            request = _step(m, warp, frame, op, mask) if mask else 0
            if request:
                m.frame, m.op = frame, op
                return request
        elif code == Code.BRANCH and mask == present and not others:
            op = op.after(op.offset - 1)
        elif mask or others:
            m.frame, m.op, warp.ready = frame, op, drop_strand(m, strand)
            tally.divergent_branches += code == Code.BRANCH and 0 != mask != present
            send(m, warp, frame, op.after(1), present & ~mask)
            return _part(m, warp, frame, op, mask) if mask else Request.NONE
        op = op.after(1)
    warp.ready = drop_strand(m, strand)
    others.mask |= present
    return Request.NONE


def _take_turn(m: Machine, warp: Warp) -> int:
    m.warp, has_waited = warp, True
    while warp.ready:
        request, has_waited = _run_strand(m, warp, has_waited), False
        if request == _PARKED:
            return Request.NONE
        if request:
            warp.next, m.cohort = m.cohort, warp
            return request
    if warp.resting:
        pause(m, warp)
    else:
        warp.scheduled = 0
    return Request.NONE


def _check_all_exited(m: Machine) -> int:
    for index in range(m.block_count):
        block = m.blocks.after(index)
        if block.live:
            m.warp = block.warps.after(trailing_zeros(block.live))
            strand = m.warp.waiting
            while strand.next:
                strand = strand.next
            m.frame, m.op = strand.frame, strand.op
            return blame(m, trailing_zeros(strand.mask), 0, Request.DEADLOCK)
    return Request.FINISHED


def resume(m: Machine) -> int:
    """Run until the batch has finished, or until Python must compute, decode, look or raise."""
    if m.computing and not m.cohort:
        _deliver_results(m)
    while True:
        if m.cohort:
            warp = m.cohort
            m.cohort = warp.next
            request = _take_turn(m, warp)
            if request:
                return request
        elif m.computing:
            return Request.COMPUTE
        elif m.queue:
            next_cohort(m)
        elif not m.paused:
            return _check_all_exited(m)
        elif m.work > m.look_at:
            return Request.ROUND
        else:
            wake_warps(m)


def _end_batch(m: Machine) -> None:
    warps = m.blocks.warps
    for index in range(m.batch_warps):
        if warps.after(index).lanes_known:
            give_back(m, warps.after(index).lanes_known.address)
    give_back(m, m.blocks.address)
    forget_shared_memory(m)


def begin_batch(m: Machine) -> int:
    if m.blocks:
        _end_batch(m)
    m.batch_warps, m.work = m.block_count * m.warps, 0
    m.blocks = Block(take_zeros(m, m.block_count * size_of(Block) + m.batch_warps * size_of(Warp)))
    for index in range(m.block_count):
        block = m.blocks.after(index)
        block.index, block.number, block.inner, block.live = (
            index,
            m.first_block + index,
            1,
            (1 << m.warps) - 1,
        )
        block.warps = Warp(m.blocks.after(m.block_count).address).after(index * m.warps)
        for axis in range(3):
            if 0 < coordinate(block.number, m.grid, axis) == m.grid[axis] - 1:
                block.inner = 0
        for number in range(m.warps):
            m.warp = warp = block.warps.after(number)
            warp.block, warp.index, warp.live = block, number, (1 << min(m.threads - WARP * number, WARP)) - 1
            request = enter_kernel(m, warp)
            if request:
                return request
            enqueue(m, warp)
    return Request.NONE


def end_launch(m: Machine) -> None:
    count_sectors(m)
    while m.held.next:
        give_back(m, m.held.next.after(1).address)
