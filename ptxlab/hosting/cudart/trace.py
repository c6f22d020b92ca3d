"""What a run has shown of its kernels' work, by which it can be held to another run."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Bytes
from ptxlab.signature import CType


@dataclass(frozen=True)
class Use:
    """A kernel's argument has pointed into some memory, at an array of `element` from byte `offset` on."""

    name: str
    element: CType
    offset: int


@dataclass(frozen=True, eq=False)
class Seen:
    """The bytes of an allocation or a variable, from `offset` on, at one moment.

    `changed` has a packed bit for each byte that is no longer what the host put there. `pointers` has a row
    for each 64-bit word that holds a device address: its index, the allocation's number and the offset there.
    """

    occasion: str
    memory: str
    offset: int
    data: Bytes
    changed: Bytes
    pointers: NDArray[np.int64]
    uses: tuple[Use, ...]
    is_left_over: bool  # the program has not fetched it

    @property
    def key(self) -> tuple[str, str, int, int]:
        """Equal for the same bytes at the same moment of two runs."""
        return self.occasion, self.memory, self.offset, self.data.size


@dataclass
class Trace:
    """`is_tuned` says that the program asked what its kernels need, which may have decided its grids."""

    seen: list[Seen] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # of launches
    bad_shapes: int = 0  # how many of those were for a grid or block that no kernel could have
    is_tuned: bool = False
