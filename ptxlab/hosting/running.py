"""Running a program with its kernels on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ptxlab.cpu import Counts
from ptxlab.hosting.cards import card_for
from ptxlab.hosting.channel import Gone, Host
from ptxlab.hosting.on_cpu import CpuMachine
from ptxlab.hosting.process import Process
from ptxlab.hosting.serving import Conditions, Outcome, serve
from ptxlab.toolchains.offload.image import DeviceImage


@dataclass(frozen=True, kw_only=True)
class Hosting(Conditions):
    """`image` is loaded in place of the device code in the binary, and `passes` rewrites whichever is.

    Without `hazards_fault`, no hazard ends a launch, and each is only listed in its counts.
    """

    arch: str = "sm_90"
    passes: str = "none"
    image: DeviceImage | None = None
    hazards_fault: bool = True


def run(command: Sequence[str | Path], hosting: Hosting | None = None) -> Outcome[Counts]:
    """Whatever the program does is in the outcome. Only a wrong call or a missing tool raises."""
    hosting = hosting or Hosting()
    chain = None
    if hosting.passes != "none":
        from ptxlab import passes

        chain = passes.canonical(hosting.passes)
    card_for(hosting.arch)

    def machine_for(process: Process, host: Host) -> CpuMachine:
        def poll() -> None:
            if process.has_ended:
                raise Gone

        return CpuMachine(hosting.arch, chain, hosting.image, host.print, poll, hosting.hazards_fault)

    return serve(command, hosting, machine_for)
