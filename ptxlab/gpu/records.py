"""What passes between the worker and its parent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from ptxlab.errors import Error, Fault, RowError

# Seconds. A benchmark's launch takes milliseconds, and a display's watchdog ends one after about five.
LAUNCH_TIMEOUT = 10.0
# A sample taken under this share of the rated clock is throttled. NVBench draws the line at the same place.
MIN_CLOCK = 0.75
# The driver's default level, spelt out so that another driver cannot change it.
JIT_OPTIONS = {"CU_JIT_OPTIMIZATION_LEVEL": 4}


class NoGpu(Error):
    """This machine has no GPU that ptxlab can use."""


class GpuError(Error):
    """The GPU could not do a job just now. That says nothing of the code, and is never a row's status."""


class DeviceLost(Fault):
    """A fault after which the driver refuses all work until the process is restarted."""


class WorkerDied(RowError):
    """The worker ended without a word, as when it is killed for want of memory."""


@dataclass(frozen=True)
class Card:
    name: str
    uuid: str
    arch: str
    multiprocessors: int
    l2_bytes: int
    memory_bytes: int
    clock_mhz: int  # the highest that it is rated for
    memory_clock_mhz: int
    ecc: bool
    cuda: str  # the newest CUDA that the driver supports
    driver: str | None


class Announce(Protocol):
    """Tells the parent what the worker is about to do, for how long at most, and whose fault a failure is."""

    def __call__(self, doing: str, seconds: float | None = None, culprit: int | None = None) -> None: ...
