"""Times launches with events, free of the host's latency.

Samples are queued in batches behind a gate, which opens only when the whole batch is there:

    gate | restore inputs, flush L2, event, kernel, event, read clock | restore inputs, ...

With a hot cache, an untimed launch of the same kernel takes the place of the flush.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from ptxlab.gpu.device import Device
from ptxlab.gpu.driver import call, cu
from ptxlab.gpu.instruments import BATCH
from ptxlab.gpu.records import GpuError
from ptxlab.statistics import TRIM, Floats

Enqueue = Callable[[], None]

# A gate gives up when the host is held up, or the queue is full. Each retry halves the batch.
_ATTEMPTS = 8
_CALIBRATION_SAMPLES = 12 * BATCH
# The coarsest step that CUDA's event timers have, in microseconds.
_COARSEST_TICK = 1.024


class Stopwatch:
    def __init__(self, device: Device, owner: ExitStack, restore: Enqueue, cold: bool) -> None:
        self._device, self._restore, self._cold = device, restore, cold
        self._events = [(self._event(owner), self._event(owner)) for _ in range(BATCH)]
        self.batch = BATCH
        # The first flush allocates, which must not happen behind a gate.
        device.instruments.flush()

    @staticmethod
    def _event(owner: ExitStack) -> object:
        event = call(cu.cuEventCreate, 0)
        owner.callback(cu.cuEventDestroy, event)
        return event

    def time(self, launches: Sequence[Enqueue], before: Callable[[slice], None]) -> tuple[Floats, Floats]:
        """Microseconds and clock for each launch. `before` hears of each batch. Each must have run before."""
        times, clocks = np.empty(len(launches)), np.empty(len(launches))
        start = failures = 0
        while start < len(launches):
            part = slice(start, start + self.batch)
            before(part)
            if found := self._batch(launches[part]):
                times[part], clocks[part] = found
                start, failures = part.stop, 0
            else:
                self.batch, failures = max(self.batch // 2, 1), failures + 1
                if failures == _ATTEMPTS:
                    raise GpuError(
                        "launches cannot be queued ahead: is CUDA_LAUNCH_BLOCKING set, or a profiler on?"
                    )
        return times, clocks

    def _batch(self, launches: Sequence[Enqueue]) -> tuple[Floats, Floats] | None:
        instruments, stream = self._device.instruments, self._device.stream
        events = self._events[: len(launches)]
        instruments.close_gate()
        try:
            for slot, (launch, (start, end)) in enumerate(zip(launches, events, strict=True)):
                if not self._cold:
                    self._restore()
                    launch()
                self._restore()
                if self._cold:
                    instruments.flush()
                call(cu.cuEventRecord, start, stream)
                launch()
                call(cu.cuEventRecord, end, stream)
                instruments.read_clock(slot)
        finally:
            held = instruments.open_gate()
        self._device.wait()
        if not held:
            return None
        times = 1000 * np.array([call(cu.cuEventElapsedTime, *pair) for pair in events])
        return times, instruments.clocks_mhz(len(launches))

    def overhead_us(self) -> float:
        """What the two events read with nothing between them: a trimmed mean, like the times it comes off."""
        readings = np.sort(self.time([lambda: None] * _CALIBRATION_SAMPLES, lambda _: None)[0])
        cut = int(len(readings) * TRIM)
        return round(float(readings[cut:-cut].mean()), 3)


def tick(readings: Floats) -> float:
    """The timer's step, or an upper bound: the least difference between two readings."""
    return float(np.diff(np.unique(readings.round(3))).min(initial=_COARSEST_TICK).round(3))
