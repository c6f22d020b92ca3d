"""The special registers. The machine that they describe has one multiprocessor."""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.forms import Array
from ptxlab.cpu.semantics.warps import LANE_BITS, WARP
from ptxlab.cpu.threads import Group, Reader

# Large, so that a kernel which waits for the clock soon stops waiting. The clocks measure nothing.
_TICK = 1 << 12
_MAX_WARPS = 64


def _fixed(value: int) -> Reader:
    return lambda group: np.array([value])


def _clock(group: Group) -> Array:
    group.batch.clock += _TICK
    return np.array([group.batch.clock])


def _own_bit(group: Group) -> Array:
    return LANE_BITS[group.slots % WARP]


def _axis(axis: int) -> dict[str, Reader]:
    name = "xyz"[axis]
    return {
        f"%tid.{name}": lambda group: group.batch.thread_index(group.slots)[axis],
        f"%ctaid.{name}": lambda group: group.batch.block_index(group.slots)[axis],
        f"%ntid.{name}": lambda group: np.array([group.batch.launch.block[axis]]),
        f"%nctaid.{name}": lambda group: np.array([group.batch.launch.grid[axis]]),
    }


SPECIAL: dict[str, Reader] = {
    **_axis(0),
    **_axis(1),
    **_axis(2),
    "%laneid": lambda group: group.slots % WARP,
    "%warpid": lambda group: group.slots % group.batch.block_slots // WARP,
    "%lanemask_eq": _own_bit,
    "%lanemask_lt": lambda group: _own_bit(group) - 1,
    "%lanemask_le": lambda group: 2 * _own_bit(group) - 1,
    "%lanemask_ge": lambda group: ~(_own_bit(group) - 1),
    "%lanemask_gt": lambda group: ~(2 * _own_bit(group) - 1),
    "%dynamic_smem_size": lambda group: np.array([group.batch.launch.shared]),
    "WARP_SZ": _fixed(WARP),
    "%nwarpid": _fixed(_MAX_WARPS),
    "%smid": _fixed(0),
    "%nsmid": _fixed(1),
    "%gridid": _fixed(1),
    "%clock_hi": lambda group: _clock(group) >> 32,
    "%globaltimer_hi": lambda group: _clock(group) >> 32,
    **dict.fromkeys(["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"], _clock),
}
