"""What the executor counts. docs/cpu.md defines each figure."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, fields
from enum import IntEnum
from functools import lru_cache
from operator import add

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Dimensions
from ptxlab.cpu.engine.code import Tally
from ptxlab.cpu.engine.state import MOST_HAZARDS, SECTOR
from ptxlab.cpu.hazards import Hazard
from ptxlab.cpu.native.records import layout
from ptxlab.figures import Counters, Executed
from ptxlab.ptx import Instruction

Table = NDArray[np.int64]

TALLIED = tuple(layout(Tally))
_FIELDS = ("line", *TALLIED)
_LINE = np.dtype([(name, np.int64) for name in _FIELDS])


COLUMNS = tuple(field.name for field in fields(Executed))


class Kind(IntEnum):
    """What the totals must know of an instruction."""

    OTHER = 0
    LOAD = 1
    STORE = 2
    ATOMIC = 3
    BARRIER = 4

    @classmethod
    def of(cls, instruction: Instruction) -> Kind:
        return _KINDS.get(instruction.opcode, cls.OTHER) if "warp" not in instruction.modifiers else cls.OTHER


_KINDS = {
    **{"ld": Kind.LOAD, "ldu": Kind.LOAD, "st": Kind.STORE, "atom": Kind.ATOMIC, "red": Kind.ATOMIC},
    **{"bar": Kind.BARRIER, "barrier": Kind.BARRIER},
}


@dataclass(frozen=True)
class Footprint:
    """The sectors of global memory that the inner blocks touch, and those that another block does too."""

    read: int
    written: int
    read_shared: int
    written_shared: int


@dataclass(frozen=True)
class Profile:
    """One launch by instruction. An inner block is not the last along any axis that has several."""

    kernel: str
    grid: Dimensions
    block: Dimensions
    shared: int
    inner_blocks: int
    footprint: Footprint
    packed: bytes = field(repr=False)

    def lines(self, inner: bool = False) -> np.recarray:
        """A record for each instruction that the launch reached: its `line` and the fields of a Tally."""
        places, values = np.frombuffer(zlib.decompress(self.packed), np.int64).reshape(2, -1)
        places, width = places.cumsum(), 2 * len(_FIELDS)
        table = np.zeros((places[-1] // width + 1 if places.size else 0, 2, len(_FIELDS)), np.int64)
        table.reshape(-1)[places] = values
        return table[:, int(inner)].copy().view(_LINE)[:, 0].view(np.recarray)


@lru_cache(maxsize=32)
def _compressed(content: bytes) -> bytes:
    """Launches that did the same share one object, in memory and in a pickle."""
    return zlib.compress(content, 1)


def packed(lines: Table, tallies: Table) -> bytes:
    """For a Profile, from the tallies by instruction, outer or inner blocks, and field. Most are zero."""
    table = np.empty((len(lines), 2, len(_FIELDS)), np.int64)
    table[:, :, 0], table[:, 0, 1:], table[:, 1, 1:] = lines[:, None], tallies.sum(axis=1), tallies[:, 1]
    places = np.flatnonzero(table)
    return _compressed(np.diff(places, prepend=0).tobytes() + table.reshape(-1)[places].tobytes())


@dataclass(frozen=True)
class Counts:
    """Totals over all the threads of one launch, or of several. Only a single launch has a `profile`."""

    threads: int = 0
    instructions: int = 0
    global_bytes: int = 0
    shared_bytes: int = 0
    local_bytes: int = 0
    param_bytes: int = 0
    const_bytes: int = 0
    calls: int = 0
    counters: Counters = field(default=Counters())
    hazards: tuple[Hazard, ...] = ()
    profile: Profile | None = None

    def _totals(self) -> list[int]:
        return [getattr(self, column.removeprefix("dyn_")) for column in COLUMNS]

    def __add__(self, other: Counts) -> Counts:
        causes = {hazard.cause for hazard in self.hazards}
        hazards = (*self.hazards, *(hazard for hazard in other.hazards if hazard.cause not in causes))
        totals = map(add, self._totals(), other._totals())
        return Counts(
            self.threads + other.threads,
            **{column.removeprefix("dyn_"): total for column, total in zip(COLUMNS, totals, strict=True)},
            counters=self.counters + other.counters,
            hazards=hazards[:MOST_HAZARDS],
        )

    def per_thread(self) -> Executed:
        return Executed(*(total / max(self.threads, 1) for total in self._totals()))


def totals(
    kinds: Table, tallies: Table, sectors_read: int, sectors_written: int
) -> tuple[Counters, dict[str, int]]:
    """A launch's counters, and the sum of each field of its tallies."""
    by_kind = (kinds == np.arange(len(Kind))[:, None]) @ tallies.sum(axis=1)
    _, load, store, atomic, barrier = (dict(zip(TALLIED, row, strict=True)) for row in by_kind.tolist())
    all = dict(zip(TALLIED, by_kind.sum(axis=0).tolist(), strict=True))
    atomic_requests = atomic["global_requests"] + atomic["shared_requests"]
    counters = Counters(
        inst_executed=all["issues"],
        thread_inst_executed=all["threads"],
        divergent_branches=all["divergent_branches"],
        **{
            f"{space}_{verb}_{unit}": tally[f"{space}_{unit}"]
            for space in ("global", "local")
            for verb, tally in (("load", load), ("store", store))
            for unit in ("requests", "sectors")
        },
        **{name: all[name] for name in ("shared_requests", "shared_wavefronts", "shared_bank_conflicts")},
        const_requests=all["const_requests"],
        const_replays=all["const_addresses"] - all["const_requests"],
        atomic_requests=atomic_requests,
        atomic_replays=atomic["atomic_depth"] - atomic_requests,
        barriers=barrier["issues"],
        unique_bytes_read=SECTOR * sectors_read,
        unique_bytes_written=SECTOR * sectors_written,
    )
    return counters, all
