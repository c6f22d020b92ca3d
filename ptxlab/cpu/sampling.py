"""Estimating the counts of a large launch from some of its blocks. Its results are then incomplete."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from ptxlab.arguments import Dimensions
from ptxlab.cpu import counts
from ptxlab.cpu.counts import Counts
from ptxlab.cpu.decoding import Routine
from ptxlab.cpu.engine.state import PAGE, SECTOR, Page
from ptxlab.cpu.launching import Host, Running
from ptxlab.cpu.memory import Region
from ptxlab.cpu.native.records import WORD, layout
from ptxlab.cpu.program import Program

# The middles of a grid's thirds include its own middle, so a sample that triples keeps what it has.
_GROWTH = 3
# A sample is large enough once tripling it has moved the work of a mean block by no more than this.
_SETTLED = 0.03


@dataclass(frozen=True)
class Estimate(Counts):
    """The counts of a whole launch, of whose blocks this `share` was run."""

    share: float = 1


class Sampled(Running):
    """Runs evenly spaced blocks, or with `in_order` the first ones, until the mean has settled.

    It goes on beyond that while it can stay within `steps`, so a small launch is run whole.
    """

    def __init__(
        self,
        host: Host,
        program: Program,
        kernel: Routine,
        grid: Dimensions,
        block: Dimensions,
        steps: float,
        in_order: bool,
    ) -> None:
        super().__init__(host, program, kernel, grid, block)
        self._steps, self._in_order = steps, in_order
        self._ran: set[int] = set()
        self._excess = np.zeros(2)  # of sectors read and written

    @property
    def _scale(self) -> float:
        return prod(self.grid) / len(self._ran)

    def _batches(self) -> Iterator[tuple[int, int]]:
        blocks, self.together = prod(self.grid), 1
        size, work, mean = 1, 0, 0.0
        while len(self._ran) < blocks:
            for place in range(size):
                number = place if self._in_order else (2 * place + 1) * blocks // (2 * size)
                if number not in self._ran:
                    yield number, 1
                    self._ran.add(number)
                    work += self.m.work
            before, mean = mean, work / len(self._ran)
            size = min(size * _GROWTH, blocks)
            if abs(mean - before) <= _SETTLED * mean and mean * size > self._steps:
                break
        for region in self.memory.regions:
            if region.space == "global" and region.record.launch == self.m.launch:
                self._excess += self._excess_in(region)

    def _excess_in(self, region: Region) -> tuple[float, float]:
        """How many sectors the scaled sample has beyond the allocation's own, since blocks share them."""
        table = np.frombuffer(
            ctypes.string_at(region.record.pages.address, WORD * (region.size // PAGE + 1)), np.int64
        )
        pages = table[table != 0].tolist()

        def mask(field: str) -> int:
            offset = WORD * layout(Page)[field].index
            return int.from_bytes(b"".join(ctypes.string_at(page + offset, WORD) for page in pages))

        read, written, whole = mask("read"), mask("written"), -(-region.size // SECTOR)
        scale = self._scale
        readable = max(whole - scale * (written & ~read).bit_count(), read.bit_count())
        return max(scale * read.bit_count() - readable, 0), max(scale * written.bit_count() - whole, 0)

    def _counts(self, lines: counts.Table, kinds: counts.Table, tallies: counts.Table) -> Counts:
        """The sample stands for the inner blocks and the outer ones alike."""
        m, inner = self.m, self.inner_blocks / prod(self.grid)
        distinct = np.array([m.sectors[0], m.sectors[1]]) * self._scale - self._excess
        for index, sectors in enumerate([*distinct, *distinct * inner, 0, 0]):
            m.sectors[index] = round(sectors)
        m.calls = round(m.calls * self._scale)
        whole = (tallies.sum(axis=1) * self._scale).round()
        parts = np.stack([whole - (whole * inner).round(), (whole * inner).round()], axis=1)
        scaled = super()._counts(lines, kinds, parts.astype(np.int64))
        return Estimate(**vars(scaled), share=1 / self._scale)
