"""Instructions at which threads wait for each other: barriers, and the collective operations of a warp.

Threads that have exited are not waited for, as on the GPU. Threads may wait for each other at different
instructions and in different frames, provided that the instructions are of one `kind`.
"""

from __future__ import annotations

from typing import cast

import numpy as np

from ptxlab.cpu.memory import Violation
from ptxlab.cpu.scope import Scope, expect_operands
from ptxlab.cpu.semantics import warps
from ptxlab.cpu.semantics.forms import Array, Function, Modifiers
from ptxlab.cpu.semantics.warps import LANE_BITS, WARP
from ptxlab.cpu.threads import Batch, Group, SyncPoint
from ptxlab.ptx import Instruction, Number

OPCODES = frozenset({*warps.TABLE, "barrier"})
BARRIER = "barrier"
BARRIERS = 16
_NONE = -1

# The result of a barrier's reduction, from how many threads gave true and how many took part.
_REDUCTIONS: dict[str, Function] = {
    "popc": lambda true, all: true.astype(np.uint32),
    "and": lambda true, all: true == all,
    "or": lambda true, all: true > 0,
}


def decode(instruction: Instruction, scope: Scope) -> SyncPoint:
    m, operands = Modifiers(instruction.opcode, instruction.modifiers), instruction.operands
    if m.opcode in ("bar", "barrier") and "warp" not in m.left:
        _, _, action = m.take("cta"), m.take("aligned"), m.need("sync", "arrive", "red")
        reduction = m.need(*_REDUCTIONS) if action == "red" else ""
        type = reduction and m.need("u32" if reduction == "popc" else "pred")
        m.finish()
        expect_operands(operands, *((3, 4) if reduction else (1, 2)))
        number, *count = operands[1:-1] if reduction else operands
        sources = [scope.reader(number, "s32"), scope.reader(count[0] if count else Number("0"), "s32")]
        sources.append(scope.reader(operands[-1] if reduction else Number("0"), "pred"))
        results = [scope.writer(operands[0], type)] if reduction else []
        return SyncPoint(BARRIER, sources, results, _REDUCTIONS.get(reduction), waits=action != "arrive")
    synchronised = bool(m.take("sync"))
    form = warps.TABLE[m.opcode.removesuffix("rier")](m)
    m.finish()
    types = (*form.sources, "u32") if synchronised else form.sources
    expect_operands(operands, bool(form.results) + len(types))
    sources = list(map(scope.reader, operands[bool(form.results) :], types))
    results = scope.writers(operands[0], form.results) if form.results else []
    return SyncPoint(instruction.mnemonic, sources, results, form.function, synchronised)


def _by_slot(batch: Batch, groups: list[Group]) -> tuple[Array, list[Array]]:
    """Which slots the groups have, and each source by slot. An absent thread's is all ones, like poison."""
    here = np.zeros(batch.live.size, bool)
    columns: list[Array] = []
    for group in groups:
        here[group.slots] = True
        for index, read in enumerate(group.block.sync.sources):
            value = read(group)
            if index == len(columns):
                columns.append(np.full(here.size, _NONE).astype(value.dtype))
            columns[index][group.slots] = value
    return here, columns


def _let_go(groups: list[Group], ready: Array) -> tuple[list[Group], list[Group]]:
    """The groups divided into the threads that are `ready`, by slot, and the others."""
    going, staying = [], []
    for group in groups:
        flags = ready[group.slots]
        if flags.any():
            going.append(group.where(flags))
        if not flags.all():
            staying.append(group.where(~flags))
    return going, staying


def complete_in_warps(batch: Batch, groups: list[Group]) -> tuple[list[Group], list[Group]]:
    """Carry out one kind of instruction wherever all members have come. Gives who goes on, and who stays."""
    sync = groups[0].block.sync
    assert sync.function
    here, columns = _by_slot(batch, groups)
    here, *sources = (column.reshape(-1, WARP) for column in (here, *columns))
    parties = [here]
    if sync.waits:
        masks, live = sources.pop(), warps.ballot(batch.live.reshape(-1, WARP))
        if (outside := here & (masks & LANE_BITS == 0)).any():
            raise Violation("the thread is not in its own member mask", outside.argmax())
        parties = []
        while here.any():
            mask = np.take_along_axis(masks, here.argmax(axis=1)[:, None], axis=1)
            party = here & (masks == mask)
            parties.append(party & (warps.ballot(party) == mask & live))
            here = here & ~party
    ready = np.zeros(here.shape, bool)
    results: list[Array] = []
    for party in parties:
        values = sync.function(party, *sources)
        values = values if isinstance(values, tuple) else (values,)
        results = [np.where(party, new, old) for new, old in zip(values, results or values, strict=True)]
        ready |= party
    going, staying = _let_go(groups, ready.reshape(-1))
    for group in going:
        for write, result in zip(group.block.sync.results, results, strict=False):
            write(group, result.reshape(-1)[group.slots])
    return going, staying


class Barriers:
    """The barriers of a batch. As in hardware, they count whole warps."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        # For each barrier that `bar.arrive` has named: its thread count by slot, 0 where none has arrived.
        self.arrivals: dict[int, Array] = {}

    def check(self, group: Group) -> None:
        number, count, _ = (read(group) for read in group.block.sync.sources)
        if np.count_nonzero(wrong := (number.view(np.uint32) >= BARRIERS) | (count & WARP - 1 != 0)):
            reason = f"barriers are numbered below {BARRIERS}, and count threads in multiples of {WARP}"
            raise Violation(reason, group.slots[wrong.argmax()])

    def arrive(self, group: Group) -> None:
        numbers, counts, _ = (group.full(read(group)) for read in group.block.sync.sources)
        for number in np.unique(numbers).tolist():
            arrived = self.arrivals.setdefault(number, np.zeros(self.batch.live.size, np.int32))
            arrived[group.slots[numbers == number]] = counts[numbers == number]

    def is_everyone(self, group: Group) -> bool:
        """Whether a group needs no other threads for its barrier, and no result from it."""
        sync = group.block.sync
        number, count = sync.sources[0](group), sync.sources[1](group)
        plain = not sync.results and number.size == count.size == 1 and not count.item()
        return plain and not self.arrivals and group.slots.size == np.count_nonzero(self.batch.live)

    def complete(self, groups: list[Group]) -> tuple[list[Group], list[Group]]:
        """Complete each barrier that can be. Gives who goes on, and who stays."""
        batch = self.batch
        here, columns = _by_slot(batch, groups)
        shape = (len(batch.blocks), -1, WARP)
        live, numbers, counts, flags = (column.reshape(shape) for column in (batch.live, *columns))
        ready = np.zeros(live.shape, bool)
        true, all = np.zeros((2, *live.shape), np.int64)
        for number in np.unique(columns[0][here]).tolist():
            waiting = numbers == number
            arrived = self.arrivals.get(number, np.zeros(here.size, np.int32)).reshape(shape)
            come = waiting | (arrived > 0)
            whole = (come | ~live).all(axis=2, keepdims=True) & come.any(axis=2, keepdims=True)
            wanted = (counts * waiting).max(axis=(1, 2), keepdims=True) // WARP
            wanted = np.where(wanted, wanted, live.any(axis=2, keepdims=True).sum(axis=1, keepdims=True))
            whole &= (whole.sum(axis=1, keepdims=True) >= wanted) & (whole.cumsum(axis=1) <= wanted)
            arrived *= ~whole
            party = waiting & whole
            true += party * (flags & party).sum(axis=(1, 2), keepdims=True)
            all += party * party.sum(axis=(1, 2), keepdims=True)
            ready |= party
        going, staying = _let_go(groups, ready.reshape(-1))
        for group in going:
            sync = group.block.sync
            if sync.function:
                totals = (total.reshape(-1)[group.slots] for total in (true, all))
                sync.results[0](group, cast(Array, sync.function(*totals)))
        return going, staying
