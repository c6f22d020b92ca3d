"""Calls and returns, and `alloca`.

Lanes that allocate together all get the largest of their sizes, and a frame shrinks once every lane that
holds its last allocation has let go of it.
"""

from __future__ import annotations

from ptxlab.cpu.engine.accesses import read, write
from ptxlab.cpu.engine.code import (
    GAP,
    POISON,
    ROW,
    STACK_START,
    WARP,
    WINDOW,
    Linkage,
    Op,
    Region,
    Routine,
    Space,
    Transfer,
)
from ptxlab.cpu.engine.scheduling import send
from ptxlab.cpu.engine.state import (
    Context,
    Frame,
    Machine,
    Request,
    Warp,
    agreeing,
    blame,
    give_back,
    row,
    take,
    take_zeros,
)
from ptxlab.cpu.native.primitives import below, copy, fill, independent_lanes, lanes, ones, trailing_zeros
from ptxlab.cpu.native.records import NOTHING, size_of

# CUDA's limit on a thread's local memory, and a depth of calls that no GPU's default stack would hold.
MAX_STACK_BYTES = 512 << 10
MAX_DEPTH = 2048
MAX_HELD_BYTES = 4 << 30
_ALIGNMENT = 32  # that of the widest access


def _aligned(value: int, alignment: int) -> int:
    return value + alignment - 1 & -alignment


def top(frame: Frame) -> int:
    """The generic address at which a frame ends."""
    last = frame.allocas
    return last.start + last.size if last else frame.start + frame.routine.span


def _stack_bytes(frame: Frame) -> int:
    last = frame.allocas
    return _aligned(last.offset + last.size if last else frame.offset + frame.routine.size, _ALIGNMENT)


def _check_room(m: Machine, mask: int, size: int, depth: int) -> int:
    if size > MAX_STACK_BYTES or depth > MAX_DEPTH:
        return blame(m, trailing_zeros(mask), size, Request.STACK_OVERFLOW)
    return blame(m, trailing_zeros(mask), 0, Request.OUT_OF_MEMORY) if m.held_bytes > MAX_HELD_BYTES else 0


def _new_frame(m: Machine, routine: Routine, context: Context, mask: int) -> Frame:
    if routine.launch != m.launch:
        routine.launch, routine.spare_frames = m.launch, 0
    frame, size = Frame(routine.spare_frames), routine.size
    if frame:
        routine.spare_frames = frame.caller.address
    else:
        frame = Frame(take(m, size_of(Frame) + 64 + ROW * routine.rows + WARP * size))
        frame.routine, frame.registers = routine, _aligned(frame.after(1).address, 64)
        frame.memory = frame.registers + ROW * routine.rows
    frame.context, frame.inside, frame.allocas = context, mask, NOTHING
    context.frames += 1
    for index in range(routine.unset_count):
        fill(frame.registers + routine.unset[index], POISON, ROW)
    if size:
        for lane in lanes(mask):
            fill(frame.memory + size * lane, POISON, size)
    return frame


def enter_kernel(m: Machine, warp: Warp) -> int:
    request = _check_room(m, warp.live, m.kernel.size, 0)
    if not request:
        frame = _new_frame(m, m.kernel, m.root, warp.live)
        frame.caller, frame.start, frame.offset = NOTHING, STACK_START, 0
        send(m, warp, frame, m.kernel.ops, warp.live)
    return request


def _context_of(m: Machine, parent: Context, call: Op, callee: int) -> Context:
    context = parent.children
    while context and (context.call != call or context.callee != callee):
        context = context.sibling
    if context:
        return context
    context = m.spare_contexts
    if context:
        m.spare_contexts = context.sibling
    else:
        context = Context(take_zeros(m, size_of(Context)))
    context.parent, context.call, context.callee, context.depth = parent, call, callee, parent.depth + 1
    context.sibling, parent.children = parent.children, context
    return context


def _drop_context(m: Machine, context: Context) -> None:
    before = context.parent.children
    if before == context:
        context.parent.children = context.sibling
    else:
        while before.sibling != context:
            before = before.sibling
        before.sibling = context.sibling
    context.sibling, m.spare_contexts = m.spare_contexts, context


def leave(m: Machine, frame: Frame, mask: int) -> Frame:
    """Take some lanes out of a frame, and give its caller."""
    caller, context = frame.caller, frame.context
    frame.inside &= ~mask
    if frame.inside:
        return caller
    while frame.allocas:
        _pop_alloca(m, frame)
    context.frames -= 1
    if caller and not context.frames:
        _drop_context(m, context)
    frame.caller, frame.routine.spare_frames = Frame(frame.routine.spare_frames), frame.address
    return caller


def _hand_over(transfers: Transfer, count: int, sender: Frame, receiver: Frame, mask: int) -> None:
    for index in range(count):
        transfer = transfers.after(index)
        source, target, size = transfer.source, transfer.target, transfer.size
        if not transfer.source_in_memory and not transfer.target_in_memory:
            given, taken = row(sender.registers, source), row(receiver.registers, target)
            for lane in independent_lanes(mask):
                taken[lane] = given[lane]
            continue
        for lane in lanes(mask):
            origin = sender.memory + sender.routine.size * lane + source
            place = receiver.memory + receiver.routine.size * lane + target
            if not transfer.source_in_memory:
                write(place, 64 - 8 * size, row(sender.registers, source)[lane])
            elif not transfer.target_in_memory:
                row(receiver.registers, target)[lane] = read(origin, 64 - 8 * size)
            else:
                copy(place, origin, size)


def _linkage(op: Op, callee: int) -> Linkage:
    linkage = op.linkage
    while linkage and linkage.callee != callee:
        linkage = linkage.next
    return linkage


def check_linked(m: Machine, frame: Frame, op: Op, mask: int) -> int:
    callees = row(frame.registers, op.operands[0])
    while mask:
        first = trailing_zeros(mask)
        if not _linkage(op, callees[first]):
            return blame(m, first, callees[first], Request.LINK)
        mask &= ~agreeing(callees, mask, -1)
    return Request.NONE


def call(m: Machine, warp: Warp, caller: Frame, op: Op, mask: int) -> int:
    callees, offset = row(caller.registers, op.operands[0]), _stack_bytes(caller)
    m.calls += ones(mask)
    while mask:
        callee, party = callees[trailing_zeros(mask)], agreeing(callees, mask, -1)
        linkage = _linkage(op, callee)
        request = _check_room(m, party, offset + linkage.routine.size, caller.context.depth + 1)
        if request:
            return request
        frame = _new_frame(m, linkage.routine, _context_of(m, caller.context, op, callee), party)
        frame.caller, frame.linkage, frame.start, frame.offset = (
            caller,
            linkage,
            _aligned(top(caller), GAP),
            offset,
        )
        _hand_over(linkage.transfers, linkage.arguments, caller, frame, party)
        send(m, warp, frame, linkage.routine.ops, party)
        mask &= ~party
    return Request.NONE


def return_from(m: Machine, warp: Warp, frame: Frame, mask: int) -> None:
    linkage, following = frame.linkage, frame.context.call.after(1)
    _hand_over(linkage.transfers.after(linkage.arguments), linkage.results, frame, frame.caller, mask)
    send(m, warp, leave(m, frame, mask), following, mask)


def allocate_on_stack(m: Machine, frame: Frame, op: Op, mask: int) -> int:
    sizes, size, offset = row(frame.registers, op.operands[1]), 0, _stack_bytes(frame)
    for lane in lanes(mask):
        size = max(size, sizes[lane] if below(sizes[lane], WINDOW) else WINDOW)
    request = _check_room(m, mask, offset + size, frame.context.depth)
    if request:
        return request
    stride = _aligned(size, _ALIGNMENT)
    region = Region(take_zeros(m, size_of(Region) + WARP * stride))
    region.start, region.size, region.space = _aligned(top(frame) + GAP, GAP), size, Space.LOCAL
    region.data, region.stride, region.offset = region.after(1).address, stride, offset
    region.holders, region.earlier, frame.allocas = mask, frame.allocas, region
    for lane in lanes(mask):
        fill(region.data + stride * lane, POISON, stride)
        row(frame.registers, op.operands[0])[lane] = region.start - Space.LOCAL * WINDOW
    return Request.NONE


def _pop_alloca(m: Machine, frame: Frame) -> None:
    region = frame.allocas
    frame.allocas = region.earlier
    give_back(m, region.address)


def restore_stack(m: Machine, frame: Frame, op: Op, mask: int) -> None:
    saved, region = row(frame.registers, op.operands[0]), frame.allocas
    while region:
        for lane in lanes(mask):
            region.holders &= ~((saved[lane] + Space.LOCAL * WINDOW < region.start) << lane)
        region = region.earlier
    while frame.allocas and not frame.allocas.holders:
        _pop_alloca(m, frame)
