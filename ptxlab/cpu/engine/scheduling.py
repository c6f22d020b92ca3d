"""Who runs next: always the lanes, and the warps, that are furthest back in the program.

Ops are laid out in the order of the control flow, so lanes that part meet again at the first op that they
share, and the warps of a batch reach memory in step. A warp that loops for long, or seems to wait for
another thread, pauses until all the others have had a turn.
"""

from __future__ import annotations

from ptxlab.cpu.engine.code import Op, Trait
from ptxlab.cpu.engine.state import Context, Frame, Machine, Place, Strand, Warp, take
from ptxlab.cpu.native.records import NOTHING, size_of

# Laps of any loop before a warp pauses, and before it lets its other lanes overtake those that loop.
_TURN_LAPS = 1 << 10
_OVERTAKING_LAPS = 1 << 20


def _order(ours: Context, our_op: Op, theirs: Context, their_op: Op) -> int:
    """Negative if our place comes first, and zero if they are the same. A call comes before its callee."""
    tie = ours.depth - theirs.depth
    while ours != theirs:
        if ours.depth == theirs.depth and ours.parent == theirs.parent:
            tie = ours.callee - theirs.callee
        if ours.depth >= theirs.depth:
            ours, our_op = ours.parent, ours.call
        else:
            theirs, their_op = theirs.parent, theirs.call
    return our_op.address - their_op.address if our_op != their_op else tie


def new_strand(m: Machine, frame: Frame, op: Op, mask: int, following: Strand) -> Strand:
    strand = m.spare_strands
    if strand:
        m.spare_strands = strand.next
    else:
        strand = Strand(take(m, size_of(Strand)))
    strand.frame, strand.op, strand.mask, strand.next = frame, op, mask, following
    return strand


def drop_strand(m: Machine, strand: Strand) -> Strand:
    """Gives the one that followed it."""
    following, strand.next = strand.next, m.spare_strands
    m.spare_strands = strand
    return following


def send(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> None:
    """Make some lanes ready to run at an op, together with any that are there already."""
    if not mask:
        return
    before, strand = Strand(0), warp.ready
    while strand and _order(strand.frame.context, strand.op, frame.context, op) <= 0:
        if strand.frame == frame and strand.op == op:
            strand.mask |= mask
            return
        before, strand = strand, strand.next
    strand = new_strand(m, frame, op, mask, strand)
    if before:
        before.next = strand
    else:
        warp.ready = strand


def enqueue(m: Machine, warp: Warp) -> None:
    context, op = warp.ready.frame.context, warp.ready.op
    before, place = Place(0), m.queue
    warp.next, warp.scheduled = NOTHING, 1
    while place:
        order = _order(place.context, place.op, context, op)
        if order == 0:
            place.last.next = warp
            place.last = warp
            return
        if order > 0:
            break
        before, place = place, place.next
    added = m.spare_places
    if added:
        m.spare_places = added.next
    else:
        added = Place(take(m, size_of(Place)))
    added.next, added.context, added.op, added.first, added.last = place, context, op, warp, warp
    if before:
        before.next = added
    else:
        m.queue = added


def next_cohort(m: Machine) -> None:
    """The warps at the first place of the queue each take a turn before any other does."""
    place = m.queue
    m.cohort, m.queue = place.first, place.next
    place.next, m.spare_places = m.spare_places, place


def must_wait(m: Machine, frame: Frame, op: Op) -> bool:
    if m.cohort or m.computing:
        return True
    return m.queue.address != 0 and _order(m.queue.context, m.queue.op, frame.context, op) <= 0


def wake_lanes(m: Machine, warp: Warp) -> None:
    while warp.resting:
        strand = warp.resting
        send(m, warp, strand.frame, strand.op, strand.mask)
        warp.resting = drop_strand(m, strand)


def pause(m: Machine, warp: Warp) -> None:
    warp.next = NOTHING
    if m.paused:
        m.last_paused.next = warp
    else:
        m.paused = warp
    m.last_paused = warp


def wake_warps(m: Machine) -> None:
    while m.paused:
        warp = m.paused
        m.paused = warp.next
        wake_lanes(m, warp)
        enqueue(m, warp)


def lap(m: Machine, warp: Warp, frame: Frame, latch: Op, mask: int) -> bool:
    """Send lanes round a loop, at once or after a rest. True if the whole warp has paused."""
    head, fruitless = latch.after(latch.offset), False
    warp.laps += 1
    if latch.traits & Trait.POLLS:
        fruitless = warp.polled_digest == m.digest and warp.polled_mask == mask
        warp.polled_digest, warp.polled_mask = m.digest, mask
    turn_is_over = warp.laps % _TURN_LAPS == 0
    if fruitless or (turn_is_over and (m.fair or warp.resting or warp.laps % _OVERTAKING_LAPS == 0)):
        warp.resting = new_strand(m, frame, head, mask, warp.resting)
        return False
    send(m, warp, frame, head, mask)
    if turn_is_over:
        pause(m, warp)
    return turn_is_over
