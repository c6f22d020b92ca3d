"""The worker's job for `gpu.run`."""

from collections.abc import Sequence

from ptxlab.arguments import Bytes, Launch
from ptxlab.gpu.context import Context
from ptxlab.gpu.device import GpuDevice
from ptxlab.gpu.memory import Memory, kernels_of
from ptxlab.gpu.records import Announce


def run_once(
    context: Context, announce: Announce, ptx: str, launches: Sequence[Launch], timeout: float
) -> list[Bytes | None]:
    """The new bytes of each of the launches' buffers, or None for one that is unchanged."""
    with GpuDevice(context) as device:
        announce(f"compiling {kernels_of(launches)}")
        module, memory = device.load(ptx), Memory(device)
        placement = memory.place(launches)
        launchers = placement.launchers(module, launches)
        for launch, launcher in zip(launches, launchers, strict=True):
            announce(f"running {launch.kernel}", timeout)
            launcher()
            context.wait()
        announce("reading the results")
        changed = memory.changed(placement, launches)
        return [placement.download(blob) if blob in changed else None for blob in placement.addresses]
