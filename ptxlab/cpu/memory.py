"""The address space: which object an address means, and where its bytes are.

Every buffer and variable is a region with unmapped addresses around it, so that an overrun cannot land in
a neighbour. Each state space has its own window of generic addresses, and `cvta` only adds or subtracts
the window. An address in the wrong space therefore leads nowhere, and faults when it is used.
"""

from __future__ import annotations

import mmap
from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ptxlab.cpu.engine import code
from ptxlab.cpu.engine.code import GAP, LOCAL_ORIGIN, POISON, WINDOW, Space
from ptxlab.cpu.semantics.forms import Array
from ptxlab.devices import START, Extent
from ptxlab.ptx.isa import WIDEST_ACCESS
from ptxlab.ptx.types import aligned

SPACES = {space.name.lower(): space for space in Space}
WINDOWS = {name: 0 if space is Space.GENERIC else space * WINDOW for name, space in SPACES.items()}
CODE_WINDOW = 5 * WINDOW
# Where each space's own addresses start. They differ, and all but global ones fit in 32 bits.
ORIGINS = {"shared": 1 << 24, "param": 1 << 28, "const": 1 << 29, "local": LOCAL_ORIGIN, "global": 1 << 44}
_WIDEST_GAP = 1 << 36  # no 32-bit index reaches the next buffer
_TIER = 1 << 43
# Anything larger starts as zeros, which cost nothing until they are touched.
LARGEST_POISONED = 16 << 20
# The size of the driver's heap, unless a program asks for another.
HEAP_BYTES = 8 << 20
# For a dynamic schedule, clang's OpenMP runtime has every thread test this variable while the first sets it.
_RACY_IN_RUNTIME = "_ZL9ThreadDST"


class Violation(Exception):
    """Something illegal, by this lane of the running warp. Whoever catches it adds the line."""

    def __init__(self, reason: str, lane: int) -> None:
        super().__init__(reason, lane)
        self.reason, self.lane = reason, lane


@dataclass(slots=True, eq=False)
class Region(Extent):
    """One buffer or variable. `start` is a generic address.

    In a function's frame, `start` and `offset` count from the frame's. Any other region has `storage` from
    when it is first mapped, and a shared one has a copy there for each block of a batch.
    """

    space: str
    offset: int = 0
    read_only: str = ""  # what it is, if a store to it is a fault
    is_parameter: bool = False  # of a device function, which both .param and .local may address
    storage: Array = field(init=False)
    record: code.Region = field(init=False)

    def address(self, generic: bool) -> int:
        """Its generic address, or that in its own state space."""
        return self.start if generic else self.start - WINDOWS[self.space]

    @property
    def data(self) -> Array:
        return self.storage[: self.size]


def gap_at(address: int) -> int:
    """The unmapped addresses between the regions near a generic one.

    Managed memory is mapped in the host at its device address, which must therefore stay below 2**46. So the
    gaps of global memory shrink sixteenfold with each tier of addresses, and there is room for 70 million.
    """
    if address < ORIGINS["global"] - _WIDEST_GAP:
        return GAP
    return max(_WIDEST_GAP >> 4 * (max(address - ORIGINS["global"], 0) // _TIER), GAP)


class Addresses:
    """Hands out addresses with gaps between them. None comes twice, so a use after `free` always faults."""

    def __init__(self) -> None:
        self._next = dict(ORIGINS)

    def reserve(self, space: str, size: int, alignment: int = 1) -> int:
        gap = max(gap_at(self._next[space]), alignment)
        start = aligned(self._next[space], gap)
        self._next[space] = start + size + gap
        return WINDOWS[space] + start

    def has_passed(self, address: int) -> bool:
        """Whether an address lies among the global ones that have been handed out."""
        return ORIGINS["global"] <= address < self._next["global"]


def _storage(size: int, zeroed: bool) -> Array:
    if size <= LARGEST_POISONED:
        return np.full(size, 0 if zeroed else POISON, np.uint8)
    # NumPy would ask for huge pages, and GCC's stacks, touched once in 128 KB, would all become real.
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)


class Memory:
    """A device's regions, in order. Parameters and shared variables are among them only during a launch."""

    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.table = array("q")  # the addresses of their records, for the engine
        self.heap: dict[int, Region] = {}  # what kernels have from malloc, by address
        self.heap_bytes, self.heap_limit = 0, HEAP_BYTES
        self.addresses = Addresses()
        self._texts = {"": 0}

    def allocate(
        self, name: str, space: str, size: int, alignment: int = 1, read_only: str = "", zeroed: bool = False
    ) -> Region:
        """A new region of global or constant memory."""
        start = self.addresses.reserve(space, size, alignment)
        self.map(region := Region(name, start, size, space, read_only=read_only), zeroed=zeroed)
        return region

    def describe(self, region: Region, data: int = 0, stride: int = 0) -> code.Region:
        """Give a region its record."""
        name, read_only = (
            self._texts.setdefault(t, len(self._texts)) for t in (region.name, region.read_only)
        )
        region.record = code.Region.new(
            start=region.start,
            size=region.size,
            space=SPACES[region.space],
            name=name,
            read_only=read_only,
            is_parameter=region.is_parameter,
            is_excused=_RACY_IN_RUNTIME in region.name,
            data=data,
            stride=stride,
            offset=region.offset,
        )
        return region.record

    def text(self, number: int) -> str:
        return next(islice(self._texts, number, None))

    def map(self, region: Region, copies: int = 1, zeroed: bool = False) -> None:
        """Give a region new storage, padded to whole words of any width, and make it addressable."""
        stride = aligned(max(region.size, 1), WIDEST_ACCESS)
        region.storage = _storage(stride * copies, zeroed)
        region.storage[region.size : stride] = POISON
        record = self.describe(region, region.storage.ctypes.data, stride if region.space == "shared" else 0)
        index = bisect_right(self.regions, region.start, key=START)
        self.regions.insert(index, region)
        self.table.insert(index, record.address)

    def unmap(self, region: Region) -> None:
        index = self.regions.index(region, bisect_left(self.regions, region.start, key=START))
        del self.regions[index], self.table[index]
