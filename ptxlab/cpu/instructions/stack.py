"""`alloca`, `stacksave` and `stackrestore`: variable-length arrays.

The threads of a frame share its layout. Those that allocate together all get the largest of their sizes,
and the frame shrinks once every thread that holds its last allocation has let go of it.
"""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.memory import GAP, WINDOWS, Region
from ptxlab.cpu.scope import Operands, Scope, expect_operands
from ptxlab.cpu.semantics.forms import Modifiers
from ptxlab.cpu.threads import Group, Step
from ptxlab.ptx.isa import WIDEST_ACCESS
from ptxlab.ptx.types import aligned


def allocate(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 2, 3)
    _, type = m.take("local"), m.need("u64")
    read, write = scope.reader(operands[1], type), scope.writer(operands[0], type)

    def step(group: Group) -> None:
        frame, size = group.frame, int(read(group).max())
        start, offset = aligned(frame.span + GAP, GAP), aligned(frame.size, WIDEST_ACCESS)
        frame.grow(group, start + size, offset + size)
        frame.regions = [*frame.regions, Region("an alloca", start, size, "local", offset)]
        frame.holders[start] = group.slots
        write(group, np.array([frame.address + start - WINDOWS["local"]]))

    return step


def save(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 1)
    write = scope.writer(operands[0], m.need("u64"))
    return lambda group: write(group, np.array([group.frame.address + group.frame.span - WINDOWS["local"]]))


def restore(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 1)
    m.need("u64")
    read = scope.reader(operands[0], "s64")

    def step(group: Group) -> None:
        frame, holders = group.frame, group.frame.holders
        spans = group.full(read(group)) + (WINDOWS["local"] - frame.address)
        for start, slots in holders.items():
            holders[start] = np.setdiff1d(slots, group.slots[spans < start], assume_unique=True)
        while holders and not holders[frame.regions[-1].start].size:
            holders.popitem()
            frame.regions = frame.regions[:-1]
        frame.span = max((region.start + region.size for region in frame.regions), default=0)
        frame.size = max((region.offset + region.size for region in frame.regions), default=0)

    return step
