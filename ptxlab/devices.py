"""What the CPU executor and the driver have in common, and how launches are placed on either.

A device's memory lasts from one launch to the next. An address is a plain 64-bit number that holds until it
is freed, so it may be stored in a buffer or a parameter as it is.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Protocol, TypeVar

import numpy as np

from ptxlab.arguments import Blob, Bytes, Dimensions, Launch, buffers_of
from ptxlab.errors import UsageError
from ptxlab.ptx import Module
from ptxlab.ptx.types import POINTER_BYTES


@dataclass(slots=True, eq=False)
class Extent:
    """The addresses of one allocation or variable."""

    name: str
    start: int
    size: int


ExtentT = TypeVar("ExtentT", bound=Extent)
Result = TypeVar("Result", covariant=True)
START = attrgetter("start")


class Kernel(Protocol[Result]):
    @property
    def parameter_sizes(self) -> list[int]: ...

    def launch(self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]) -> Result:
        """Launches and copies take effect in order. A GPU may report a fault only at a later call."""


class LoadedModule(Protocol[Result]):
    def kernel(self, name: str) -> Kernel[Result]: ...

    def variable(self, name: str) -> Extent | None:
        """Where a `.global` or `.const` variable lies, if the module defines one of that name."""


class Device(Protocol[Result]):
    """`Result` is what a launch gives. A copy beyond an allocation or a variable is a UsageError."""

    def load(self, ptx: str | Module) -> LoadedModule[Result]: ...

    def allocate(self, size: int, name: str = ..., read_only: bool = ...) -> int:
        """`name` is for messages. `read_only` forbids kernels to store there, but not the host."""

    def free(self, address: int) -> None: ...

    def write(self, address: int, data: Bytes) -> None: ...

    def read(self, address: int, size: int) -> Bytes: ...


def preceding(extents: list[ExtentT], address: int) -> ExtentT | None:
    """The last of some ordered extents that starts at or before an address."""
    index = bisect_right(extents, address, key=START)
    return extents[index - 1] if index else None


def holding(extents: list[ExtentT], address: int, size: int) -> ExtentT:
    """The one of some ordered extents in which a copy by the host lies."""
    extent = preceding(extents, address)
    if extent is None or address > extent.start + extent.size:
        raise UsageError(f"nothing is allocated at {address:#x}")
    if not 0 <= size <= extent.start + extent.size - address:
        where = f"at byte {address - extent.start} of {extent.name}"
        raise UsageError(f"a copy of {size} bytes {where} is out of bounds: it has {extent.size} bytes")
    return extent


class Placement:
    """The buffers of some launches on a device. `present` gives the addresses of those already there."""

    def __init__(
        self, device: Device[object], launches: Sequence[Launch], present: Mapping[Blob, int] = {}
    ) -> None:
        self._device = device
        self.addresses = {
            blob: present.get(blob) or device.allocate(blob.data.size, blob.name, blob.read_only)
            for blob in buffers_of(launches)
        }
        for blob, address in self.addresses.items():
            if blob not in present:
                device.write(address, self.image(blob))

    def image(self, blob: Blob) -> Bytes:
        """The bytes of a buffer or a parameter as the device gets them, with addresses in its pointers."""
        image = blob.data.copy() if blob.pointers else blob.data
        for offset, target in blob.pointers.items():
            pointer = image[offset : offset + POINTER_BYTES].view("<u8")
            pointer += np.uint64(self.addresses[target])
        return image

    def launchers(
        self, module: LoadedModule[Result], launches: Sequence[Launch]
    ) -> list[Callable[[], Result]]:
        """Set the module's variables, and give for each launch a function that makes it whenever called."""
        launchers: list[Callable[[], Result]] = []
        for launch in launches:
            for name, data in launch.variables.items():
                if not (variable := module.variable(name)):
                    raise UsageError(f"the loaded module has no variable {name}")
                self._device.write(variable.start, data)
            kernel = module.kernel(launch.kernel)
            launch.check_sizes(kernel.parameter_sizes)
            parameters = [self.image(blob).tobytes() for blob in launch.parameters]
            launchers.append(partial(kernel.launch, launch.grid, launch.block, launch.shared, parameters))
        return launchers

    def download(self, blob: Blob) -> Bytes:
        """A buffer's bytes now. A pointer that no kernel changed reads as it does in `blob.data`."""
        data, placed = self._device.read(self.addresses[blob], blob.data.size), self.image(blob)
        for offset in blob.pointers:
            pointer = slice(offset, offset + POINTER_BYTES)
            if np.array_equal(data[pointer], placed[pointer]):
                data[pointer] = blob.data[pointer]
        return data
