"""What a hosted program's calls are served from: a `Device`, with the facts that a driver tells about it."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Protocol, TypeVar

from ptxlab.arguments import Dimensions
from ptxlab.devices import Device, Extent
from ptxlab.toolchains.offload.image import DeviceImage

Result = TypeVar("Result", covariant=True)


class FunctionAttribute(IntEnum):
    """CUfunction_attribute."""

    MAX_THREADS_PER_BLOCK = 0
    SHARED_SIZE_BYTES = 1
    CONST_SIZE_BYTES = 2
    LOCAL_SIZE_BYTES = 3
    NUM_REGS = 4
    PTX_VERSION = 5
    BINARY_VERSION = 6
    CACHE_MODE_CA = 7
    MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
    PREFERRED_SHARED_MEMORY_CARVEOUT = 9


class Limit(IntEnum):
    """CUlimit."""

    STACK_SIZE = 0
    PRINTF_FIFO_SIZE = 1
    MALLOC_HEAP_SIZE = 2


class Function(Protocol[Result]):
    """A kernel. A method raises `Refused` where a driver would return an error and carry on."""

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> list[tuple[int, int]]:
        """The offset and the size of each."""

    def attribute(self, which: int) -> int: ...

    def set_attribute(self, which: int, value: int) -> None: ...

    def resident_blocks(self, threads: int, shared: int) -> int:
        """How many blocks of this size one multiprocessor holds at once."""

    def best_launch(self, shared: int, most_threads: int) -> tuple[int, int]:
        """The block size that holds the most threads at once, after the least grid that fills the card."""

    def launch(self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]) -> Result:
        """Run the kernel to its end."""


class Module(Protocol[Result]):
    def function(self, name: str) -> Function[Result] | None: ...

    def variable(self, name: str) -> Extent | None: ...


class Machine(Protocol[Result]):
    @property
    def device(self) -> Device[Result]: ...

    @property
    def name(self) -> str: ...

    @property
    def memory_bytes(self) -> int: ...

    def attribute(self, which: int) -> int:
        """A CUdevice_attribute."""

    def limit(self, which: int) -> int: ...

    def set_limit(self, which: int, value: int) -> None: ...

    def load(self, image: DeviceImage | None) -> Module[Result]:
        """`image` is what the program gave, or None where that was machine code."""
