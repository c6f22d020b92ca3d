"""The worker's side of timing programs. A sample is one whole run, and its time the sum of its launches.

Launches are not replayed, since a program's next one may depend on what the last computed. Each row's code is
linked once, and its variables are put back before each run.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Bytes
from ptxlab.errors import RowError, UsageError
from ptxlab.gpu.attempt import turn_on
from ptxlab.gpu.context import Context
from ptxlab.gpu.device import GpuDevice, GpuModule
from ptxlab.gpu.measurement import Loaded, Measurement, Settings, Share, Timing
from ptxlab.gpu.records import Announce, DeviceLost, GpuError
from ptxlab.gpu.rounds import Rounds, net
from ptxlab.gpu.stopwatch import ATTEMPTS, NOT_QUEUED, Stopwatch, Timed, tick
from ptxlab.hosting.channel import Host
from ptxlab.hosting.on_gpu import GpuMachine, Reading, kernels_output, printed_to
from ptxlab.hosting.serving import Conditions, Outcome, serve
from ptxlab.statistics import Floats
from ptxlab.toolchains.offload.image import DeviceImage

# A run costs far more than its kernels do, so a program gets more time than a case, and no repeats.
SECONDS_PER_ROW = 3.0
# On top of a program's own limit, which ends it first.
_GRACE_SECONDS = 30.0


@dataclass(frozen=True)
class Program:
    """One row. Its functions go to the worker, so they must be picklable.

    `installed` gives the command and its conditions for one run. `judge` says what is wrong with a run, if
    anything is. `names` has the name in the results of each entry in the image. With `is_whole`, the image is
    one module that needs no linking, and is compiled as the kernels of a case are.
    """

    installed: Callable[[], AbstractContextManager[tuple[list[str], Conditions]]]
    judge: Callable[[Outcome[object]], RowError | None]
    image: DeviceImage
    names: dict[str, str]
    is_whole: bool = False


@dataclass(frozen=True)
class Programs:
    rows: Sequence[Program]
    settings: Settings


def run_once(context: Context, announce: Announce, program: Program, settings: Settings) -> Outcome[Reading]:
    with turn_on(context, announce) as device, kernels_output() as output:
        bench = _Bench(device, announce, Programs([program], settings), output)
        return bench.run(bench.load(0), None)


def attempt(
    context: Context, announce: Announce, programs: Programs, indices: list[int], singly: bool
) -> Measurement:
    """Each launch is announced by itself, so `singly` changes nothing."""
    with turn_on(context, announce) as device, kernels_output() as output:
        bench = _Bench(device, announce, programs, output)
        right = sorted(filter(None, map(bench.check, indices)), key=lambda row: row.index)
        while right and not bench.measurement.timing:
            if twin := bench.check(right[0].index):
                bench.time(right, twin)
            right = [row for row in right if row.index not in bench.measurement.failures]
        announce("cleaning up")
        return bench.measurement


@dataclass(frozen=True)
class _Row:
    """A program with its code on the card. `initial` has the first value of each variable, by address."""

    index: int
    program: Program
    module: GpuModule
    initial: dict[int, Bytes]


@dataclass
class _Sample:
    clock_mhz: float
    times_us: dict[str, float] = field(default_factory=dict)
    launches: Counter[str] = field(default_factory=Counter)


class _Spoilt(Exception):
    """A row has failed while the rows were being timed."""


class _Bench:
    def __init__(self, device: GpuDevice, announce: Announce, programs: Programs, output: IO[bytes]) -> None:
        self._device, self._announce, self._programs, self._output = device, announce, programs, output
        self._readings: list[float] = []
        self.measurement = Measurement(device.context.card)

    def load(self, index: int) -> _Row:
        program = self._programs.rows[index]
        self._announce("linking the device code", culprit=index)
        image = program.image
        module = self._device.load(image.own) if program.is_whole else self._device.link(image.modules)
        kernels = [module.kernel(name) for name in program.image.kernels]
        figures = (
            max((k.attribute(n) for k in kernels), default=0) for n in ("NUM_REGS", "LOCAL_SIZE_BYTES")
        )
        self.measurement.loaded.setdefault(index, Loaded(module.jit_ms, module.log, *figures))
        initial = {v.start: self._device.read(v.start, v.size) for v in module.variables.values()}
        return _Row(index, program, module, initial)

    def check(self, index: int) -> _Row | None:
        """Load a row and run it once. None, with the reason noted, if it fails."""
        try:
            self.run(row := self.load(index), None)
        except (RowError, UsageError) as error:
            self._note(index, error)
            return None
        return row

    def _note(self, index: int, error: RowError | UsageError) -> None:
        if isinstance(error, DeviceLost):
            raise error
        self.measurement.failures[index] = error if isinstance(error, RowError) else RowError(str(error))

    def run(self, row: _Row, watch: Stopwatch | None) -> Outcome[Reading]:
        """Raises whatever the row's judge finds."""
        with row.program.installed() as (command, conditions):
            outcome = self._serve(row, command, conditions, watch)
        failure = outcome.failure
        if isinstance(failure, DeviceLost):
            raise failure
        if failure and isinstance(failure.__cause__, GpuError):
            raise failure.__cause__
        if error := row.program.judge(outcome):
            raise error
        return outcome

    def _serve(
        self, row: _Row, command: list[str], conditions: Conditions, watch: Stopwatch | None
    ) -> Outcome[Reading]:
        program, device, seconds = row.program, self._device, conditions.seconds
        running = partial(
            self._announce, "running the program", seconds and seconds + _GRACE_SECONDS, row.index
        )

        def launcher(host: Host, name: str, queue: Callable[[], None]) -> Reading:
            self._announce(
                f"running {program.names.get(name, name)}", self._programs.settings.timeout, row.index
            )
            try:
                if watch:
                    return watch.once(queue)
                queue()
                device.context.wait()
                return None
            except DeviceLost as error:
                raise DeviceLost(f"in kernel {program.names.get(name, name)}: {error}") from None
            finally:
                running()
                if text := printed_to(self._output):
                    host.print(text)

        running()
        for address, value in row.initial.items():
            device.write(address, value)
        try:
            return serve(
                command, conditions, lambda _, host: GpuMachine(device, row.module, partial(launcher, host))
            )
        finally:
            device.free_all()

    def time(self, right: list[_Row], twin: _Row) -> None:
        """Leaves the measurement without a timing if a row fails on the way."""
        settings, rows = self._programs.settings, [*right, twin]
        watch, taken = Stopwatch(self._device, settings.l2 == "cold"), list[_Sample]()
        self._announce("calibrating the timer")
        overhead = watch.typical_us(Timed(lambda: None))

        def timer(order: NDArray[np.intp]) -> tuple[Floats, Floats]:
            taken.extend(new := [self._sample(rows[place], watch, overhead) for place in order])
            return np.array([sum(s.times_us.values()) for s in new]), np.array([s.clock_mhz for s in new])

        min_clock = settings.min_clock * self.measurement.card.clock_mhz
        rounds = Rounds(timer, len(rows), min_clock, np.random.default_rng())
        try:
            settled = rounds.warm_up()
            taken.clear()
            samples = rounds.sample(0, settings.intervals, max_repeats=1, seconds_per_variant=SECONDS_PER_ROW)
        except _Spoilt:
            return
        shares = {
            name: Share(
                np.reshape([sample.times_us.get(name, 0.0) for sample in taken], samples.readings.shape),
                np.reshape([float(sample.launches[name]) for sample in taken], samples.readings.shape),
            )
            for name in dict.fromkeys(name for sample in taken for name in sample.launches)
        }
        indices, step = [row.index for row in right], tick(np.array(self._readings))
        self.measurement.timing = Timing(indices, samples, settled, step, shares=shares)

    def _sample(self, row: _Row, watch: Stopwatch, overhead_us: float) -> _Sample:
        """A run in which a gate gave up is made again."""
        for _ in range(ATTEMPTS):
            try:
                launches = self.run(row, watch).launches
            except RowError as error:
                self._note(row.index, error)
                raise _Spoilt from None
            if all(launch.counts for launch in launches):
                break
        else:
            raise GpuError(NOT_QUEUED)
        readings, clocks = np.array([launch.counts for launch in launches]).T
        self._readings += readings.tolist()
        times = net(readings, overhead_us)
        sample = _Sample(float(np.average(clocks, weights=times)))
        for launch, time in zip(launches, times.tolist(), strict=True):
            name = row.program.names.get(launch.kernel, launch.kernel)
            sample.times_us[name] = sample.times_us.get(name, 0.0) + time
            sample.launches[name] += 1
        return sample
