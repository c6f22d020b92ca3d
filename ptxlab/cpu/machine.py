"""The engine as Python sees it: its compiled entry points, and what its state means."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ptxlab.cpu.engine import accesses, interpreter
from ptxlab.cpu.engine.code import Region, Space
from ptxlab.cpu.engine.state import Frame, Machine, Strand, Warp
from ptxlab.cpu.memory import Memory
from ptxlab.cpu.native.loading import Library

Entry = Callable[[int], int]


@dataclass(frozen=True)
class Engine:
    library: Library  # the code lasts as long as this does
    begin_batch: Entry
    resume: Entry
    end_launch: Entry
    find_region: Entry


@cache
def engine() -> Engine:
    entries = (interpreter.begin_batch, interpreter.resume, interpreter.end_launch, accesses.find_region)
    library = Library(entries, [Path(interpreter.__file__).parent])
    return Engine(library, *map(library.function, entries))


@dataclass(frozen=True)
class Found:
    """A region as one thread sees it."""

    name: str
    start: int
    size: int
    space: str
    read_only: str
    is_parameter: bool
    data: int

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(self.data + address - self.start, size)


def nearest(m: Machine, memory: Memory, address: int, lane: int = 0) -> Found | None:
    """The last region to start at or before a generic address, for a lane of the current frame."""
    m.value = address
    if not (region := Region(engine().find_region(m.address))):
        return None
    space = Space(region.space)
    data = region.data + region.stride * (lane if space is Space.LOCAL else m.warp.block.index)
    name, read_only = memory.text(region.name) or "an alloca", memory.text(region.read_only)
    return Found(
        name, region.start, region.size, space.name.lower(), read_only, bool(region.is_parameter), data
    )


def warps(m: Machine) -> Iterator[Warp]:
    first = m.blocks.warps
    return (first.after(index) for index in range(m.batch_warps))


def strands(strand: Strand) -> Iterator[Strand]:
    while strand:
        yield strand
        strand = strand.next


def frames(frame: Frame) -> Iterator[Frame]:
    """A frame and its callers."""
    while frame:
        yield frame
        frame = frame.caller
