"""A launch's buffers on the card, each with an untouched copy to restore it from and to compare it with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob, Launch
from ptxlab.errors import Fault
from ptxlab.gpu.device import Device, Kernel
from ptxlab.gpu.driver import call, cu
from ptxlab.gpu.instruments import CHUNK

Bytes = NDArray[np.uint8]

# The GPU faults only on pages that are not mapped, so a store just past a buffer would land in its neighbour.
# This covers a whole surplus block of 1,024 threads that store 16 bytes each.
_GUARD_BYTES = 1 << 14
_GUARD_FILL = 0xA5


@dataclass(frozen=True, eq=False)
class Buffer:
    """`size` is that of the data, rounded up to whole chunks. A guard zone follows it at both addresses."""

    address: int
    pristine: int
    size: int


class Memory:
    """Allocations that live until `owner` closes.

    Launches share a buffer where they give it the same name and bytes: where data lie in memory changes a
    kernel's time, and must not tell variants apart.
    """

    def __init__(self, device: Device, owner: ExitStack) -> None:
        self._device, self._owner = device, owner
        self._plain: list[tuple[Blob, Buffer]] = []
        self._flags = (0, 0)

    def _allocate(self, size: int) -> int:
        address = call(cu.cuMemAlloc, size)
        self._owner.callback(cu.cuMemFree, address)
        return int(address)

    def place(self, launch: Launch) -> Placed:
        buffers: dict[Blob, Buffer] = {}
        fresh = []
        for blob in launch.buffers():
            taken = buffers.values()
            equal = (held for other, held in self._plain if held not in taken and _same(blob, other))
            if (buffer := next(equal, None)) is None:
                size = -(-blob.data.size // CHUNK) * CHUNK
                buffer = Buffer(
                    self._allocate(size + _GUARD_BYTES), self._allocate(size + _GUARD_BYTES), size
                )
                fresh.append(blob)
            buffers[blob] = buffer
        for blob in fresh:
            buffer, image = buffers[blob], _image(blob, buffers)
            call(cu.cuMemsetD8, buffer.pristine, _GUARD_FILL, buffer.size + _GUARD_BYTES)
            if image.size:
                call(cu.cuMemcpyHtoD, buffer.pristine, image.ctypes.data, image.size)
            self.restore([buffer], guards=True)
            self._plain.append((blob, buffer))
        images = [_image(parameter, buffers) for parameter in launch.parameters]
        return Placed(launch, buffers, images, np.array([image.ctypes.data for image in images], np.uint64))

    def restore(self, buffers: Iterable[Buffer], guards: bool = False) -> None:
        for buffer in buffers:
            if size := buffer.size + guards * _GUARD_BYTES:
                call(cu.cuMemcpyDtoDAsync, buffer.address, buffer.pristine, size, self._device.stream)

    def changed(self, placed: Placed) -> list[Blob]:
        """The buffers that a launch wrote to. Raises Fault for a store where none may go."""
        ranges = []
        for buffer in placed.buffers.values():
            ranges.append((buffer.address, buffer.pristine, buffer.size))
            ranges.append((buffer.address + buffer.size, buffer.pristine + buffer.size, _GUARD_BYTES))
        found = self._differ(ranges)
        for blob, written, overrun in zip(placed.buffers, found[::2], found[1::2], strict=True):
            if overrun:
                raise Fault(f"{placed.launch.kernel} stores past the end of {blob.name}")
            if written and blob.read_only:
                raise Fault(f"{placed.launch.kernel} stores to {blob.name}, a copy that all threads share")
        return [blob for blob, written in zip(placed.buffers, found[::2], strict=True) if written]

    def snapshot(self, buffers: Iterable[Buffer]) -> dict[Buffer, int]:
        """Copies on the card of the buffers as they are now."""
        copies = {buffer: self._allocate(buffer.size) for buffer in buffers}
        for buffer, copy in copies.items():
            call(cu.cuMemcpyDtoDAsync, copy, buffer.address, buffer.size, self._device.stream)
        return copies

    def matches(self, snapshot: dict[Buffer, int]) -> bool:
        return not any(
            self._differ([(buffer.address, copy, buffer.size) for buffer, copy in snapshot.items()])
        )

    def _differ(self, ranges: Sequence[tuple[int, int, int]]) -> list[bool]:
        if len(ranges) > self._flags[1]:
            self._flags = self._allocate(len(ranges)), len(ranges)
        return self._device.instruments.differ(ranges, self._flags[0])


@dataclass(frozen=True, eq=False)
class Placed:
    """A launch whose buffers are on the card. `images` are its parameters, and `addresses` point at those."""

    launch: Launch
    buffers: dict[Blob, Buffer]
    images: list[Bytes]
    addresses: NDArray[np.uint64]

    def fit(self, kernel: Kernel) -> None:
        """Check the parameters against the driver's view of the kernel, and claim its shared memory."""
        self.launch.check_sizes(kernel.parameter_sizes())
        kernel.allow_shared(self.launch.shared)

    def enqueue(self, kernel: Kernel) -> None:
        launch = self.launch
        kernel.enqueue(launch.grid, launch.block, launch.shared, self.addresses.ctypes.data)

    def download(self, blob: Blob) -> Bytes:
        """A buffer's bytes now, without the addresses that were filled in."""
        data = np.empty(blob.data.size, np.uint8)
        call(cu.cuMemcpyDtoH, data.ctypes.data, self.buffers[blob].address, data.size)
        for offset in blob.pointers:
            data[offset : offset + 8] = blob.data[offset : offset + 8]
        return data


def _same(blob: Blob, other: Blob) -> bool:
    alike = blob.name == other.name and not blob.pointers and not other.pointers
    return alike and (blob.data is other.data or np.array_equal(blob.data, other.data))


def _image(blob: Blob, buffers: dict[Blob, Buffer]) -> Bytes:
    image = blob.data.copy() if blob.pointers else np.ascontiguousarray(blob.data)
    for offset, target in blob.pointers.items():
        image[offset : offset + 8] = np.array([buffers[target].address], "<u8").view(np.uint8)
    return image
