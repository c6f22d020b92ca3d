"""The worker's job for one launch."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ptxlab.arguments import Launch
    from ptxlab.gpu.device import Device
    from ptxlab.gpu.memory import Bytes
    from ptxlab.gpu.records import Announce


def run_once(
    device: Device, announce: Announce, ptx: str, launch: Launch, timeout: float
) -> list[Bytes | None]:
    """The new bytes of each of the launch's buffers, or None for one that is unchanged."""
    from ptxlab.gpu.memory import Memory

    with ExitStack() as owner:
        announce(f"compiling {launch.kernel}")
        kernel = device.load(ptx, owner).kernel(launch.kernel)
        memory = Memory(device, owner)
        placed = memory.place(launch)
        placed.fit(kernel)
        announce(f"running {launch.kernel}", timeout)
        placed.enqueue(kernel)
        device.wait()
        announce("reading the results")
        changed = memory.changed(placed)
        return [placed.download(blob) if blob in changed else None for blob in placed.buffers]
