"""Running PTX without a GPU, more strictly than one would."""

from collections.abc import Sequence

import numpy as np

from ptxlab.arguments import Launch
from ptxlab.cpu.counts import COLUMNS, Counts, Footprint, Profile
from ptxlab.cpu.device import FROM_ENVIRONMENT, CpuDevice
from ptxlab.cpu.hazards import Access, Hazard, HazardFault, HazardKind, Site, Stopped
from ptxlab.cpu.sampling import Estimate
from ptxlab.devices import Placement
from ptxlab.figures import Counters, Executed
from ptxlab.ptx import Module

__all__ = [
    "COLUMNS", "FROM_ENVIRONMENT", "Access", "Counters", "Counts", "CpuDevice", "Estimate", "Executed",
    "Footprint", "Hazard", "HazardFault", "HazardKind", "Profile", "Site", "Stopped", "run",
]  # fmt: skip


def run(module: Module | str, launches: Sequence[Launch]) -> list[Counts]:
    """Execute launches in order on one memory, update their buffers, and give what each executed.

    Raises Unsupported for PTX that the executor does not implement, Fault for an illegal action and Timeout
    for an endless loop. The buffers are then left as they were.
    """
    device = CpuDevice()
    loaded, placement = device.load(module), Placement(device, launches)
    launchers = placement.launchers(loaded, launches)
    counts = [launcher() for launcher in launchers]
    for blob in placement.addresses:
        if not blob.read_only and not np.array_equal(data := placement.download(blob), blob.data):
            blob.data[:] = data
    return counts
