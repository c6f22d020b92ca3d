"""One process's use of a machine, whichever library it calls: its memory, its launches and its failure."""

from __future__ import annotations

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, TypeVar

import numpy as np

from ptxlab.arguments import Bytes, Dimensions
from ptxlab.devices import START, Extent, preceding
from ptxlab.errors import CompileError, Error, Fault, RowError, Timeout, Unsupported
from ptxlab.hosting.channel import Host
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.machine import Function, Machine, Module

Result = TypeVar("Result", covariant=True)
Held = TypeVar("Held")

# A copy goes in pieces, so that a large one is never held twice.
_PIECE_BYTES = 16 << 20
_PAGE_BYTES = 1 << 16  # the largest that Linux uses


class Trap(Fault):
    """A kernel ended itself, as `abort` and a failed assertion do."""


# What the program is told of a failure. The first that matches counts.
_CODES = {
    Trap: Code.LAUNCH_FAILED,
    Fault: Code.ILLEGAL_ADDRESS,
    Timeout: Code.LAUNCH_TIMEOUT,
    Unsupported: Code.NOT_SUPPORTED,
    CompileError: Code.INVALID_PTX,
    RowError: Code.UNKNOWN,
}


@dataclass(frozen=True)
class Launched(Generic[Result]):
    """`counts` is what the machine gives for a launch."""

    kernel: str
    grid: Dimensions
    block: Dimensions
    shared: int
    counts: Result


@dataclass
class Log(Generic[Held]):
    """What all the processes of a run have done."""

    launches: list[Launched[Held]] = field(default_factory=list)
    failures: list[RowError] = field(default_factory=list)


class Handles(Generic[Held]):
    """The numbers by which a program knows objects of one kind. None is used twice, even for another kind."""

    _numbers = count(0x10000, 0x10)

    def __init__(self) -> None:
        self._held: dict[int, Held] = {}

    def add(self, held: Held) -> int:
        self._held[number := next(self._numbers)] = held
        return number

    def __getitem__(self, number: int) -> Held:
        if number not in self._held:
            raise Refused(Code.INVALID_HANDLE)
        return self._held[number]

    def remove(self, number: int) -> None:
        self[number]
        del self._held[number]


class Session:
    """All work is done by the time its call returns, which is one of the orders that streams allow.

    Memory that both sides may touch is mirrored: the process has it at the device's address, and it is copied
    in before each launch and out again after.
    """

    def __init__(self, host: Host, machine: Machine[Held], log: Log[Held]) -> None:
        self.host, self.machine, self._log = host, machine, log
        self._extents: list[Extent] = []
        self._allocations: dict[int, Extent] = {}
        self._mirrors: dict[int, Extent] = {}  # by the address of the allocation that holds each
        self._numbers = count(1)
        self._fault = Code.SUCCESS
        self.used_bytes = 0

    def fail(self, error: Error) -> Code:
        """Note a failure of the run, and give the status by which the program hears of it."""
        if not isinstance(error, RowError):
            cause, error = error, RowError(str(error))
            error.__cause__ = cause
        self._log.failures.append(error)
        return next(code for kind, code in _CODES.items() if isinstance(error, kind))

    def wait(self) -> None:
        """After a launch has failed, so does all later work."""
        if self._fault:
            raise Refused(self._fault)

    def allocate(self, size: int, name: str = "") -> int:
        self.wait()
        if not size:
            raise Refused(Code.INVALID_VALUE)
        if self.used_bytes + size > self.machine.memory_bytes:
            raise Refused(Code.OUT_OF_MEMORY)
        name = name or f"allocation {next(self._numbers)}"
        try:
            address = self.machine.device.allocate(size, name)
        except MemoryError:
            raise Refused(Code.OUT_OF_MEMORY) from None
        self._allocations[address] = extent = Extent(name, address, size)
        insort(self._extents, extent, key=START)
        self.used_bytes += size
        return address

    def allocate_mirrored(self, size: int, name: str = "") -> int:
        address = self.allocate(size, name)
        if address % _PAGE_BYTES:  # a mapping starts on a page
            self.free(address)
            address = self.allocate(size + _PAGE_BYTES, name)
        mirror = Extent("", address + -address % _PAGE_BYTES, size)
        if not self.host.map(mirror.start, size):
            self.free(address)
            raise Unsupported(f"the host cannot share memory with the device at {mirror.start:#x}")
        self._mirrors[address] = mirror
        return mirror.start

    def free(self, address: int) -> None:
        address = next((own for own, mirror in self._mirrors.items() if mirror.start == address), address)
        if address not in self._allocations:
            raise Refused(Code.INVALID_VALUE)
        if mirror := self._mirrors.pop(address, None):
            self.host.call("munmap", mirror.start, mirror.size)
        self._extents.remove(extent := self._allocations.pop(address))
        self.used_bytes -= extent.size
        if not self._fault:
            self.machine.device.free(address)

    def free_all(self) -> None:
        for address in list(self._allocations):
            self.free(address)

    def variable(self, module: Module[object], name: str) -> Extent:
        extent = module.variable(name)
        if extent is None:
            raise Refused(Code.NOT_FOUND)
        if self.extent_at(extent.start) is None:
            insort(self._extents, extent, key=START)
        return extent

    def extent_at(self, address: int) -> Extent | None:
        """The allocation or the variable that an address lies in."""
        extent = preceding(self._extents, address)
        return extent if extent and address < extent.start + max(extent.size, 1) else None

    def is_mirrored(self, address: int) -> bool:
        extent = self.extent_at(address)
        return extent is not None and extent.start in self._mirrors

    def copy(self, to: int, source: int, size: int, to_device: bool, from_device: bool) -> None:
        self.wait()
        writes = self._on_device(to, size) if to_device else False
        reads = self._on_device(source, size) if from_device else False
        self._copy(to, source, size, writes, reads)

    def fill(self, address: int, pattern: bytes, repeats: int) -> None:
        self.wait()
        size = len(pattern) * repeats
        on_device = self._on_device(address, size)
        piece = np.frombuffer(pattern * (min(size, _PIECE_BYTES) // len(pattern)), np.uint8)
        for done in range(0, size, _PIECE_BYTES):
            self._write(address + done, piece[: size - done], on_device)

    def launch(
        self,
        function: Function[object],
        grid: Dimensions,
        block: Dimensions,
        shared: int,
        parameters: Sequence[bytes],
    ) -> None:
        """As on a GPU, the program hears of a fault from its next call."""
        self.wait()
        for mirror in self._mirrors.values():
            self._copy(mirror.start, mirror.start, mirror.size, writes=True, reads=False)
        try:
            counts = function.launch(grid, block, shared, parameters)
        except RowError as error:
            self._fault = self.fail(error)
        else:
            self._log.launches.append(Launched(function.name, grid, block, shared, counts))  # type: ignore[arg-type]
            for mirror in self._mirrors.values():
                self._copy(mirror.start, mirror.start, mirror.size, writes=False, reads=True)

    def _on_device(self, address: int, size: int) -> bool:
        """Whether the bytes of a range of device addresses are on the device now, and not in a mirror."""
        extent = self.extent_at(address)
        if size and (extent is None or address + size > extent.start + extent.size):
            raise Refused(Code.INVALID_VALUE)
        return not self.is_mirrored(address)

    def _copy(self, to: int, source: int, size: int, writes: bool, reads: bool) -> None:
        for done in range(0, size, _PIECE_BYTES):
            length = min(size - done, _PIECE_BYTES)
            if reads:
                data = self.machine.device.read(source + done, length)
            else:
                data = np.frombuffer(self.host.read(source + done, length), np.uint8)
            self._write(to + done, data, writes)

    def _write(self, address: int, data: Bytes, on_device: bool) -> None:
        if on_device:
            self.machine.device.write(address, data)
        else:
            self.host.write(address, data.data)
