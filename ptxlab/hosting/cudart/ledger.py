"""A program's allocations and variables, and a record of what its kernels leave in them."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Bytes
from ptxlab.devices import START, Extent, preceding
from ptxlab.errors import Fault
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.cudart.trace import Seen, Trace, Use
from ptxlab.hosting.session import Session
from ptxlab.ptx.types import POINTER_BYTES, aligned
from ptxlab.signature import CType

# A copy is recorded whole if it takes at most a quarter of what is left of this, and else in samples.
_BUDGET_BYTES, _LEAST_BYTES, _SAMPLES = 128 << 20, 4 << 10, 64
# The last contents of an allocation matter most, so they have an allowance of their own.
_LAST_BYTES = 32 << 20
# A stencil strays by a row or a plane. The filling is a NaN in every float, so that its use shows.
_LEAST_MARGIN, _MOST_MARGIN, _MARGIN_FILLING = 4 << 10, 4 << 20, 0xFF


class Kind(IntEnum):
    """cudaMemoryType."""

    PINNED = 1
    DEVICE = 2
    MANAGED = 3


@dataclass(eq=False)
class Block(Extent):
    """`given` is what the host last put there. `seen_after` counts the launches before its last record."""

    number: int
    kind: Kind
    margin: int
    given: Bytes
    seen_after: int
    is_variable: bool = False
    uses: dict[tuple[CType, int], Use] = field(default_factory=dict)


class Ledger:
    """New memory holds zeros, so that it is the same on every run and every machine."""

    def __init__(self, session: Session, trace: Trace, margins: bool) -> None:
        self._session, self._trace, self._margins = session, trace, margins
        self._blocks: list[Block] = []
        self._numbers, self._allocations, self._copies = count(1), count(1), count(1)
        self._budget = _BUDGET_BYTES
        self._launches = self._settled_after = 0

    @property
    def used_bytes(self) -> int:
        return sum(block.size for block in self._blocks if block.kind is not Kind.PINNED)

    def allocate(self, size: int, kind: Kind, variable: str = "") -> Block:
        """`variable` is the name of one that the device code lacks."""
        name, margin = variable or f"allocation {next(self._allocations)}", 0
        if kind is Kind.DEVICE:
            if self._margins:
                margin = aligned(min(size, _MOST_MARGIN), _LEAST_MARGIN)
            start = self._session.allocate(size + 2 * margin, name) + margin
            self._session.fill(start - margin, bytes([_MARGIN_FILLING]), margin)
            self._session.fill(start, b"\0", size)
            self._session.fill(start + size, bytes([_MARGIN_FILLING]), margin)
        else:
            start = self._session.allocate_mirrored(size, name)
        number, zeros = next(self._numbers), np.zeros(size, np.uint8)
        block = Block(name, start, size, number, kind, margin, zeros, self._launches, bool(variable))
        insort(self._blocks, block, key=START)
        return block

    def adopt(self, name: str, start: int, first_value: Bytes) -> Block:
        """Take on a variable of the device code."""
        number, given = next(self._numbers), first_value.copy()
        block = Block(name, start, given.size, number, Kind.DEVICE, 0, given, 0, is_variable=True)
        insort(self._blocks, block, key=START)
        return block

    def free(self, block: Block) -> None:
        self._record_last(block)
        self._blocks.remove(block)
        if not block.is_variable:
            self._session.free(block.start - block.margin)

    def free_all(self) -> None:
        for block in self._in_order():
            self.free(block)

    def at(self, address: int, size: int = 0) -> Block | None:
        """The block that an address lies in. A range that starts there and ends beyond it is refused."""
        block = preceding(self._blocks, address)
        if block is None or address >= block.start + block.size:
            return None
        if address + size > block.start + block.size:
            raise Refused(Code.INVALID_VALUE)
        return block

    def note_use(self, name: str, element: CType, address: int) -> None:
        if element.size and (block := self.at(address)):
            offset = (address - block.start) % element.size
            block.uses.setdefault((element, offset), Use(name, element, offset))

    def note_written(self, block: Block, address: int, size: int) -> None:
        """The host has written these bytes."""
        block.given[address - block.start :][:size] = self._read(block, address, size)

    def note_moved(self, block: Block, address: int, origin: Block, source: int, size: int) -> None:
        """These bytes came from elsewhere on the device, and are as much a kernel's work as before."""
        block.given[address - block.start :][:size] = origin.given[source - origin.start :][:size]
        block.seen_after = -1
        if not block.uses and (address - block.start) == (source - origin.start):
            block.uses = dict(origin.uses)

    def note_copied(self, block: Block, address: int, size: int) -> None:
        """The host has read these bytes."""
        self._record(f"copy {next(self._copies)} from the device", block, address - block.start, size)

    def before_launch(self) -> None:
        """The host writes managed and pinned memory with no call."""
        if self._launches == self._settled_after:
            for block in self._mirrored():
                self.note_written(block, block.start, block.size)

    def after_launch(self, kernel: str) -> None:
        self._launches += 1
        for block in (block for block in self._blocks if block.margin):
            for side, start in (("before", block.start - block.margin), ("beyond", block.start + block.size)):
                if (self._read(block, start, block.margin) != _MARGIN_FILLING).any():
                    raise Fault(f"in kernel {kernel}: a store {side} {block.name} is out of bounds")

    def settle(self) -> None:
        """The host has waited for the device, and may now read managed and pinned memory with no call."""
        if self._launches != self._settled_after:
            self._settled_after = self._launches
            for block in self._mirrored():
                self._record(f"{block.name} after launch {self._launches}", block, 0, block.size)

    def finish(self) -> None:
        for block in self._in_order():
            self._record_last(block)

    def _in_order(self) -> list[Block]:
        return sorted(self._blocks, key=lambda block: block.number)

    def _mirrored(self) -> list[Block]:
        return [block for block in self._in_order() if block.kind is not Kind.DEVICE]

    def _record_last(self, block: Block) -> None:
        """What no copy has fetched counts too, since some programs only print their times."""
        self.settle()
        if block.kind is Kind.DEVICE and block.seen_after != self._launches:
            self._record(f"what is left in {block.name}", block, 0, block.size, is_last=True)

    def _record(self, occasion: str, block: Block, offset: int, size: int, is_last: bool = False) -> None:
        allowed = max(self._budget // 4, _LEAST_BYTES)
        if is_last:  # a program may free thousands of allocations
            allowed = max(allowed, _LAST_BYTES if self._budget > -_BUDGET_BYTES else 0)
        if is_last or block.size == size <= allowed:
            block.seen_after = self._launches
        for start, length in _samples(offset, size, allowed):
            data = self._read(block, block.start + start, length)
            changed = np.packbits(data != block.given[start : start + length])
            pointers, uses = self._pointers(data[-start % POINTER_BYTES :]), tuple(block.uses.values())
            self._trace.seen.append(Seen(occasion, block.name, start, data, changed, pointers, uses, is_last))
            self._budget -= length

    def _read(self, block: Block, address: int, size: int) -> Bytes:
        if block.kind is Kind.DEVICE:
            return self._session.machine.device.read(address, size)
        return np.frombuffer(self._session.host.read(address, size), np.uint8)

    def _pointers(self, data: Bytes) -> NDArray[np.int64]:
        """Addresses differ from one row's run to another's, but the places that they stand for do not."""
        words = data[: data.size // POINTER_BYTES * POINTER_BYTES].view(np.int64)
        first, last = self._blocks[0], self._blocks[-1]
        (near,) = np.nonzero((words >= first.start) & (words <= last.start + last.size))
        if not near.size:
            return np.zeros((0, 3), np.int64)
        starts, sizes, numbers = np.array([(b.start, b.size, b.number) for b in self._blocks], np.int64).T
        blocks = np.searchsorted(starts, words[near], side="right") - 1
        offsets = words[near] - starts[blocks]
        return np.column_stack([near, numbers[blocks], offsets])[offsets <= sizes[blocks]]


def _samples(offset: int, size: int, allowed: int) -> Iterator[tuple[int, int]]:
    """The start and length of each part to record: all, or evenly spread runs with the first and the last."""
    if size <= allowed:
        yield offset, size
        return
    runs = min(_SAMPLES, max(2, allowed // _LEAST_BYTES))
    length = allowed // runs // 64 * 64
    for run in range(runs - 1):
        yield offset + (size - length) * run // (runs - 1) // 64 * 64, length
    start = (size - length) // 64 * 64
    yield offset + start, size - start
