"""Ending endless loops, by counting and never by the clock, so that every machine gives the same verdict.

Between rounds, when every warp has had a turn, two things prove a loop endless: threads are where no
path leads out of their function, or the machine is in a state that it was in before. A loop that escapes
both proofs runs until it has used up the limit on work.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ptxlab.cpu.decoding import Routine
from ptxlab.cpu.engine.code import ROW, WARP, Op
from ptxlab.cpu.engine.state import Frame, Machine, Strand, Warp
from ptxlab.cpu.machine import frames, strands, warps
from ptxlab.cpu.native.primitives import lanes
from ptxlab.cpu.program import Program
from ptxlab.cpu.semantics.forms import CARRY
from ptxlab.errors import UsageError
from ptxlab.ptx import isa
from ptxlab.ptx.flow.blocks import postorder
from ptxlab.ptx.flow.symbols import reachable

# In steps, for each batch of blocks. It comes to several seconds.
DEFAULT_LIMIT = 400_000_000
LIMIT_VARIABLE = "PTXLAB_CPU_LIMIT"
# Looking at the state takes a small part of a run: so many steps between looks, and more by what was read.
FIRST_LOOK = 200_000
_STEPS_PER_PIECE = 5000
_STEPS_PER_BYTE = 2


def step_limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE, str(DEFAULT_LIMIT))
    if not text.isdecimal():
        raise UsageError(f"{LIMIT_VARIABLE} must be a whole number of steps, not {text!r}")
    return int(text)


def exhausted(limit: int) -> str:
    return (
        f"still running after the limit of {limit:,} steps; "
        f"if this loop does end, use a smaller case or raise {LIMIT_VARIABLE}"
    )


class _Facts:
    """What the proofs need to know of a function."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine

    @cached_property
    def trapped(self) -> set[int]:
        """The `id` of each instruction from which no path leads to a return, an exit or a call."""
        graph = self.routine.graph
        ways_out = [
            n for n, b in enumerate(graph) if any(i.opcode in ("call", *isa.EXITS) for i in b.instructions)
        ]
        free = set(postorder(-1, lambda n: [*ways_out, len(graph) - 1] if n < 0 else graph[n].predecessors))
        return {id(i) for number, block in enumerate(graph) if number not in free for i in block.instructions}

    @cached_property
    def deciding(self) -> list[int]:
        """The rows that can affect control or memory. A mere count of laps is not among them."""
        sources: dict[str, set[str]] = {}
        roots = {CARRY, *(result.name for result in self.routine.function.results)}
        for instruction in self.routine.body.instructions():
            if isa.computes(instruction) and isa.is_pure(instruction):
                for name in isa.writes(instruction):
                    sources.setdefault(name, set()).update(isa.reads(instruction))
            else:
                roots.update(isa.reads(instruction))
        found = reachable(sources, roots)
        return [row for key, row in self.routine.scope.rows.items() if key.partition(".")[0] in found]


class Watchdog:
    """For one batch."""

    def __init__(self, m: Machine, program: Program) -> None:
        self.m, self.program = m, program
        self._states: set[bytes] = set()
        self._facts: dict[int, _Facts] = {}
        m.look_at, m.fair = FIRST_LOOK, False

    def _of(self, ops: Op) -> _Facts:
        if ops.address not in self._facts:
            self._facts[ops.address] = _Facts(self.program.owner(ops))
        return self._facts[ops.address]

    def _blame(self, warp: Warp, strand: Strand) -> None:
        m = self.m
        m.warp, m.frame, m.op, m.lane = warp, strand.frame, strand.op, next(lanes(strand.mask))

    def verdict(self) -> str | None:
        """How it is known that a loop is endless, if one is. The machine is then left pointing at it."""
        m, live = self.m, [warp for warp in warps(self.m) if warp.live]
        looping = [(warp, strand) for warp in live if (strand := warp.resting or warp.ready)]
        for warp, strand in looping:
            if id(self.program.instruction(strand.op)) in self._of(strand.frame.routine.ops).trapped:
                self._blame(warp, strand)
                return "an endless loop: no path leads out of it"
        m.look_at = m.work + m.work // 16 + FIRST_LOOK + _STEPS_PER_PIECE * len(live)
        memory = f"{m.clock} {m.digest}".encode()
        if memory not in self._states:  # which is the cheap way to see most progress
            self._states.add(memory)
            return None
        digest = hashlib.sha1(memory, usedforsecurity=False)
        for piece in (piece for warp in live for piece in self._state(warp)):
            digest.update(piece)
            m.look_at += _STEPS_PER_PIECE + _STEPS_PER_BYTE * len(piece)
        if digest.digest() not in self._states:
            self._states.add(digest.digest())
        elif m.fair:
            self._blame(*looping[0])
            return "an endless loop: nothing changes that could end it"
        else:  # lanes that wait for those in the loop to rejoin them may be the ones that can end it
            m.fair = True
            self._states.clear()
        return None

    def _state(self, warp: Warp) -> Iterator[bytes]:
        for first in (warp.ready, warp.resting, warp.waiting):
            for strand in strands(first):
                yield f"{warp.address} {strand.op.address} {strand.mask}".encode()
                yield from (self._contents(frame, strand.mask) for frame in frames(strand.frame))

    def _contents(self, frame: Frame, mask: int) -> bytes:
        routine, present = frame.routine, list(lanes(mask))
        registers = np.frombuffer(ctypes.string_at(frame.registers, ROW * routine.rows), np.int64)
        pieces = [registers.reshape(-1, WARP)[self._of(routine.ops).deciding][:, present].tobytes()]
        pieces += [b"%d" % frame.context.call.address]
        blocks, region = [(frame.memory, routine.size)] if routine.size else [], frame.allocas
        while region:
            blocks.append((region.data, region.stride))
            region = region.earlier
        pieces += [ctypes.string_at(data + size * lane, size) for data, size in blocks for lane in present]
        return b"".join(pieces)
