"""From a kernel's machine code and the executor's counts of its launches to the work that a card must do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, repeat
from math import prod
from typing import NamedTuple

import numpy as np

from ptxlab.cpu import Counts, Profile
from ptxlab.hosting.cards import WARP, card_for
from ptxlab.model import demands, machine, weights
from ptxlab.model.demands import Accesses, Demand, Issued
from ptxlab.model.weights import Ran
from ptxlab.statistics import Floats
from ptxlab.toolchains.sass.sections import Section


@dataclass(frozen=True)
class Code:
    """A kernel's sections for `arch`, and what it takes of a multiprocessor."""

    kernel: str
    sections: Sequence[Section]
    registers: int
    shared_bytes: int
    stack_bytes: int
    arch: str

    @cached_property
    def functions(self) -> list[machine.Function]:
        return machine.functions(self.kernel, self.sections)


class Launched(NamedTuple):
    """A launch on the CPU. `threads` is what its case asked for, before that was rounded up to blocks."""

    profile: Profile
    threads: tuple[int, ...] = ()

    @classmethod
    def each(cls, launches: Sequence[Counts], threads: Sequence[tuple[int, ...]]) -> list[Launched]:
        """From what single launches counted. A program's have no `threads`."""
        pairs = zip(launches, chain(threads, repeat(())), strict=False)
        return [cls(counts.profile, asked) for counts, asked in pairs if counts.profile]


class Shape(NamedTuple):
    """Some `launches` alike, at the size that is predicted. A multiprocessor holds `resident` blocks."""

    launches: int
    blocks: float
    warps: int
    resident: int
    stack_bytes: int


@dataclass(frozen=True)
class Work:
    """`demands` is for one block. It has a row for each of some PTX `lines`, and a column for each Demand."""

    kernel: str
    shape: Shape
    lines: tuple[int, ...]
    demands: Floats


def works(code: Mapping[str, Code], launches: Iterable[Launched], growth: float = 1) -> list[Work]:
    """The work of some launches, were each to have `growth` times as many threads that do the same.

    Launches of one kernel whose grids are within a factor of two are taken together, as their mean.
    """
    alike: defaultdict[object, list[Launched]] = defaultdict(list)
    for launch in launches:
        profile = launch.profile
        alike[profile.kernel, profile.block, profile.shared, prod(profile.grid).bit_length()].append(launch)
    return [_work(code[group[0].profile.kernel], group, growth) for group in alike.values()]


def issued(code: Code, profiles: Sequence[Profile]) -> list[Issued]:
    """Each instruction of a kernel and its callees, with how often the warps of a mean block issue it.

    The instructions of a routine that ptxas added get the line that calls it most.
    """
    return _issued(code, _mean_block(profiles), prod(profiles[0].block))


def _issued(code: Code, lines: Mapping[int, Accesses], threads: int) -> list[Issued]:
    ran = {number: Ran(line.threads, line.issues) for number, line in lines.items()}
    counts = weights.issued(code.functions, ran, Ran(threads, -(-threads // WARP)))
    every = [
        [
            Issued(i, times)
            for block, times in zip(function.blocks, own, strict=True)
            for i in function.instructions(block)
        ]
        for function, own in zip(code.functions, counts, strict=True)
    ]
    for function, own in zip(code.functions, every, strict=True):
        if function.is_own_routine:
            calls = ((times, i.line) for other in every for i, times in other if i.callee == function.name)
            _, line = max(calls, default=(0, 0))
            own[:] = [Issued(replace(instruction, line=line), times) for instruction, times in own]
    return [each for own in every for each in own]


def _mean_block(profiles: Sequence[Profile]) -> dict[int, Accesses]:
    """The counts of each line, from the blocks that the edge of a small case does not cut short."""
    tables = (np.asarray(profile.lines(inner=True)) for profile in profiles)
    counted = [table[table["threads"] > 0] for table in tables]
    numbers, places = np.unique(np.concatenate([own["line"] for own in counted]), return_inverse=True)
    sums, start = np.zeros((len(numbers), len(Accesses._fields))), 0
    for own, profile in zip(counted, profiles, strict=True):
        values = np.array(own[list(Accesses._fields)].tolist(), float).reshape(len(own), -1)
        # Of several instructions on one line, the busiest stands for the line.
        most = np.zeros_like(sums)
        np.maximum.at(most, places[start : start + len(own)], values)
        sums, start = sums + most / profile.inner_blocks, start + len(own)
    return dict(zip(numbers.tolist(), map(Accesses._make, (sums / len(profiles)).tolist()), strict=True))


def _work(code: Code, launches: Sequence[Launched], growth: float) -> Work:
    profiles = [launch.profile for launch in launches]
    first, fill = profiles[0], _fill(launches[0])
    threads, lines = prod(first.block), _mean_block(profiles)
    warps = -(-threads // WARP)
    found = demands.by_line([each for each in _issued(code, lines, threads) if each.times], lines, fill)
    matrix = np.array(list(found.values()))

    def spread(demand: Demand, like: Demand, sectors: Iterable[float]) -> None:
        if total := matrix[:, like].sum():
            mean = np.mean([own / p.inner_blocks for own, p in zip(sectors, profiles, strict=True)])
            matrix[:, demand] += matrix[:, like] * (mean / fill / total)

    # A sector that another block touches too comes from DRAM for one of the two.
    footprints = [profile.footprint for profile in profiles]
    spread(Demand.FETCHED, Demand.GLOBAL_LOADED, (own.read for own in footprints))
    spread(Demand.STREAMED, Demand.GLOBAL_LOADED, (own.read - own.read_shared / 2 for own in footprints))
    spread(
        Demand.STREAMED, Demand.GLOBAL_STORED, (own.written - own.written_shared / 2 for own in footprints)
    )
    totals = matrix.sum(axis=0)
    if totals[Demand.LOAD_WAITS]:
        # Each warp misses at least once, and after that as often as its sectors are new to the block.
        new = totals[Demand.FETCHED] / max(totals[Demand.GLOBAL_LOADED], 1)
        missing = min(1, max(new, warps / totals[Demand.LOAD_WAITS]))
        matrix[:, Demand.MISSES] = matrix[:, Demand.LOAD_WAITS] * missing

    resident = card_for(code.arch).resident_blocks(code.registers, threads, code.shared_bytes + first.shared)
    wanted = np.mean(
        [prod(own.threads) / threads if own.threads else prod(own.profile.grid) for own in launches]
    )
    shape = Shape(len(launches), max(float(wanted) * growth, 1), warps, max(resident, 1), code.stack_bytes)
    return Work(code.kernel, shape, tuple(found), matrix)


def _fill(launch: Launched) -> float:
    """The share of a warp's lanes that have work, where a case is narrower than one block."""
    if not launch.threads or launch.profile.grid[0] > 1:
        return 1
    width, block = launch.threads[0], launch.profile.block[0]
    return width / min(block, -(-width // WARP) * WARP)
