"""What is asked of the GPU when variants are timed against each other, and what comes of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ptxlab.arguments import Blob, Launch
from ptxlab.errors import RowError
from ptxlab.gpu.records import LAUNCH_TIMEOUT, MIN_CLOCK, Card
from ptxlab.gpu.rounds import Samples
from ptxlab.statistics import Floats


@dataclass(frozen=True)
class Settings:
    """`min_clock` is the share of the card's rated clock under which a sample counts as throttled.

    `intervals` is how many ratios the times may be compared in at once, which sets the confidence to reach.
    """

    l2: str = "cold"
    min_clock: float = MIN_CLOCK
    timeout: float = LAUNCH_TIMEOUT
    intervals: int = 1


class Trial(Protocol):
    """Launches, and a check that raises Wrong unless their buffers hold the right results.

    `outputs` are buffers that the kernels only write, and which need not be restored between samples.
    """

    @property
    def launches(self) -> Sequence[Launch]: ...

    @property
    def outputs(self) -> set[Blob]: ...

    def check(self) -> None: ...


@dataclass(frozen=True)
class Variants:
    """`trials(index)` gives what a variant is checked on. The last of these is also timed.

    It is called in the worker, so that large arrays are made where they are used, and must be picklable.
    Variants that take the same arguments should get the same Trial object.
    """

    ptx: Sequence[str]
    trials: Callable[[int], Sequence[Trial]]
    settings: Settings = Settings()


@dataclass(frozen=True)
class Loaded:
    """What the driver says of a variant. Of several kernels, these are the largest figures."""

    jit_ms: float
    jit_log: str
    registers: int
    local_bytes: int


@dataclass(frozen=True)
class Share:
    """One kernel in each sample, in matrices shaped as those of Samples: its time, and how often it ran."""

    times_us: Floats
    launches: Floats


@dataclass(frozen=True)
class Timing:
    """`samples` numbers `variants` from 0. The number after them is a second load of the first: its twin.

    `upload_us` has the time to copy the read-only buffers to the card, for the variants that have any.
    A program's sample is the sum of its launches, and `shares` has the part that each kernel took of each.
    """

    variants: list[int]
    samples: Samples
    settled: bool
    tick_us: float
    upload_us: dict[int, float] = field(default_factory=dict)
    shares: dict[str, Share] = field(default_factory=dict)


@dataclass
class Measurement:
    """Each variant is either in `failures` or in `timing`."""

    card: Card
    loaded: dict[int, Loaded] = field(default_factory=dict)
    failures: dict[int, RowError] = field(default_factory=dict)
    timing: Timing | None = None
