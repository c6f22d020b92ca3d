"""Check a benchmark's variants on the GPU and time them against each other, whatever some of them do.

This is the parent's side. The worker's is in heat.py.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from ptxlab.errors import RowError, Timeout
from ptxlab.gpu.records import LAUNCH_TIMEOUT, MIN_CLOCK, Announce, Card, DeviceLost, GpuError
from ptxlab.gpu.worker import WORKER

if TYPE_CHECKING:
    from ptxlab.arguments import Blob, Launch
    from ptxlab.gpu.device import Device
    from ptxlab.gpu.rounds import Samples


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
    """A launch, and a check that raises Wrong unless its buffers hold the right results.

    `outputs` are buffers that the kernel only writes, and which need not be restored between samples.
    """

    launch: Launch
    outputs: set[Blob]

    def check(self) -> None: ...


@dataclass(frozen=True)
class Contest:
    """`trial(index)` is called in the worker, so that large arrays are made where they are used.

    It must be picklable. Variants that take the same arguments should get the same Trial object.
    """

    ptx: Sequence[str]
    trial: Callable[[int], Trial]
    settings: Settings = Settings()


@dataclass(frozen=True)
class Loaded:
    """What the driver says of a variant."""

    jit_ms: float
    jit_log: str
    registers: int
    local_bytes: int


@dataclass(frozen=True)
class Timing:
    """`samples` numbers `variants` from 0. The number after them is a second load of the first: its twin."""

    variants: list[int]
    samples: Samples
    settled: bool
    tick_us: float


@dataclass
class Outcome:
    """Each variant is either in `failures` or in `timing`."""

    card: Card
    loaded: dict[int, Loaded] = field(default_factory=dict)
    failures: dict[int, RowError] = field(default_factory=dict)
    timing: Timing | None = None


def hold(contest: Contest) -> Outcome:
    """Run the contest. PTX that takes the worker down is struck off, and the other variants start again."""
    entrants = list(range(len(contest.ptx)))
    struck: dict[int, RowError] = {}
    one_by_one = False
    with WORKER.lock:
        while True:
            try:
                outcome = WORKER.call(_heat, contest, entrants, one_by_one)
                return replace(outcome, failures=outcome.failures | struck)
            except (DeviceLost, Timeout) as error:
                culprit = WORKER.culprit
                if culprit is not None:
                    struck |= {
                        index: error for index in entrants if contest.ptx[index] == contest.ptx[culprit]
                    }
                    # Those not yet tried go first, so that the next failure wastes less work.
                    at = entrants.index(culprit)
                    entrants = [index for index in entrants[at:] + entrants[:at] if index not in struck]
                elif one_by_one:
                    raise GpuError(str(error)) from None
                else:
                    one_by_one = True


def _heat(device: Device, announce: Announce, contest: Contest, entrants: list[int], singly: bool) -> Outcome:
    from ptxlab.gpu.heat import run

    return run(device, announce, contest, entrants, singly)
