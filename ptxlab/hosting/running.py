"""Running a program with its kernels on the CPU."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ptxlab.cpu import Counts, CpuDevice
from ptxlab.errors import Timeout
from ptxlab.hosting.cards import card_for
from ptxlab.hosting.channel import Gone, Host
from ptxlab.hosting.on_cpu import CpuMachine
from ptxlab.hosting.process import Process
from ptxlab.hosting.serving import Conditions, Outcome, serve
from ptxlab.toolchains.offload.image import DeviceImage

# The end of a launch is foreseen once it has run for this share of the limit.
_FORESIGHT_AFTER = 1 / 30


class TooLarge(Timeout):
    """A launch was making progress, at a pace at which it would not have ended in time."""


@dataclass(frozen=True, kw_only=True)
class Hosting(Conditions):
    """`image` is loaded in place of the device code in the binary, and `passes` rewrites whichever is.

    Without `hazards_fault`, no hazard ends a launch, and each is only listed in its counts. With
    `foresight`, a launch that cannot end within `seconds` fails early. With `sample_steps`, only some blocks
    of each launch run, as CpuDevice describes. With `undo`, each launch leaves memory as it found it.
    """

    arch: str = "sm_90"
    passes: str = "none"
    image: DeviceImage | None = None
    hazards_fault: bool = True
    foresight: bool = False
    sample_steps: int | None = None
    undo: bool = False


def run(command: Sequence[str | Path], hosting: Hosting | None = None) -> Outcome[Counts]:
    """Whatever the program does is in the outcome. Only a wrong call or a missing tool raises."""
    hosting = hosting or Hosting()
    chain = None
    if hosting.passes != "none":
        from ptxlab import passes

        chain = passes.canonical(hosting.passes)
    card_for(hosting.arch)
    foresight = _Foresight(hosting.seconds) if hosting.foresight and hosting.seconds else None

    def machine_for(process: Process, host: Host) -> CpuMachine:
        def poll() -> None:
            if process.has_ended:
                raise Gone
            if foresight:
                foresight.check()

        device = CpuDevice(
            host.print,
            poll,
            step_limit=None,
            lazy=True,
            hazards_fault=hosting.hazards_fault,
            progress=foresight.progress if foresight else None,
            sample_steps=hosting.sample_steps,
        )
        return CpuMachine(hosting.arch, chain, hosting.image, device, hosting.undo)

    return serve(command, hosting, machine_for)


class _Foresight:
    """A launch takes at least as long as it would if the blocks that are running ended now.

    Its pace goes by CPU time, so that a moment in which the machine was busy is not multiplied up.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._reached = seconds, 1.0
        self._deadline, self._launched = time.monotonic() + seconds, time.process_time()

    def progress(self, done: float, reached: float) -> None:
        self._reached = reached
        if not done:
            self._launched = time.process_time()

    def check(self) -> None:
        took = time.process_time() - self._launched
        if self._reached == 1 or took < _FORESIGHT_AFTER * self._seconds:
            return
        needed = took / self._reached
        if time.monotonic() + needed - took > self._deadline:
            raise TooLarge(
                f"a launch would take over {needed:,.0f} s, and the run may take {self._seconds:g} s"
            )
