"""Running one batch of blocks to its end.

The group of threads at the lowest rank runs, and groups that come to the same block become one. A group
that loops for long, or seems to wait for another thread, rests until all others have had a turn.
"""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

import numpy as np

from ptxlab.cpu.instructions import synchronisation
from ptxlab.cpu.memory import Violation
from ptxlab.cpu.program import Program
from ptxlab.cpu.semantics.forms import Array, Refusal
from ptxlab.cpu.threads import Batch, Block, Group, Linkage, Routine, merged
from ptxlab.cpu.watchdog import STEP_WORK, Watchdog
from ptxlab.errors import Fault, RowError, Timeout, Unsupported
from ptxlab.ptx import Instruction

# Laps of any loop before the running group rests, and laps of a polling loop in which no thread left it.
_TURN_LAPS = 1024
_POLLING_LAPS = 2
_PARTING_WORK = 15 * STEP_WORK


class Scheduler:
    def __init__(self, batch: Batch, program: Program, kernel: Routine, limit: int) -> None:
        self.batch, self.program, self.kernel = batch, program, kernel
        self.watchdog, self.barriers = Watchdog(batch, limit), synchronisation.Barriers(batch)
        self.queue: list[tuple[tuple[int, ...], int, Group]] = []
        self.resting: list[Group] = []
        self.waiting: dict[str, list[Group]] = {}  # by the kind of their SyncPoint
        self.work = self.laps = 0
        self._serial = count()

    def run(self) -> None:
        kernel, queue, instructions = self.kernel, self.queue, 0
        group: Group | None = None
        block, step = kernel.blocks[0], None
        try:
            group = Group.entering(kernel, self.batch)
            while group is not None:
                block = group.block
                for step in block.steps:
                    step(group)
                step = None
                instructions += (threads := group.slots.size) * len(block.instructions)
                self.work += block.work * (STEP_WORK + threads)
                ending = block.ending
                if block.guard is not None:
                    flags = block.guard(group)
                    if not (taken := np.count_nonzero(flags)):
                        ending = "next"
                    elif taken < flags.size:
                        self._send(group.where(~flags), block.next)
                        group = group.where(flags)
                if ending == "next":
                    group.block = block.next
                elif ending == "bra":
                    group.block = block.targets[0]
                else:
                    group = _ENDINGS[ending](self, group)
                if group is None:
                    group = self._next()
                elif queue and (*group.frame.path, group.block.rank) >= queue[0][0]:
                    self._send(group, group.block)
                    group = self._next()
        except Violation as violation:
            if not block.instructions and group is not None and group.frame.caller is not None:
                block, step = group.frame.caller.block, None  # in a function of the driver's
            index = block.steps.index(step) if step else -1
            instruction = block.instructions[index] if block.instructions else None
            raise self._error(Fault, instruction, violation.slot, violation.reason) from None
        self.batch.launch.instructions += instructions

    def _error(
        self, kind: type[RowError], instruction: Instruction | None, slot: int, reason: str
    ) -> RowError:
        where = f"PTX line {instruction.line}, `{instruction}`" if instruction else self.kernel.function.name
        return kind(f"{where}, {self.batch.describe(slot)}: {reason}")

    def _timeout(self, group: Group, reason: str) -> RowError:
        """For a group at a loop's latch or its head."""
        block = group.block
        while not block.instructions:
            block = block.next
        return self._error(Timeout, block.instructions[0], group.slots[0], reason)

    def _send(self, group: Group, block: Block) -> None:
        group.block = block
        self.work += _PARTING_WORK
        heappush(self.queue, ((*group.frame.path, block.rank), next(self._serial), group))

    def _next(self) -> Group | None:
        queue = self.queue
        if not queue and not self._wake():
            return None
        place, _, first = heappop(queue)
        together = [first]
        others: list[Group] = []
        while queue and queue[0][0] == place:
            group = heappop(queue)[2]
            (together if group.frame is first.frame else others).append(group)
        for group in others:
            self._send(group, group.block)
        return merged(together) if len(together) > 1 else first

    def _wake(self) -> bool:
        """Start a new round, now that nothing runs. False once all threads have exited."""
        for kind in list(self.waiting):
            groups = self.waiting.pop(kind)
            try:
                going, staying = (
                    self.barriers.complete(groups)
                    if kind == synchronisation.BARRIER
                    else synchronisation.complete_in_warps(self.batch, groups)
                )
            except Violation as violation:
                raise self._error(Fault, groups[0].block.instructions[-1], *violation.args[::-1]) from None
            for group in going:
                self._send(group, group.block.next)
            if staying:
                self.waiting[kind] = staying
        waiting = [group for groups in self.waiting.values() for group in groups]
        if self.resting:
            others = [*waiting, *(group for _, _, group in self.queue)]
            if found := self.watchdog.verdict(self.work, self.resting, others):
                raise self._timeout(*found)
        while self.resting:
            group = self.resting.pop()
            self._send(group, group.block)
        if waiting and not self.queue:
            lines = sorted({group.block.instructions[-1].line for group in waiting})
            reason = "this barrier can never complete: the threads that it waits for do not come"
            if len(lines) > 1:
                reason += f" (threads wait at lines {', '.join(map(str, lines))})"
            raise self._error(Fault, waiting[0].block.instructions[-1], waiting[0].slots[0], reason)
        return bool(self.queue)

    def _latch(self, group: Group) -> Group | None:
        if self.work > self.watchdog.allowed:
            raise self._timeout(group, self.watchdog.exhausted())
        latch, group.block = group.block, group.block.next
        self.laps += 1
        group.laps += latch.polls
        if self.laps < _TURN_LAPS and group.laps < _POLLING_LAPS:
            return group
        self.laps = group.laps = 0
        self.resting.append(group)
        return None

    @staticmethod
    def _by_value(group: Group, values: Array) -> list[tuple[int, Group]]:
        if values.size == 1:
            return [(values.item(), group)]
        return [(value, group.where(values == value)) for value in np.unique(values).tolist()]

    def _switch(self, group: Group) -> None:
        block = group.block
        for index, part in self._by_value(group, block.selector(group)):
            if index >= len(block.targets):
                raise Violation(f"index {index} is beyond the {len(block.targets)} targets", part.slots[0])
            self._send(part, block.targets[index])

    def _linkage(self, caller: Group, callee: Routine) -> Linkage:
        try:
            return caller.block.linkage(callee.function, caller.slots[0])
        except Refusal as refusal:
            raise self._error(
                Unsupported, caller.block.instructions[-1], caller.slots[0], str(refusal)
            ) from None

    def _call(self, group: Group) -> Group:
        block, callees = group.block, []
        if self.work > self.watchdog.allowed:
            raise self._error(Timeout, block.instructions[-1], group.slots[0], self.watchdog.exhausted())
        for address, caller in self._by_value(group, block.selector(group)):
            function = self.program.image.function_at(address)
            if function is None:
                raise Violation(f"there is no function at {address:#x}", caller.slots[0])
            if (routine := self.program.routines.get(function.name)) is None:
                reason = f"the CPU executor cannot call {function.name}, which this module does not define"
                reason = self.program.refusals.get(function.name, reason)
                raise self._error(Unsupported, block.instructions[-1], caller.slots[0], reason)
            callees.append(callee := Group.entering(routine, self.batch, caller))
            for transfer in self._linkage(caller, routine).arguments:
                transfer(caller, callee)
        self.batch.launch.calls += group.slots.size
        for callee in callees[1:]:
            self._send(callee, callee.block)
        return callees[0]

    def _return(self, group: Group) -> Group | None:
        caller = group.frame.caller
        if caller is None:
            return self._exit(group)
        if group.parent is not None:
            caller = caller.branch(group.lanes)
        for transfer in self._linkage(caller, group.frame.routine).results:
            transfer(group, caller)
        caller.block = caller.block.next
        return caller

    def _exit(self, group: Group) -> Group | None:
        self.batch.live[group.slots] = False
        return None

    def _trap(self, group: Group) -> None:
        raise Violation("trap", group.slots[0])

    def _synchronise(self, group: Group) -> Group | None:
        block = group.block
        sync = block.sync
        if sync.kind == synchronisation.BARRIER:
            self.barriers.check(group)
            if not sync.waits:
                self.barriers.arrive(group)
            done = not sync.waits or self.barriers.is_everyone(group)
            going, staying = ([group], []) if done else ([], [group])
        else:
            going, staying = synchronisation.complete_in_warps(self.batch, [group])
        if staying:
            self.waiting.setdefault(sync.kind, []).extend(staying)
        if not going:
            return None
        going[0].block = block.next
        return going[0]


# Each gives the group that runs on, if there is one.
_ENDINGS: dict[str, Callable[[Scheduler, Group], Group | None]] = {
    "latch": Scheduler._latch,
    "brx": Scheduler._switch,
    "call": Scheduler._call,
    "ret": Scheduler._return,
    "exit": Scheduler._exit,
    "trap": Scheduler._trap,
    "sync": Scheduler._synchronise,
}
