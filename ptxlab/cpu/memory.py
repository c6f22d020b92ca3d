"""The address space: which object an address means, and where its bytes are.

Every buffer and variable is a region with unmapped addresses around it, so that an overrun cannot land in
a neighbour. Each state space has its own window of generic addresses, and `cvta` only adds or subtracts
the window. An address in the wrong space therefore leads nowhere, and faults when it is used.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from dataclasses import dataclass

import numpy as np

from ptxlab.cpu.semantics.forms import UNSIGNED, Array
from ptxlab.devices import START, Extent
from ptxlab.ptx.isa import WIDEST_ACCESS
from ptxlab.ptx.types import aligned

# Every byte of a register or of memory that nothing has written. As a float of any width it is a NaN, as
# an integer it is far from what a forgotten zero would give, and as an address it leads nowhere.
POISON = 0xFF

WINDOWS = {"generic": 0, "global": 0, "shared": 1 << 40, "local": 2 << 40, "const": 3 << 40, "param": 4 << 40}
CODE_WINDOW = 5 << 40
# Where each space's own addresses start. They differ, and all but global ones fit in 32 bits.
ORIGINS = {"shared": 1 << 24, "param": 1 << 28, "const": 1 << 29, "local": 1 << 30, "global": 1 << 44}
GAP = 1 << 16
GLOBAL_GAP = 1 << 36  # no 32-bit index reaches the next buffer


class Violation(Exception):
    """Something illegal, by the thread in this slot of the batch. The scheduler adds the line."""

    def __init__(self, reason: str, slot: int) -> None:
        super().__init__(reason, slot)
        self.reason, self.slot = reason, int(slot)


class Storage:
    """Bytes that start poisoned, in one row, or in one for each block or thread.

    A byte's index here and its address agree modulo the widest access, so either shows a misalignment.
    """

    __slots__ = ("rows", "width", "words")

    def __init__(self, rows: int, width: int) -> None:
        self._hold(np.full((rows, aligned(max(width, 1), WIDEST_ACCESS)), POISON, np.uint8))

    def _hold(self, rows: Array) -> None:
        self.rows, self.width = rows, rows.shape[1]
        self.words = {size: rows.reshape(-1).view(dtype) for size, dtype in UNSIGNED.items()}

    def reserve(self, width: int) -> None:
        if width > self.width:
            grown = np.empty((len(self.rows), aligned(max(width, 2 * self.width), WIDEST_ACCESS)), np.uint8)
            grown[:, : self.width], grown[:, self.width :] = self.rows, POISON
            self._hold(grown)


@dataclass(slots=True, eq=False)
class Region(Extent):
    """One buffer or variable. `start` is a generic address.

    Shared and local ones lie at `offset` in the batch's storage; the others have their own. In a function's
    frame, `start` and `offset` count from the frame's.
    """

    space: str
    offset: int = 0
    storage: Storage | None = None
    read_only: str = ""  # what it is, if a store to it is a fault
    is_parameter: bool = False  # of a device function, which both .param and .local may address

    def address(self, generic: bool) -> int:
        """Its generic address, or that in its own state space."""
        return self.start if generic else self.start - WINDOWS[self.space]

    @property
    def data(self) -> Array:
        """The bytes of a region that has its own storage."""
        assert self.storage
        return self.storage.rows[0, self.offset : self.offset + self.size]


class Addresses:
    """Hands out addresses with gaps between them. None comes twice, so a use after `free` always faults."""

    def __init__(self) -> None:
        self._next = dict(ORIGINS)

    def reserve(self, space: str, size: int, alignment: int = 1) -> int:
        gap = GLOBAL_GAP if space == "global" else max(GAP, alignment)
        start = aligned(self._next[space], gap)
        self._next[space] = start + size + gap
        return WINDOWS[space] + start


class Memory:
    """A device's regions, in order. Parameters and shared variables are among them only during a launch."""

    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.heap: dict[int, Region] = {}  # what kernels have from malloc, by address
        self.heap_bytes = 0
        self._addresses = Addresses()

    def allocate(self, name: str, space: str, size: int, alignment: int = 1) -> Region:
        """A new region of global or constant memory."""
        start = self._addresses.reserve(space, size, alignment)
        self.map(region := Region(name, start, size, space, 0, Storage(1, size)))
        return region

    def map(self, region: Region) -> None:
        insort(self.regions, region, key=START)

    def unmap(self, region: Region) -> None:
        del self.regions[self.regions.index(region, bisect_left(self.regions, region.start, key=START))]
