"""The host's side of instruments.ptx: hold the stream, read the clock, flush L2, compare buffers."""

from __future__ import annotations

import ctypes
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ptxlab.gpu.context import Context
from ptxlab.gpu.device import CHUNK, GpuDevice
from ptxlab.gpu.driver import call, cu

# Samples queued behind one gate. The driver blocks a host that queues about a thousand commands.
BATCH = 16
_BLOCK = 256
_GATE_LIMIT_NS = 250_000_000
# Long enough to read the clock to about 1%.
_CLOCK_SPAN_NS = 4000
# The cache does not evict in strict order, so one pass of its own size would leave some lines behind.
_FLUSH_FACTOR = 2


class Instruments:
    def __init__(self, context: Context) -> None:
        self._device = GpuDevice(context)
        module = self._device.load(Path(__file__).with_suffix(".ptx").read_text(encoding="utf-8"))
        self._kernels = {
            name: module.kernel(f"ptxlab_{name}") for name in ("gate", "clock", "flush", "differ")
        }
        self._flag = self._device.allocate(1)
        # Host memory that the GPU sees, in pairs of words: a clock reading for each sample, then the gate.
        size = CHUNK * (BATCH + 1)
        host = call(cu.cuMemHostAlloc, size, cu.CU_MEMHOSTALLOC_DEVICEMAP)
        self._mapped = int(call(cu.cuMemHostGetDevicePointer, host, 0))
        self._shared = np.frombuffer((ctypes.c_char * size).from_address(host), np.uint64).reshape(-1, 2)

    def _launch(self, name: str, *words: int, chunks: int = 0) -> None:
        blocks, threads = (-(-chunks // _BLOCK), _BLOCK) if chunks else (1, 1)
        self._kernels[name].launch(
            (blocks, 1, 1), (threads, 1, 1), 0, [w.to_bytes(8, "little") for w in words]
        )

    def close_gate(self) -> None:
        """Work queued from now on waits, and so does not depend on how fast the host queues it."""
        self._shared[BATCH, 0] = 1
        self._launch("gate", self._mapped + CHUNK * BATCH, _GATE_LIMIT_NS)

    def open_gate(self) -> bool:
        """Let the queued work run. False if the gate had given up waiting."""
        held = bool(self._shared[BATCH, 0])
        self._shared[BATCH, 0] = 0
        return held

    def read_clock(self, slot: int) -> None:
        self._launch("clock", self._mapped + CHUNK * slot, _CLOCK_SPAN_NS)

    def clocks_mhz(self, slots: int) -> NDArray[np.float64]:
        return 1000 * (self._shared[:slots, 0] / self._shared[:slots, 1])

    @cached_property
    def _zeros(self) -> tuple[int, int]:
        chunks = -(-_FLUSH_FACTOR * self._device.context.card.l2_bytes // (CHUNK * _BLOCK)) * _BLOCK
        address = self._device.allocate(CHUNK * chunks)
        call(cu.cuMemsetD8, address, 0, CHUNK * chunks)
        return address, chunks

    def flush(self) -> None:
        address, chunks = self._zeros
        self._launch("flush", address, chunks=chunks)

    def differ(self, first: int, second: int, size: int) -> bool:
        """Whether two ranges of whole chunks differ."""
        call(cu.cuMemsetD8, self._flag, 0, 1)
        if size:
            self._launch("differ", first, second, size, self._flag, chunks=size // CHUNK)
        return bool(self._device.read(self._flag, 1)[0])


@cache
def instruments_of(context: Context) -> Instruments:
    """They are loaded once, and stay as long as the worker."""
    return Instruments(context)
