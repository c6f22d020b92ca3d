"""One attempt at a contest, in the worker: load and check each variant, then time those that are right."""

from __future__ import annotations

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob
from ptxlab.errors import CompileError, RowError, UsageError
from ptxlab.gpu.contest import Contest, Loaded, Outcome, Timing, Trial
from ptxlab.gpu.device import Device
from ptxlab.gpu.memory import Buffer, Memory, Placed
from ptxlab.gpu.records import Announce, DeviceLost
from ptxlab.gpu.rounds import Rounds
from ptxlab.gpu.stopwatch import Enqueue, Stopwatch, tick
from ptxlab.statistics import Floats

# Right outputs kept on the card for each trial. Compilers round in few ways, but atomics can differ each run.
_SNAPSHOTS = 4
# How much longer than its checked launch a variant may take in a batch, on top of the timeout.
_SLACK = 10
_LOCK_POLL = 0.05


@dataclass(frozen=True)
class _Entrant:
    index: int
    enqueue: Enqueue
    seconds: float


def run(device: Device, announce: Announce, contest: Contest, entrants: list[int], singly: bool) -> Outcome:
    """With `singly`, each timed launch is announced by itself, so that a rare fault finds its variant."""
    with _turn(device, announce), ExitStack() as owner:
        heat = _Heat(device, announce, contest, owner)
        admitted = [entrant for index in entrants if (entrant := heat.admit(index))]
        admitted.sort(key=lambda entrant: entrant.index)
        while admitted and not (twin := heat.admit(admitted[0].index)):
            del admitted[0]
        if admitted and twin:
            heat.outcome.timing = heat.time([*admitted, twin], singly)
        announce("cleaning up")
        return heat.outcome


@contextmanager
def _turn(device: Device, announce: Announce) -> Iterator[None]:
    """Wait until no other ptxlab of this user is measuring on this card."""
    with Path(tempfile.gettempdir(), f"ptxlab-{os.getuid()}-{device.card.uuid}.lock").open("a") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            announce("waiting for the GPU")
            time.sleep(_LOCK_POLL)
        yield


class _Heat:
    def __init__(self, device: Device, announce: Announce, contest: Contest, owner: ExitStack) -> None:
        self._device, self._announce, self._contest, self._owner = device, announce, contest, owner
        self._memory = Memory(device, owner)
        self._placed: dict[Trial, Placed] = {}
        self._right: dict[Trial, list[dict[Buffer, int]]] = {}
        self._changed_inputs: dict[Buffer, None] = {}
        self.outcome = Outcome(device.card)

    def admit(self, index: int) -> _Entrant | None:
        """Load a variant and run it once on poisoned outputs. None, with the reason noted, if it fails."""
        try:
            return self._checked(index)
        except DeviceLost:
            raise
        except (RowError, UsageError) as error:
            self.outcome.failures[index] = error if isinstance(error, RowError) else CompileError(str(error))
            return None

    def _checked(self, index: int) -> _Entrant:
        self._announce("making the case")
        trial = self._contest.trial(index)
        if trial not in self._placed:
            self._placed[trial] = self._memory.place(trial.launch)
        placed, name = self._placed[trial], trial.launch.kernel

        self._announce(f"compiling {name}", culprit=index)
        module = self._device.load(self._contest.ptx[index], self._owner)
        kernel = module.kernel(name)
        figures = kernel.attribute("NUM_REGS"), kernel.attribute("LOCAL_SIZE_BYTES")
        self.outcome.loaded.setdefault(index, Loaded(module.jit_ms, module.log, *figures))
        placed.fit(kernel)

        self._announce(f"running {name}", self._contest.settings.timeout, index)
        start = time.perf_counter()
        self._memory.restore(placed.buffers.values(), guards=True)
        placed.enqueue(kernel)
        self._device.wait()
        seconds = time.perf_counter() - start

        self._announce("checking the output")
        try:
            changed = self._memory.changed(placed)
            self._verify(trial, placed, changed)
        finally:
            self._memory.restore(placed.buffers.values(), guards=True)
        self._changed_inputs |= {placed.buffers[blob]: None for blob in changed if blob not in trial.outputs}
        return _Entrant(index, partial(placed.enqueue, kernel), seconds)

    def _verify(self, trial: Trial, placed: Placed, changed: list[Blob]) -> None:
        """Output equal to one that passed is right, which the card can tell far faster than NumPy."""
        buffers = [placed.buffers[blob] for blob in changed]
        right = self._right.setdefault(trial, [])
        if any(list(snapshot) == buffers and self._memory.matches(snapshot) for snapshot in right):
            return
        before = {blob: blob.data for blob in changed}
        try:
            for blob in changed:
                blob.data = placed.download(blob)
            trial.check()
        finally:
            for blob, data in before.items():
                blob.data = data
        if len(right) < _SNAPSHOTS:
            right.append(self._memory.snapshot(buffers))

    def time(self, entrants: list[_Entrant], singly: bool) -> Timing:
        settings, device = self._contest.settings, self._device
        restore = partial(self._memory.restore, self._changed_inputs)
        watch = Stopwatch(device, self._owner, restore, settings.l2 == "cold")

        def timer(order: NDArray[np.intp]) -> tuple[Floats, Floats]:
            queue = [entrants[place] for place in order]

            def announce(part: slice) -> None:
                batch = queue[part]
                seconds = settings.timeout + _SLACK * sum(entrant.seconds for entrant in batch)
                self._announce("a timed launch", seconds, batch[0].index if len(batch) == 1 else None)

            return watch.time([entrant.enqueue for entrant in queue], announce)

        if singly:
            watch.batch = 1
        rounds = Rounds(
            timer, len(entrants), settings.min_clock * device.card.clock_mhz, np.random.default_rng()
        )
        settled = rounds.warm_up()
        self._announce("calibrating the timer")
        samples = rounds.sample(watch.overhead_us(), settings.intervals)
        return Timing([entrant.index for entrant in entrants[:-1]], samples, settled, tick(samples.readings))
