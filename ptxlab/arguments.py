"""A kernel launch in the form that both executors take: bytes, and addresses to fill in."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlab.errors import UsageError

Dimensions = tuple[int, int, int]

# CUDA's own limits, the same on every architecture that CUDA 13 supports.
MAX_BLOCK_THREADS = 1024
_MAX_BLOCK = (1024, 1024, 64)
_MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass(eq=False)
class Blob:
    """The bytes of a kernel parameter, or of a buffer in global memory.

    An executor gives each buffer one allocation, and writes its 8-byte address at each offset of `pointers`
    that leads to it. A pointer parameter is therefore 8 bytes with `pointers={0: buffer}`.
    `read_only` marks the device copy of an aggregate that all threads share: a store to it is a fault.
    """

    name: str
    data: NDArray[np.uint8]
    pointers: dict[int, Blob] = field(default_factory=dict)
    read_only: bool = False

    @classmethod
    def pointing_to(cls, buffer: Blob) -> Blob:
        return cls(buffer.name, np.zeros(8, np.uint8), {0: buffer})


@dataclass
class Launch:
    """Running a launch updates the `data` of its buffers in place, the read-only ones aside."""

    kernel: str
    parameters: list[Blob]
    grid: Dimensions = (1, 1, 1)
    block: Dimensions = (1, 1, 1)
    shared: int = 0  # bytes of dynamic shared memory

    @property
    def threads(self) -> int:
        return prod(self.grid) * prod(self.block)

    def buffers(self) -> list[Blob]:
        """Each buffer that the parameters lead to, once."""
        found: dict[Blob, None] = {}
        pending = list(self.parameters)
        while pending:
            new = [buffer for buffer in pending.pop(0).pointers.values() if buffer not in found]
            found |= dict.fromkeys(new)
            pending += new
        return list(found)

    def check_sizes(self, sizes: list[int]) -> None:
        """Refuse parameters other than those a kernel declares: a driver would read past a short one."""
        if len(sizes) != len(self.parameters):
            raise UsageError(f"{self.kernel} takes {len(sizes)} arguments, not {len(self.parameters)}")
        for size, blob in zip(sizes, self.parameters, strict=True):
            if size != blob.data.size:
                raise UsageError(f"{self.kernel} takes {size} bytes for {blob.name}, not {blob.data.size}")


def dimensions(what: str, value: object) -> Dimensions:
    """A `grid` or a `block`, given as a number or as up to three."""
    parts: list[Any] = list(value) if isinstance(value, tuple | list) else [value]
    if not 1 <= len(parts) <= 3 or not all(isinstance(p, int | np.integer) and p >= 1 for p in parts):
        raise UsageError(f"{what} must be a positive whole number, or up to three of them, not {value!r}")
    x, y, z = map(int, [*parts, 1, 1][:3])
    limits = _MAX_BLOCK if what == "block" else _MAX_GRID
    if any(part > limit for part, limit in zip((x, y, z), limits, strict=True)):
        raise UsageError(f"{what} {value!r} is beyond CUDA's limit of {limits}")
    if what == "block" and x * y * z > MAX_BLOCK_THREADS:
        raise UsageError(f"block {value!r} has more than CUDA's limit of {MAX_BLOCK_THREADS} threads")
    return x, y, z
