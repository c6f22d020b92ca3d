"""The worker's side of timing: load and check each variant, then time those that are right."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob, Bytes
from ptxlab.devices import Placement
from ptxlab.errors import RowError, UsageError
from ptxlab.files import locked
from ptxlab.gpu.context import Context
from ptxlab.gpu.device import GpuDevice, GpuModule, padded
from ptxlab.gpu.measurement import Loaded, Measurement, Timing, Trial, Variants
from ptxlab.gpu.memory import Copy, Memory, kernels_of
from ptxlab.gpu.records import Announce, DeviceLost
from ptxlab.gpu.rounds import Rounds, net
from ptxlab.gpu.stopwatch import Stopwatch, Timed, tick
from ptxlab.statistics import Floats

# Right outputs kept on the card for each trial. Compilers round in few ways, but atomics can differ each run.
_SNAPSHOTS = 4
# How much longer than its checked launch a variant may take in a batch, on top of the timeout.
_SLACK = 10
# How long to wait while another ptxlab of this user is measuring on the same card.
_TURN_SECONDS = 24 * 3600


@dataclass(frozen=True)
class _Checked:
    """A variant that gave the right results. `seconds` is how long that took."""

    index: int
    trial: Trial
    timed: Timed
    seconds: float


@contextmanager
def turn_on(context: Context, announce: Announce) -> Iterator[GpuDevice]:
    """The card, once no other ptxlab of this user is measuring on it."""
    announce("waiting for the GPU", _TURN_SECONDS)
    turn = Path(tempfile.gettempdir(), f"ptxlab-{os.getuid()}-{context.card.uuid}.lock")
    with locked(turn), GpuDevice(context) as device:
        yield device


def attempt(
    context: Context, announce: Announce, variants: Variants, indices: list[int], singly: bool
) -> Measurement:
    """With `singly`, each timed launch is announced by itself, so that a rare fault finds its variant."""
    with turn_on(context, announce) as device:
        bench = _Bench(device, announce, variants)
        right = [checked for index in indices if (checked := bench.check(index))]
        right.sort(key=lambda checked: checked.index)
        while right and not (twin := bench.check(right[0].index)):
            del right[0]
        if right and twin:
            bench.measurement.timing = bench.time(right, twin, singly)
        announce("cleaning up")
        return bench.measurement


class _Bench:
    """The variants and their buffers on the card."""

    def __init__(self, device: GpuDevice, announce: Announce, variants: Variants) -> None:
        self._device, self._announce, self._variants = device, announce, variants
        self._memory = Memory(device)
        self._placements: dict[Trial, Placement] = {}
        self._right: dict[Trial, list[list[Copy]]] = {}
        self._changed_inputs: dict[Copy, None] = {}
        self.measurement = Measurement(device.context.card)

    def check(self, index: int) -> _Checked | None:
        """Load a variant and run it once on poisoned outputs. None, with the reason noted, if it fails."""
        try:
            return self._checked(index)
        except DeviceLost:
            raise
        except (RowError, UsageError) as error:
            self.measurement.failures[index] = error if isinstance(error, RowError) else RowError(str(error))
            return None

    def _checked(self, index: int) -> _Checked:
        self._announce("making the case")
        trials = self._variants.trials(index)
        for trial in trials:
            if trial not in self._placements:
                self._placements[trial] = self._memory.place(trial.launches)
        launches = trials[-1].launches

        self._announce(f"compiling {kernels_of(launches)}", culprit=index)
        module = self._device.load(self._variants.ptx[index])
        kernels = [module.kernel(name) for name in {launch.kernel for launch in launches}]
        figures = (max(k.attribute(name) for k in kernels) for name in ("NUM_REGS", "LOCAL_SIZE_BYTES"))
        self.measurement.loaded.setdefault(index, Loaded(module.jit_ms, module.log, *figures))
        return [self._run(index, module, trial) for trial in trials][-1]

    def _run(self, index: int, module: GpuModule, trial: Trial) -> _Checked:
        """Run a trial once and check it. Memory is then as it was before."""
        memory, placement = self._memory, self._placements[trial]
        launchers = placement.launchers(module, trial.launches)
        initial = {name: self._device.read(v.start, v.size) for name, v in module.variables.items()}
        start = time.perf_counter()
        try:
            for launch, launcher in zip(trial.launches, launchers, strict=True):
                self._announce(f"running {launch.kernel}", self._variants.settings.timeout, index)
                launcher()
                self._device.context.wait()
            seconds = time.perf_counter() - start
            self._announce("checking the output")
            changed = memory.changed(placement, trial.launches)
            self._verify(trial, placement, changed)
        finally:
            memory.reset(placement)
        self._changed_inputs |= dict.fromkeys(memory.pristine(placement, set(changed) - trial.outputs))
        variables = self._changed_variables(module, initial)

        def run() -> None:
            for launcher in launchers:
                launcher()

        timed = Timed(run, lambda: memory.restore([*self._changed_inputs, *variables]))
        return _Checked(index, trial, timed, seconds)

    def _changed_variables(self, module: GpuModule, initial: dict[str, Bytes]) -> list[Copy]:
        """Copies of the initial values of those variables that the kernels have changed, now reset."""
        copies = []
        for name, variable in module.variables.items():
            if not np.array_equal(self._device.read(variable.start, variable.size), initial[name]):
                self._device.write(variable.start, initial[name])
                copies.append(self._memory.keep(variable.start, variable.size))
        return copies

    def _verify(self, trial: Trial, placement: Placement, changed: list[Blob]) -> None:
        """Output equal to one that passed is right, which the card can tell far faster than NumPy."""
        addresses = [placement.addresses[blob] for blob in changed]
        right = self._right.setdefault(trial, [])
        for snapshot in right:
            if [copy.address for copy in snapshot] == addresses and not any(self._memory.differ(snapshot)):
                return
        before = {blob: blob.data for blob in changed}
        try:
            for blob in changed:
                blob.data = placement.download(blob)
            trial.check()
        finally:
            for blob, data in before.items():
                blob.data = data
        if len(right) < _SNAPSHOTS:
            right.append(
                [self._memory.keep(placement.addresses[blob], padded(blob.data.size)) for blob in changed]
            )

    def time(self, right: list[_Checked], twin: _Checked, singly: bool) -> Timing:
        settings, sampled = self._variants.settings, [*right, twin]
        watch = Stopwatch(self._device, settings.l2 == "cold")

        def timer(order: NDArray[np.intp]) -> tuple[Floats, Floats]:
            queue = [sampled[place] for place in order]

            def announce(part: slice) -> None:
                batch = queue[part]
                seconds = settings.timeout + _SLACK * sum(variant.seconds for variant in batch)
                self._announce("a timed launch", seconds, batch[0].index if len(batch) == 1 else None)

            return watch.time([variant.timed for variant in queue], announce)

        if singly:
            watch.batch = 1
        min_clock = settings.min_clock * self.measurement.card.clock_mhz
        rounds = Rounds(timer, len(sampled), min_clock, np.random.default_rng())
        settled = rounds.warm_up()
        self._announce("calibrating the timer")
        overhead = watch.typical_us(Timed(lambda: None, lambda: self._memory.restore(self._changed_inputs)))
        samples = rounds.sample(overhead, settings.intervals)

        self._announce("timing the uploads")
        uploads = {}
        for trial in dict.fromkeys(variant.trial for variant in right):
            placement = self._placements[trial]
            if copies := [blob for blob in placement.addresses if blob.read_only and blob.data.size]:
                reading = watch.typical_us(Timed(self._memory.uploader(placement, copies)))
                uploads[trial] = float(net(np.array(reading), overhead))
        upload_us = {variant.index: uploads[variant.trial] for variant in right if variant.trial in uploads}
        return Timing(
            [variant.index for variant in right], samples, settled, tick(samples.readings), upload_us
        )
