"""Whether an earlier access is ordered before what a thread does now.

Barriers and warp syncs are followed exactly, with a clock for each warp of a block and each lane of a warp.
Chains through memory are followed by time alone: an access is ordered before a thread's if a fence has
covered it, and the thread has since seen some later atomic or volatile write. Every real chain has both,
so no alarm is false, but a race can hide behind a fence and a flag that have nothing to do with each other.
"""

from __future__ import annotations

from ptxlab.cpu.engine.code import WARP, Op, Trait
from ptxlab.cpu.engine.state import Barrier, Machine, Mark, Warp, take_zeros
from ptxlab.cpu.native.primitives import lanes
from ptxlab.cpu.native.records import WORD, Words

_OP_BITS, _BLOCK_BITS = 48, 26
# Warps of a larger grid share their entries in `m.released`.
_RELEASED = 1 << 16


def stamp(m: Machine, mark: Mark, warp: Warp, op: Op, lane: int) -> None:
    mark.who = warp.index * WARP + lane << _OP_BITS | op.address
    mark.when = m.time << _BLOCK_BITS | warp.block.number & (1 << _BLOCK_BITS) - 1


def op_of(mark: Mark) -> Op:
    return Op(mark.who & (1 << _OP_BITS) - 1)


def thread_of(mark: Mark) -> int:
    return mark.who >> _OP_BITS


def block_of(mark: Mark) -> int:
    return mark.when & (1 << _BLOCK_BITS) - 1


def time_of(mark: Mark) -> int:
    return mark.when >> _BLOCK_BITS


def distance(a: Mark, b: Mark) -> int:
    """0 within a warp, 1 within a block, and 2 beyond."""
    return 2 if block_of(a) != block_of(b) else thread_of(a) // WARP != thread_of(b) // WARP


def is_ordered(m: Machine, earlier: Mark, warp: Warp, now: Mark) -> bool:
    time, thread = time_of(earlier), thread_of(earlier)
    index, same_block = thread // WARP, block_of(earlier) == block_of(now)
    if same_block:
        if thread == thread_of(now) or warp.known[index] >= time:
            return True
        if index == warp.index:
            if m.warp_is_thread:
                return time < m.time
            if warp.lanes_known and warp.lanes_known[thread_of(now) % WARP * WARP + thread % WARP] >= time:
                return True
    if warp.acquired < time:
        return False
    if op_of(earlier).traits & Trait.STRONG:
        return True
    if same_block:
        return warp.block.released[index] >= time
    return m.released.address != 0 and m.released[(block_of(earlier) * m.warps + index) % _RELEASED] >= time


def release(m: Machine, warp: Warp, op: Op) -> None:
    """A fence covers the warp's own accesses, and those that are ordered before them."""
    block = warp.block
    if not m.released:
        m.released = Words(take_zeros(m, WORD * _RELEASED))
    for index in range(m.warps):
        seen = max(warp.known[index], min(block.released[index], warp.acquired))
        covered = m.time if index == warp.index else seen
        block.released[index] = max(block.released[index], covered)
        if not op.traits & Trait.IN_BLOCK:
            entry = (block.number * m.warps + index) % _RELEASED
            m.released[entry] = max(m.released[entry], covered)


def join_lanes(m: Machine, warp: Warp, party: int) -> None:
    """`bar.warp.sync`."""
    if party == warp.live:
        warp.known[warp.index] = m.time
        return
    if not warp.lanes_known:
        warp.lanes_known = Words(take_zeros(m, WORD * WARP * WARP))
    known = warp.lanes_known
    for other in range(WARP):
        latest = m.time if party >> other & 1 else 0
        for lane in lanes(party):
            latest = max(latest, known[lane * WARP + other])
        for lane in lanes(party):
            known[lane * WARP + other] = latest


def tell(m: Machine, warp: Warp, barrier: Barrier) -> None:
    """A warp comes to a barrier."""
    barrier.acquired = max(barrier.acquired, warp.acquired)
    for index in range(m.warps):
        barrier.known[index] = m.time if index == warp.index else max(barrier.known[index], warp.known[index])


def learn(m: Machine, warp: Warp, barrier: Barrier) -> None:
    """A warp leaves a barrier. One that has no thread count has also waited for the warps that exited."""
    warp.acquired = max(warp.acquired, barrier.acquired)
    for index in range(m.warps):
        exited = not barrier.wanted and not warp.block.live >> index & 1
        warp.known[index] = m.time if exited else max(warp.known[index], barrier.known[index])
