"""Arrays of a case that overlap in memory, and so must overlap on the device."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ptxlab.benchmarks.case import Array


@dataclass(frozen=True, eq=False)
class Region:
    """The memory that several arrays cover together."""

    start: int
    size: int

    def offset_of(self, array: Array) -> int:
        return byte_bounds(array)[0] - self.start


def regions(arrays: Iterable[Array]) -> dict[int, Region]:
    """By its `id`, the region of each contiguous array that overlaps another such."""
    found: dict[int, Region] = {}
    for group in _neighbourhoods(filter(_is_plain, arrays)):
        start, end = byte_bounds(group[0])[0], max(byte_bounds(array)[1] for array in group)
        found |= dict.fromkeys(map(id, group), Region(start, end - start))
    return found


def inseparable(arrays: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
    """The pairs that overlap, though no one buffer can hold both: a device's arrays have no strides."""
    for group in _neighbourhoods(arrays):
        for odd in (array for array in group if not _is_plain(array)):
            yield from ((odd, other) for other in group if other is not odd and np.shares_memory(odd, other))


def _is_plain(array: Array) -> bool:
    """Whether its bytes go to the device as they lie."""
    return array.flags.c_contiguous and array.dtype.kind in "biufc" and array.dtype.isnative


def _neighbourhoods(arrays: Iterable[Array]) -> list[list[Array]]:
    """The groups of two or more arrays whose ranges of addresses are chained by overlaps, lowest first."""
    groups: list[list[Array]] = []
    reach = 0
    for array in sorted((array for array in arrays if array.size), key=byte_bounds):
        start, end = byte_bounds(array)
        if start >= reach:
            groups.append([])
        groups[-1].append(array)
        reach = max(reach, end)
    return [group for group in groups if len(group) > 1]
