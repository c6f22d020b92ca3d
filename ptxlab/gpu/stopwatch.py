"""Times launches with events, free of the host's latency.

Samples are queued in batches behind a gate, which opens only when the whole batch is there:

    gate | restore memory, flush L2, event, kernels, event, read clock | restore memory, ...

With a hot cache, an untimed run of the same kernels takes the place of the flush.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ptxlab.gpu.device import GpuDevice
from ptxlab.gpu.driver import call, cu
from ptxlab.gpu.instruments import BATCH, instruments_of
from ptxlab.gpu.records import GpuError
from ptxlab.statistics import TRIM, Floats

# A gate gives up when the host is held up, or the queue is full. Each retry halves the batch.
ATTEMPTS = 8
NOT_QUEUED = "launches cannot be queued ahead: is CUDA_LAUNCH_BLOCKING set, or a profiler on?"
_CALIBRATION_SAMPLES = 12 * BATCH
# The coarsest step that CUDA's event timers have, in microseconds.
_COARSEST_TICK = 1.024


@dataclass(frozen=True)
class Timed:
    """`run` queues the work to time. `restore` queues what must come before it each time."""

    run: Callable[[], None]
    restore: Callable[[], None] = lambda: None


class Stopwatch:
    def __init__(self, device: GpuDevice, cold: bool) -> None:
        self._device, self._cold = device, cold
        self._instruments = instruments_of(device.context)
        self._events = [(self._event(), self._event()) for _ in range(BATCH)]
        self.batch = BATCH
        # The first flush allocates, which must not happen behind a gate.
        self._instruments.flush()

    def _event(self) -> cu.CUevent:
        event = call(cu.cuEventCreate, 0)
        self._device.callback(cu.cuEventDestroy, event)
        return event

    def time(self, samples: Sequence[Timed], before: Callable[[slice], None]) -> tuple[Floats, Floats]:
        """Microseconds and clock for each. `before` hears of each batch. Each kernel must have run before."""
        times, clocks = np.empty(len(samples)), np.empty(len(samples))
        start = failures = 0
        while start < len(samples):
            part = slice(start, start + self.batch)
            before(part)
            if found := self._batch(samples[part], rehearse=not self._cold):
                times[part], clocks[part] = found
                start, failures = part.stop, 0
            else:
                self.batch, failures = max(self.batch // 2, 1), failures + 1
                if failures == ATTEMPTS:
                    raise GpuError(f"{NOT_QUEUED} Or is the case made of many hundreds of launches?")
        return times, clocks

    def once(self, run: Callable[[], None]) -> tuple[float, float] | None:
        """Microseconds and clock for work that must not be repeated, or None if the gate gave up on it."""
        found = self._batch([Timed(run)], rehearse=False)
        return found and (float(found[0][0]), float(found[1][0]))

    def _batch(self, samples: Sequence[Timed], rehearse: bool) -> tuple[Floats, Floats] | None:
        instruments, stream = self._instruments, self._device.context.stream
        events = self._events[: len(samples)]
        instruments.close_gate()
        try:
            for slot, (sample, (start, end)) in enumerate(zip(samples, events, strict=True)):
                if rehearse:
                    sample.restore()
                    sample.run()
                sample.restore()
                if self._cold:
                    instruments.flush()
                call(cu.cuEventRecord, start, stream)
                sample.run()
                call(cu.cuEventRecord, end, stream)
                instruments.read_clock(slot)
        finally:
            held = instruments.open_gate()
        self._device.context.wait()
        if not held:
            return None
        times = 1000 * np.array([call(cu.cuEventElapsedTime, *pair) for pair in events])
        return times, instruments.clocks_mhz(len(samples))

    def typical_us(self, sample: Timed) -> float:
        """A trimmed mean of many readings. For no work at all, it is the timer's overhead."""
        readings = np.sort(self.time([sample] * _CALIBRATION_SAMPLES, lambda _: None)[0])
        cut = int(len(readings) * TRIM)
        return round(float(readings[cut:-cut].mean()), 3)


def tick(readings: Floats) -> float:
    """The timer's step, or an upper bound: the least difference between two readings."""
    return float(np.diff(np.unique(readings.round(3))).min(initial=_COARSEST_TICK).round(3))
