"""One launch: its blocks go to the engine batch by batch, and Python serves what the engine asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from math import prod

import numpy as np

from ptxlab.arguments import Dimensions
from ptxlab.cpu import counts, watchdog
from ptxlab.cpu.counts import Counts, Footprint, Profile
from ptxlab.cpu.decoding import Routine
from ptxlab.cpu.engine.code import POISON, WARP
from ptxlab.cpu.engine.state import BATCH_THREADS, MOST_SOURCES, Machine, Request, row
from ptxlab.cpu.faults import Reporter
from ptxlab.cpu.hazards import Faulted, Refused, TimedOut
from ptxlab.cpu.instructions import computations, system
from ptxlab.cpu.machine import engine, nearest
from ptxlab.cpu.memory import Region, Violation
from ptxlab.cpu.native.primitives import lanes
from ptxlab.cpu.native.records import Words
from ptxlab.cpu.program import Program
from ptxlab.cpu.semantics.forms import Form, Refusal
from ptxlab.errors import Fault

# A batch is smaller than BATCH_THREADS where its stacks and shared memory would be larger than this.
_BATCH_BYTES = 64 << 20
# GCC starts hundreds of teams that never wait for each other. A few at a time stay in the processor's caches.
_OFFLOAD_BATCH_THREADS = 2048
# What a byte of shared memory weighs there, with all that is remembered about it.
_SHARED_WEIGHT = 16
# Steps between calls of `poll`, which come to some hundredths of a second.
_POLL_STEPS = 2_000_000
# What the watchdog charges for a visit to NumPy.
_COMPUTE_STEPS = 200
_NUMBERS = count(1)


@dataclass
class Host:
    """What the launches of one device share. See CpuDevice."""

    output: Callable[[bytes], None] | None
    poll: Callable[[], None] | None
    step_limit: Callable[[], int | None]
    hazards_fault: bool
    progress: Callable[[float, float], None] | None = None
    sample_steps: int | None = None
    clock: int = 0
    launches: int = 0


class Running:
    def __init__(
        self, host: Host, program: Program, kernel: Routine, grid: Dimensions, block: Dimensions
    ) -> None:
        self.host, self.program, self.kernel, self.grid, self.block = host, program, kernel, grid, block
        self.memory, self.limit = program.image.memory, host.step_limit()
        self.columns = np.empty((MOST_SOURCES, BATCH_THREADS), np.uint64)
        self.m = Machine.table(
            [
                {
                    "launch": next(_NUMBERS),
                    "kernel": kernel.record.address,
                    "grid": grid,
                    "shape": block,
                    "threads": prod(block),
                    "warps": -(-prod(block) // WARP),
                    "dynamic_shared": program.image.dynamic_shared.size,
                    "warp_is_thread": program.warp_is_thread,
                    "skips_idle_lanes": program.skips_idle_lanes,
                    "hazards_fault": host.hazards_fault,
                    "columns": self.columns.ctypes.data,
                    "clock": host.clock,
                }
            ]
        )
        self.reporter = Reporter(self.m, program)
        self.shared: list[Region] = []  # those that are mapped
        self.forms: dict[int, Form] = {}

    def run(self, stack_bytes: int) -> Counts:
        """`stack_bytes` is what a thread is expected to need."""
        m, image, blocks = self.m, self.program.image, prod(self.grid)
        shared_bytes = sum(region.size for region in (image.dynamic_shared, *image.static_shared))
        fitting = _BATCH_BYTES // (1 + _SHARED_WEIGHT * shared_bytes + m.threads * stack_bytes)
        most_threads = _OFFLOAD_BATCH_THREADS if m.warp_is_thread else BATCH_THREADS
        self.together = max(1, min(most_threads // max(m.threads, WARP), fitting, blocks))
        compiled = engine()  # its first use takes seconds, which must not count towards a launch's pace
        try:
            for m.first_block, m.block_count in self._batches():
                self._run_batch()
        finally:
            compiled.end_launch(m.address)
            self.host.clock = m.clock
            for region in self.shared:
                self.memory.unmap(region)
            tables = self._take_tallies()
        return self._counts(*tables)

    @property
    def inner_blocks(self) -> int:
        return prod(max(length - 1, 1) for length in self.grid)

    def _batches(self) -> Iterator[tuple[int, int]]:
        """The first block of each, and how many it has."""
        blocks = prod(self.grid)
        for first in range(0, blocks, self.together):
            size = min(self.together, blocks - first)
            if self.host.progress:
                self.host.progress(first / blocks, (first + size) / blocks)
            yield first, size

    def _show_memory(self) -> None:
        """Decoding a function may bring in variables, and malloc adds regions too."""
        image = self.program.image
        for region in [image.dynamic_shared, *image.static_shared][len(self.shared) :]:
            self.memory.map(region, self.together)
            self.shared.append(region)
            region.storage[:] = POISON
        address, self.m.region_count = self.memory.table.buffer_info()
        self.m.regions = Words(address)

    def _watch(self) -> None:
        m = self.m
        if self.limit is not None and m.work > self.limit:
            raise self.reporter.error(TimedOut, m.lane, watchdog.exhausted(self.limit))
        if self.host.poll and m.work:
            self.host.poll()
        m.watch_at = m.work + _POLL_STEPS if self.limit is None else min(m.work + _POLL_STEPS, self.limit)

    def _run_batch(self) -> None:
        m, resume = self.m, engine().resume
        for region in self.shared:
            region.storage[:] = POISON
        self._show_memory()
        if m.first_block and self.host.poll:
            self.host.poll()
        if engine().begin_batch(m.address):
            raise Fault(f"{self.kernel.function.name}: the stack overflows, at {m.value} bytes")
        self._watch()
        guard = watchdog.Watchdog(m, self.program)
        while (request := resume(m.address)) != Request.FINISHED:
            if request == Request.COMPUTE:
                self._compute()
            elif request == Request.WATCH:
                self._watch()
            elif request == Request.ROUND:
                if reason := guard.verdict():
                    raise self.reporter.error(TimedOut, m.lane, reason)
            elif request in (Request.LINK, Request.SYSTEM):
                self._serve_call(request)
            else:
                raise self.reporter.failure(request)

    def _compute(self) -> None:
        op = self.m.computed
        self.m.work += _COMPUTE_STEPS
        if op.address not in self.forms:
            self.forms[op.address] = computations.form_of(self.program.instruction(op))
        computations.apply(self.forms[op.address], self.columns[:, : self.m.pending])

    def _serve_call(self, request: int) -> None:
        m = self.m
        try:
            if request == Request.LINK:
                self.program.link(m.op, m.value, m.lane)
            else:
                self._call_system()
        except Violation as violation:
            raise self.reporter.error(Faulted, violation.lane, violation.reason) from None
        except Refusal as refusal:
            raise self.reporter.error(Refused, m.lane, str(refusal)) from None
        self._show_memory()

    def _call_system(self) -> None:
        m, routine = self.m, self.program.owner(self.m.op)
        call, registers = system.CALLS[routine.function.name], m.frame.registers
        given = [(row(registers, end.rows[0]), 256 ** (end.size or 8)) for end in routine.ends.arguments]
        for lane in lanes(m.value):
            caller = system.Caller(lane, self.memory, partial(self._read, lane), self.host.output)
            result = call.function(caller, *(words[lane] % modulus for words, modulus in given))
            for end in routine.ends.results:
                row(registers, end.rows[0])[lane] = result

    def _read(self, lane: int, address: int, most: int, least: int) -> bytes:
        region = nearest(self.m, self.memory, address, lane)
        if not region or not region.start <= address <= region.start + region.size - least:
            raise Violation(self.reporter.diagnosis(address, least, "load", "generic"), lane)
        return region.read(address, min(most, region.start + region.size - address))

    def _take_tallies(self) -> list[counts.Table]:
        """The lines, kinds and tallies of the instructions that ran. The functions' own go back to zero."""
        parts = []
        for routine in self.program.routines.values():
            if routine is self.kernel or routine.record.launch == self.m.launch:
                ran = np.flatnonzero(routine.tallies[:, :, 0].any(axis=1))
                parts.append((routine.lines[ran], routine.kinds[ran], routine.tallies[ran]))
                routine.tallies[ran] = 0
        return [np.concatenate(tables) for tables in zip(*parts, strict=True)]

    def _counts(self, lines: counts.Table, kinds: counts.Table, tallies: counts.Table) -> Counts:
        m, sectors = self.m, self.m.sectors
        counters, sums = counts.totals(kinds, tallies, sectors[0], sectors[1])
        order = lines.argsort(kind="stable")
        profile = Profile(
            self.kernel.function.name,
            self.grid,
            self.block,
            m.dynamic_shared,
            self.inner_blocks,
            Footprint(*(sectors[index] for index in range(2, 6))),
            counts.packed(lines[order], tallies[order]),
        )
        return Counts(
            prod(self.grid) * m.threads,
            sums["threads"],
            **{name: total for name, total in sums.items() if name.endswith("_bytes")},
            calls=m.calls,
            counters=counters,
            hazards=self.reporter.hazards(),
            profile=profile,
        )
