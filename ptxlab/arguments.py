"""A kernel launch in the form that both executors take: bytes, and addresses to fill in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
from numpy.typing import NDArray

from ptxlab.errors import UsageError
from ptxlab.ptx.types import POINTER_BYTES

Bytes = NDArray[np.uint8]
Dimensions = tuple[int, int, int]

# CUDA's own limits, the same on every architecture that CUDA 13 supports.
MAX_BLOCK_THREADS = 1024
_MAX_BLOCK = (1024, 1024, 64)
_MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass(eq=False)
class Blob:
    """The bytes of a kernel parameter, or of a buffer in global memory.

    A device gives each buffer one allocation. At each offset of `pointers`, the address of that buffer is
    added to the 64-bit number in `data`, which is thus an offset into the buffer.
    `read_only` marks the device copy of an aggregate that all threads share: a store to it is a fault.
    """

    name: str
    data: Bytes
    pointers: dict[int, Blob] = field(default_factory=dict)
    read_only: bool = False

    @classmethod
    def pointing_to(cls, buffer: Blob) -> Blob:
        return cls(buffer.name, np.zeros(POINTER_BYTES, np.uint8), {0: buffer})


@dataclass
class Launch:
    """Running a launch updates the `data` of its buffers in place, the read-only ones aside."""

    kernel: str
    parameters: list[Blob]
    grid: Dimensions = (1, 1, 1)
    block: Dimensions = (1, 1, 1)
    shared: int = 0  # bytes of dynamic shared memory
    variables: dict[str, Bytes] = field(default_factory=dict)  # set in the module before any launch

    @property
    def threads(self) -> int:
        return prod(self.grid) * prod(self.block)

    def check_sizes(self, declared: Sequence[int]) -> None:
        check_sizes(self.kernel, declared, [(blob.name, blob.data.size) for blob in self.parameters])


def buffers_of(launches: Iterable[Launch]) -> list[Blob]:
    """Each buffer that the launches' parameters lead to, once."""
    blobs = [parameter for launch in launches for parameter in launch.parameters]
    found: dict[Blob, None] = {}
    for blob in blobs:  # the list grows as buffers are found
        new = {buffer: None for buffer in blob.pointers.values() if buffer not in found}
        found |= new
        blobs += new
    return list(found)


def check_sizes(kernel: str, declared: Sequence[int], given: Sequence[tuple[str | int, int]]) -> None:
    """Refuse parameters other than those a kernel declares: a driver would read past a short one.

    `given` has the name or the position of each parameter, and its size.
    """
    if len(declared) != len(given):
        raise UsageError(f"{kernel} takes {len(declared)} arguments, not {len(given)}")
    for wanted, (name, size) in zip(declared, given, strict=True):
        if wanted != size:
            what = name if isinstance(name, str) else f"argument {name}"
            raise UsageError(f"{kernel} takes {wanted} bytes for {what}, not {size}")


def dimensions(what: str, value: object) -> Dimensions:
    """A `grid` or a `block`, given as a number or as up to three."""
    given = value if isinstance(value, tuple | list) else [value]
    parts = [int(part) for part in given if isinstance(part, int | np.integer) and part >= 1]
    if not 1 <= len(parts) == len(given) <= 3:
        raise UsageError(f"{what} must be a positive whole number, or up to three of them, not {value!r}")
    x, y, z = [*parts, 1, 1][:3]
    limits = _MAX_BLOCK if what == "block" else _MAX_GRID
    if any(part > limit for part, limit in zip((x, y, z), limits, strict=True)):
        raise UsageError(f"{what} {value!r} is beyond CUDA's limit of {limits}")
    if what == "block" and x * y * z > MAX_BLOCK_THREADS:
        raise UsageError(f"block {value!r} has more than CUDA's limit of {MAX_BLOCK_THREADS} threads")
    return x, y, z
