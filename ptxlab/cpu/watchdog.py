"""Ending endless loops, by counting and never by the clock, so that every machine gives the same verdict.

Between rounds, when every thread has had a turn, two things prove a loop endless: threads are where no
path leads out of their function, or the machine is in a state that it was in before. A loop that escapes
both proofs runs until it has used up the limit on work.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from functools import cached_property

from ptxlab.cpu.semantics.forms import CARRY
from ptxlab.cpu.threads import Batch, Block, Group, Routine
from ptxlab.errors import UsageError
from ptxlab.ptx import isa
from ptxlab.ptx.flow.symbols import reachable

# In steps, for each batch of blocks. It comes to several seconds.
DEFAULT_LIMIT = 16_000_000
LIMIT_VARIABLE = "PTXLAB_CPU_LIMIT"
# The work of a step is this, plus one for each thread that takes it.
STEP_WORK = 1024
# Looking at the state takes at most a tenth or so of a run: this much work between looks, and more by memory.
_LOOK_WORK = 20_000 * STEP_WORK
_WORK_PER_BYTE = 16


def step_limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE, str(DEFAULT_LIMIT))
    if not text.isdecimal():
        raise UsageError(f"{LIMIT_VARIABLE} must be a whole number of steps, not {text!r}")
    return int(text)


class _Facts:
    """What the proofs need to know of a function."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine

    @cached_property
    def can_leave(self) -> set[Block]:
        """The blocks from which a path leads to a return, an exit or a call, which may exit."""
        before: dict[str, set[str]] = {}
        blocks = self.routine.blocks
        for block in blocks:
            for successor in (*block.targets, *([block.next] if hasattr(block, "next") else [])):
                before.setdefault(str(successor.rank), set()).add(str(block.rank))
        ways_out = (str(block.rank) for block in blocks if block.ending in ("call", *isa.EXITS))
        return {blocks[int(rank)] for rank in reachable(before, ways_out)}

    @cached_property
    def deciding(self) -> list[str]:
        """The lasting registers that can affect control or memory. A mere count of laps is not among them."""
        sources: dict[str, set[str]] = {}
        roots = {CARRY, *(result.name for result in self.routine.function.results)}
        for instruction in self.routine.body.instructions():
            if isa.computes(instruction) and isa.is_pure(instruction):
                for name in isa.writes(instruction):
                    sources.setdefault(name, set()).update(isa.reads(instruction))
            else:
                roots.update(isa.reads(instruction))
        found = reachable(sources, roots)
        return sorted(key for key in self.routine.lasting if key.partition(".")[0] in found)


class Watchdog:
    def __init__(self, batch: Batch, limit: int) -> None:
        self.batch, self.limit = batch, limit
        self.allowed = limit * STEP_WORK
        self._next_look = _LOOK_WORK
        self._states: set[bytes] = set()
        self._facts: dict[Routine, _Facts] = {}

    def _of(self, group: Group) -> _Facts:
        routine = group.frame.routine
        return self._facts.setdefault(routine, _Facts(routine))

    def exhausted(self) -> str:
        return (
            f"still running after the limit of {self.limit:,} steps; "
            f"if this loop does end, use a smaller case or raise {LIMIT_VARIABLE}"
        )

    def verdict(self, work: int, looping: list[Group], waiting: list[Group]) -> tuple[Group, str] | None:
        """A group that will loop for ever, and how that is known. The groups are all that there are."""
        if work < self._next_look:
            return None
        for group in looping:
            if group.block not in self._of(group).can_leave:
                return group, "an endless loop: no path leads out of it"
        digest, size = hashlib.sha1(usedforsecurity=False), 0
        for piece in self._state([*looping, *waiting]):
            digest.update(piece)
            size += len(piece)
        self._next_look = work + _LOOK_WORK + size * _WORK_PER_BYTE
        if digest.digest() in self._states:
            return looping[0], "an endless loop: nothing changes that could end it"
        self._states.add(digest.digest())
        return None

    def _state(self, groups: list[Group]) -> Iterator[bytes]:
        batch = self.batch
        yield str(batch.clock).encode()
        own = (region.storage for region in batch.memory.regions if region.storage and not region.read_only)
        for storage in (batch.shared, batch.stack, *own):
            yield storage.rows.tobytes()
        for innermost in sorted(groups, key=lambda group: int(group.slots[0])):
            group: Group | None = innermost
            while group is not None:
                yield (
                    f"{group.frame.routine.function.name} {group.block.rank}".encode() + group.slots.tobytes()
                )
                for name in self._of(group).deciding:
                    yield group.full(group[name]).tobytes()
                group = group.frame.caller
