"""The entry points of CUDA's runtime library. data/include/cuda/cuda_runtime_api.h declares them."""

from __future__ import annotations

from ptxlab.hosting.cudart.devices import Devices
from ptxlab.hosting.cudart.kernels import Kernels
from ptxlab.hosting.cudart.streams import Queues
from ptxlab.hosting.cudart.trace import Seen, Trace
from ptxlab.toolchains.cuda_programs.table import Table

__all__ = ["Runtime", "Seen", "Trace", "runtime_for"]


class Runtime(Devices, Kernels, Queues):
    files = ("libcudart.so",)
    prefix = ("cuda", "__cuda")


def runtime_for(row: Table, into: Trace) -> type[Runtime]:
    """The `api` of one run, which leaves in `into` what the kernels have produced."""

    class ForRow(Runtime):
        table, trace = row, into

    return ForRow
