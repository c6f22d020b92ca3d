"""The special registers that differ between threads, launches or moments."""

from __future__ import annotations

from enum import IntEnum

from ptxlab.cpu.engine.code import WARP, WINDOW, Op, Space
from ptxlab.cpu.engine.frames import top
from ptxlab.cpu.engine.state import Frame, Machine, Warp, row
from ptxlab.cpu.native.primitives import independent_lanes, lanes, trailing_zeros
from ptxlab.cpu.native.records import Words

# Large, so that a kernel which waits for the clock soon stops waiting. The clocks measure nothing.
_TICK = 1 << 12


class Special(IntEnum):
    """An op's `offset` is the axis, or for FRAME the distance from the frame's address."""

    TID = 0
    LANEID = 1
    LANEMASK_EQ = 2
    LANEMASK_LT = 3
    LANEMASK_LE = 4
    LANEMASK_GE = 5
    LANEMASK_GT = 6
    CTAID = 7  # from here on, all lanes have one value
    NTID = 8
    NCTAID = 9
    WARPID = 10
    DYNAMIC_SMEM_SIZE = 11
    CLOCK = 12  # shifted down by `offset`
    FRAME = 13
    STACK_TOP = 14


def coordinate(number: int, shape: Words, axis: int) -> int:
    if axis:
        number //= shape[0] if axis == 1 else shape[0] * shape[1]
    return number if number < shape[axis] else number % shape[axis]


def _of_lane(m: Machine, warp: Warp, op: Op, lane: int) -> int:
    kind = op.variant
    if kind == Special.TID:
        return coordinate(warp.index * WARP + lane, m.shape, op.offset)
    if kind <= Special.LANEMASK_EQ:
        return lane if kind == Special.LANEID else 1 << lane
    lower = (2 if kind == Special.LANEMASK_LE or kind == Special.LANEMASK_GT else 1) << lane
    return lower - 1 if kind <= Special.LANEMASK_LE else -lower


def _of_warp(m: Machine, warp: Warp, frame: Frame, op: Op) -> int:
    kind = op.variant
    if kind == Special.CTAID:
        return coordinate(warp.block.number, m.grid, op.offset)
    if kind <= Special.NCTAID:
        return m.shape[op.offset] if kind == Special.NTID else m.grid[op.offset]
    if kind <= Special.DYNAMIC_SMEM_SIZE:
        return warp.index if kind == Special.WARPID else m.dynamic_shared
    if kind == Special.CLOCK:
        m.clock += _TICK
        return m.clock >> op.offset
    return frame.start + op.offset if kind == Special.FRAME else top(frame) - Space.LOCAL * WINDOW


def read_special(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> None:
    result = row(frame.registers, op.operands[0])
    if op.variant >= Special.CTAID:
        value = _of_warp(m, warp, frame, op)
    elif op.variant == Special.TID and op.offset and m.shape[0] % WARP == 0:
        value = _of_lane(m, warp, op, trailing_zeros(mask))
    else:
        for lane in lanes(mask):
            result[lane] = _of_lane(m, warp, op, lane)
        return
    for lane in independent_lanes(mask):
        result[lane] = value
