"""Buffers on the card, each with an untouched copy to restore it from and to compare it with."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ptxlab.arguments import Blob, Launch, buffers_of
from ptxlab.devices import Placement
from ptxlab.errors import Fault
from ptxlab.gpu.device import GUARD_BYTES, GpuDevice, padded
from ptxlab.gpu.driver import call, cu
from ptxlab.gpu.instruments import instruments_of


@dataclass(frozen=True)
class Copy:
    """`size` bytes at `address`, and a second place on the card that keeps what they once were."""

    address: int
    kept: int
    size: int


class Memory:
    """Placements share a buffer where they give it the same name and bytes.

    Where data lie in memory changes a kernel's time, and must not tell variants apart.
    """

    def __init__(self, device: GpuDevice) -> None:
        self._device = device
        self._blobs: dict[int, Blob] = {}  # by address
        self._pristine: dict[int, Copy] = {}

    def place(self, launches: Sequence[Launch]) -> Placement:
        present: dict[Blob, int] = {}
        for blob in buffers_of(launches):
            free = (address for address in self._blobs if address not in present.values())
            if equal := next((address for address in free if _same(blob, self._blobs[address])), None):
                present[blob] = equal
        placement = Placement(self._device, launches, present)
        for blob, address in placement.addresses.items():
            if blob not in present:
                self._blobs[address] = blob
                self._pristine[address] = self.keep(address, padded(blob.data.size))
        return placement

    def keep(self, address: int, size: int) -> Copy:
        """Copy some memory as it is now."""
        copy = Copy(address, self._device.allocate(size), size)
        self._device.copy(copy.kept, address, size)
        return copy

    def pristine(self, placement: Placement, blobs: Iterable[Blob]) -> list[Copy]:
        return [self._pristine[placement.addresses[blob]] for blob in blobs]

    def restore(self, copies: Iterable[Copy]) -> None:
        for copy in copies:
            self._device.copy(copy.address, copy.kept, copy.size)

    def reset(self, placement: Placement) -> None:
        """Make all the buffers, and their guard zones, as they were when they were placed."""
        for copy in self.pristine(placement, placement.addresses):
            self._device.copy(copy.address, copy.kept, copy.size + GUARD_BYTES)

    def changed(self, placement: Placement, launches: Sequence[Launch]) -> list[Blob]:
        """The buffers that the launches wrote to. Raises Fault for a store where none may go."""
        blobs = list(placement.addresses)
        buffers = self.pristine(placement, blobs)
        guards = [Copy(copy.address + copy.size, copy.kept + copy.size, GUARD_BYTES) for copy in buffers]
        written, overrun, kernels = self.differ(buffers), self.differ(guards), kernels_of(launches)
        for blob, inside, beyond in zip(blobs, written, overrun, strict=True):
            if beyond:
                raise Fault(f"{kernels} stores past the end of {blob.name}")
            if inside and blob.read_only:
                raise Fault(f"{kernels} stores to {blob.name}, a copy that all threads share")
        return [blob for blob, inside in zip(blobs, written, strict=True) if inside]

    def differ(self, copies: Sequence[Copy]) -> list[bool]:
        """Whether each has changed since it was kept. Sizes and addresses are in whole chunks."""
        instruments = instruments_of(self._device.context)
        return [instruments.differ(copy.address, copy.kept, copy.size) for copy in copies]

    def uploader(self, placement: Placement, blobs: Sequence[Blob]) -> Callable[[], None]:
        """A function that queues copies of these buffers to the card, from pinned memory."""
        copies = []
        for blob in blobs:
            image = np.ascontiguousarray(placement.image(blob))
            host = call(cu.cuMemHostAlloc, image.size, 0)
            self._device.callback(cu.cuMemFreeHost, host)
            ctypes.memmove(host, image.ctypes.data, image.size)
            copies.append((placement.addresses[blob], host, image.size))

        def upload() -> None:
            for address, host, size in copies:
                call(cu.cuMemcpyHtoDAsync, address, host, size, self._device.context.stream)

        return upload


def kernels_of(launches: Sequence[Launch]) -> str:
    """Their kernels' names, for a message about one of them."""
    return " or ".join(dict.fromkeys(launch.kernel for launch in launches))


def _same(blob: Blob, other: Blob) -> bool:
    alike = blob.name == other.name and not blob.pointers and not other.pointers
    return alike and (blob.data is other.data or np.array_equal(blob.data, other.data))
