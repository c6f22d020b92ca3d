"""Finding hazards. Each cell remembers its last write, and two later reads as far apart as there are.

A store or an atomic that leaves a cell as it was counts as a read: it races only with a change.
"""

from __future__ import annotations

from ptxlab.cpu.engine.arithmetic import unsigned
from ptxlab.cpu.engine.atomics import Update
from ptxlab.cpu.engine.code import WARP, Code, Op, Region, Space, Trait
from ptxlab.cpu.engine.ordering import block_of, distance, is_ordered, op_of, stamp, thread_of, time_of
from ptxlab.cpu.engine.pages import note_sector, page_at, refine
from ptxlab.cpu.engine.state import MOST_HAZARDS, PAGE, Cell, Danger, Finding, Machine, Mark, Warp
from ptxlab.cpu.native.primitives import copy, fill, trailing_zeros
from ptxlab.cpu.native.records import size_of


def _copy(target: Mark, source: Mark) -> None:
    target.who, target.when = source.who, source.when


def current(m: Machine) -> Finding:
    """The access under way is its `second`. Once its `first` is set too, the launch has a fault."""
    return m.findings.after(MOST_HAZARDS)


def report(m: Machine, danger: int, earlier: Mark) -> None:
    """Each pair of instructions is reported once."""
    now = current(m)
    if danger <= Danger.SPLIT_BARRIER and m.hazards_fault:
        now.danger = danger
        _copy(now.first, earlier)
        return
    ours, theirs = op_of(now.second), op_of(earlier)
    for index in range(m.finding_count):
        known = m.findings.after(index)
        first, second = op_of(known.first), op_of(known.second)
        is_same_pair = (first == theirs and second == ours) or (first == ours and second == theirs)
        if is_same_pair and known.danger == danger:
            return
    if m.finding_count < MOST_HAZARDS:
        finding = m.findings.after(m.finding_count)
        copy(finding.address, now.address, size_of(Finding))
        finding.danger = danger
        _copy(finding.first, earlier)
        m.finding_count += 1


def _is_in_scope(a: Mark, b: Mark) -> bool:
    return block_of(a) == block_of(b) or not (op_of(a).traits | op_of(b).traits) & Trait.IN_BLOCK


def _check(m: Machine, earlier: Mark, warp: Warp, now: Mark, space: int) -> None:
    """Report a race, if there is one, with an earlier access that conflicts with this one."""
    theirs, ours = op_of(earlier).traits, op_of(now).traits
    if (theirs | ours) & Trait.NONCOHERENT:
        report(m, Danger.STALE_LOAD, earlier)
        return
    if (theirs | ours) & Trait.PEEKS or is_ordered(m, earlier, warp, now):
        return
    if theirs & ours & Trait.STRONG and _is_in_scope(earlier, now):
        return
    # GCC spells a relaxed access as a plain one.
    if m.warp_is_thread and (theirs | ours) & Trait.STRONG:
        return
    between_warps = Danger.SHARED_RACE if space == Space.SHARED else Danger.GLOBAL_RACE
    report(m, between_warps if distance(earlier, now) else Danger.WARP_RACE, earlier)


def _agreement(cell: Cell, now: Mark) -> int:
    """The bit of `cell.agreed` that stands for this thread."""
    return 1 << (WARP + block_of(now) % WARP if distance(cell.write, now) == 2 else thread_of(now) // WARP)


def _remember_read(m: Machine, cell: Cell, warp: Warp, now: Mark) -> None:
    """A non-coherent load takes the first place and keeps it, since any later write conflicts with it."""
    first, second = cell.reads, cell.reads.after(1)
    is_free = not first.who or (
        is_ordered(m, first, warp, now) and not op_of(first).traits & Trait.NONCOHERENT
    )
    if is_free or op_of(now).traits & Trait.NONCOHERENT:
        _copy(first, now)
    elif not second.who or distance(first, now) >= distance(first, second):
        _copy(second, now)


def _remember_write(cell: Cell, now: Mark) -> None:
    """Atomics do not race with each other, so each must still be held to the plain accesses before them."""
    if not op_of(now).traits & Trait.STRONG:
        fill(cell.address, 0, size_of(Cell))
    elif cell.write.who and not op_of(cell.write).traits & Trait.STRONG:
        _copy(cell.reads.after(1), cell.write)
    cell.agreed = 0
    _copy(cell.write, now)


def _visit(m: Machine, cell: Cell, warp: Warp, op: Op, space: int, changed: bool) -> None:
    now, written, traits = current(m).second, cell.write, op.traits
    if written.who and op.code != Code.STORE:
        if traits & (Trait.STRONG | Trait.PEEKS) and _is_in_scope(written, now):
            warp.acquired = max(warp.acquired, time_of(written))
        if traits & Trait.NONCOHERENT or not cell.agreed & _agreement(cell, now):
            _check(m, written, warp, now, space)
    if changed:
        if written.who and op.code == Code.STORE:
            _check(m, written, warp, now, space)
        for index in range(0 if traits & Trait.OVERTAKES and space == Space.SHARED else 2):
            if cell.reads.after(index).who:
                _check(m, cell.reads.after(index), warp, now, space)
        _remember_write(cell, now)
    elif not traits & Trait.PEEKS:
        if op.code == Code.STORE and written.who:
            cell.agreed |= _agreement(cell, now)
        _remember_read(m, cell, warp, now)


def watch(m: Machine, warp: Warp, op: Op, lane: int, region: Region, offset: int, difference: int) -> bool:
    """Note a lane's access to one element, which has changed these bits. False if it was unset."""
    now, space, grain = current(m), region.space, trailing_zeros(64 - op.spare) - 3
    now.name, now.offset = region.name, offset
    stamp(m, now.second, warp, op, lane)
    offset += region.stride * warp.block.index
    page = page_at(m, region, offset)
    if space == Space.GLOBAL:
        note_sector(page, offset, warp.block, op.code != Code.STORE, op.code != Code.LOAD)
    if region.read_only or region.is_excused:
        return True
    if not page.cells or grain < page.grain:
        refine(m, page, grain, space)
    cells, bits, is_set = (
        page.cells.after(offset % PAGE >> page.grain),
        8 << page.grain,
        space != Space.SHARED,
    )
    for index in range(1 << grain - page.grain):
        cell = cells.after(index)
        is_set = is_set or cell.write.who != 0
        sets = (
            space == Space.SHARED
            and not cell.write.who
            and (op.code == Code.STORE or op.variant == Update.EXCH)
        )
        _visit(m, cell, warp, op, space, sets or unsigned(difference >> bits * index, 64 - bits) != 0)
    return is_set
