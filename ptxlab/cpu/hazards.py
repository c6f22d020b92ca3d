"""Places in the PTX, the hazards between them, and the errors that stop a launch at one."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from pathlib import PurePath

from ptxlab.errors import Fault, RowError, Timeout, Unsupported

Index = tuple[int, ...]


@dataclass(frozen=True)
class Site:
    """An instruction. The source's file and line come from `.loc`, where the PTX has it."""

    line: int
    instruction: str
    function: str
    file: str | None = None
    source_line: int | None = None

    def __str__(self) -> str:
        if not self.instruction:
            return self.function
        source = f" ({PurePath(self.file or 'source').name}:{self.source_line})" if self.source_line else ""
        return f"PTX line {self.line}, `{self.instruction}`{source}"


@dataclass(frozen=True)
class Access:
    verb: str  # load, store, update, barrier, or the call that leads to a barrier
    thread: Index
    block: Index
    site: Site

    def __str__(self) -> str:
        return f"the {self.verb} by thread {self.thread} of block {self.block} at {self.site}"


class HazardKind(StrEnum):
    """The first two are faults."""

    SHARED_RACE = "shared-race"
    SPLIT_BARRIER = "split-barrier"
    GLOBAL_RACE = "global-race"
    WARP_RACE = "warp-race"
    STALE_LOAD = "stale-load"
    UNSET_SHARED = "unset-shared"


_SENTENCES = {
    HazardKind.SHARED_RACE: "a race in shared memory on {place}: nothing orders {0} and {1}",
    HazardKind.SPLIT_BARRIER: "lanes of one warp wait at different aligned barriers: {0} and {1}",
    HazardKind.GLOBAL_RACE: "a race in global memory on {place}: nothing orders {0} and {1}",
    HazardKind.WARP_RACE: "a race within a warp on {place}: nothing orders {0} and {1}",
    HazardKind.STALE_LOAD: "a non-coherent load of {place}, which the kernel writes: {0} and {1}",
    HazardKind.UNSET_SHARED: "a read of shared memory that nothing has written, on {place}: {0}",
}


@dataclass(frozen=True)
class Hazard:
    """`offset` is a byte of the buffer or variable called `memory`. The earlier access comes first."""

    kind: HazardKind
    memory: str
    offset: int
    accesses: tuple[Access, ...]

    def __str__(self) -> str:
        return _SENTENCES[self.kind].format(*self.accesses, place=f"byte {self.offset} of {self.memory}")

    @property
    def cause(self) -> tuple[HazardKind, frozenset[Site]]:
        """What hazards have in common that are one mistake in the code."""
        return self.kind, frozenset(access.site for access in self.accesses)


class Stopped(RowError):
    """A launch has ended at `site`. `calls` are the functions from the kernel inwards."""

    site: Site
    calls: tuple[str, ...]
    reason: str

    @property
    def line(self) -> int:
        return self.site.line


class Faulted(Fault, Stopped):
    pass


class HazardFault(Faulted):
    hazard: Hazard


class TimedOut(Timeout, Stopped):
    pass


class Refused(Unsupported, Stopped):
    pass
