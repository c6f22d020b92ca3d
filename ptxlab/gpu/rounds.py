"""When to start counting and when to stop: pure logic over a timer, so that it is tested without a GPU.

A round times every variant, in a fresh random order: long kernels once, short ones several times. Sampling
stops on the width of the intervals and never on where they lie, so stopping early does not favour any
verdict.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ptxlab import statistics
from ptxlab.gpu.records import GpuError
from ptxlab.statistics import Floats, Series

# Times the variants with these indices, in this order, and gives microseconds and the clock in MHz for each.
Timer = Callable[[NDArray[np.intp]], tuple[Floats, Floats]]

# Warm-up ends when two windows in a row agree on the clock and on a round's time.
WINDOW_SECONDS = 0.01
SETTLED_WITHIN = 0.02
WARM_UP_SECONDS = 1.0

# Events jitter by about 0.6 µs whatever they time. A kernel shorter than this is repeated within a round
# until its share of the round is as steady as one sample of this length.
STEADY_US = 100.0
MAX_REPEATS = 64

# The sampling error to reach. With the noise floor on top, an interval is then within ±1%.
TARGET_MARGIN = 0.007
# Fewer rounds than this give a variance too unsure to stop on.
MIN_ROUNDS = 20
# Kernels so slow that they run out of time still get these, and a wider interval.
FEWEST_ROUNDS = 10
MAX_ROUNDS = 400
SECONDS_PER_VARIANT = 0.15
# The rule is asked each time the rounds have grown by this factor: few looks, and little overshoot.
_GROWTH = 1.2


class Throttled(GpuError):
    """Too few samples were taken at a proper clock."""


def net(readings: Floats, overhead_us: float) -> Floats:
    """Readings less the timer's overhead. Jitter must not turn the shortest of them negative."""
    return np.maximum(readings - overhead_us, readings / 10)


@dataclass(frozen=True)
class Samples:
    """Every sample as the timer gave it, in matrices with a row for each round, in the order taken.

    `overhead_us` is what the timer reads with nothing to time, and comes off each reading.
    A sample counts if its clock reached `min_clock`.
    """

    variants: NDArray[np.intp]
    readings: Floats
    clocks: Floats
    overhead_us: float
    min_clock: float

    @property
    def times(self) -> Floats:
        return net(self.readings, self.overhead_us)

    @property
    def kept(self) -> NDArray[np.bool_]:
        return self.clocks >= self.min_clock

    def by_variant(self) -> list[tuple[Floats, NDArray[np.intp]]]:
        """Each variant's times that count, and the round of each."""
        kept = self.kept
        variants, times, rounds = self.variants[kept], self.times[kept], np.nonzero(kept)[0]
        ends = np.bincount(variants, minlength=self.variants.max() + 1).cumsum()
        return [(times[own], rounds[own]) for own in np.split(variants.argsort(kind="stable"), ends[:-1])]

    def fewest_rounds(self) -> int:
        """In how many rounds the most throttled variant has a sample that counts."""
        return min(len(np.unique(rounds)) for _, rounds in self.by_variant())

    def series(self) -> Series:
        return Series.of(self.by_variant(), len(self.readings))

    def extended(self, more: Samples) -> Samples:
        return Samples(
            np.vstack([self.variants, more.variants]),
            np.vstack([self.readings, more.readings]),
            np.vstack([self.clocks, more.clocks]),
            self.overhead_us,
            self.min_clock,
        )


class Rounds:
    """`min_clock` is in MHz."""

    def __init__(
        self,
        timer: Timer,
        variants: int,
        min_clock: float,
        rng: np.random.Generator,
        now: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._timer, self._min_clock, self._rng, self._now = timer, min_clock, rng, now
        self._variants = np.arange(variants)
        self._rough_us = np.full(variants, np.inf)

    def _take(self, rounds: int, repeats: NDArray[np.intp] | int = 1, overhead_us: float = 0) -> Samples:
        order = self._rng.permuted(np.tile(self._variants.repeat(repeats), (rounds, 1)), axis=1)
        readings, clocks = (values.reshape(order.shape) for values in self._timer(order.ravel()))
        return Samples(order, readings, clocks.round(), overhead_us, self._min_clock)

    def warm_up(self) -> bool:
        """Run rounds until the card is steady, and say whether it became so."""
        deadline = self._now() + WARM_UP_SECONDS
        before = self._window()
        while True:
            state = self._window()
            settled = state[0] >= self._min_clock and np.allclose(state, before, rtol=SETTLED_WITHIN, atol=0)
            if settled or self._now() >= deadline:
                return bool(settled)
            before = state

    def _window(self) -> tuple[float, float]:
        """The clock, and the time of a round."""
        end = self._now() + WINDOW_SECONDS
        samples = self._take(1)
        while self._now() < end:
            samples = samples.extended(self._take(len(samples.readings)))
        typical = np.median(np.take_along_axis(samples.readings, samples.variants.argsort(axis=1), 1), axis=0)
        self._rough_us = np.minimum(self._rough_us, typical)
        return float(np.median(samples.clocks)), float(typical.sum())

    def sample(
        self,
        overhead_us: float,
        intervals: int,
        max_repeats: int = MAX_REPEATS,
        seconds_per_variant: float = SECONDS_PER_VARIANT,
    ) -> Samples:
        """Rounds until any ratio is narrow enough to be one of `intervals`, or until a limit is reached."""
        repeats = ((STEADY_US / self._rough_us) ** 2).round().clip(1, max_repeats).astype(np.intp)
        start = self._now()
        samples = self._take(FEWEST_ROUNDS, repeats, overhead_us)
        while not precise(samples, intervals):
            done, spent = len(samples.readings), self._now() - start
            affordable = int(done * seconds_per_variant * len(self._variants) / spent)
            more = min(max(MIN_ROUNDS, int(done * _GROWTH)), MAX_ROUNDS, affordable) - done
            if more < 1:
                break
            samples = samples.extended(self._take(more, repeats))
        if samples.fewest_rounds() < FEWEST_ROUNDS / 2:
            raise Throttled(
                f"{(~samples.kept).sum()} of {samples.kept.size} samples were dropped as throttled: the "
                f"clock ran at about {np.median(samples.clocks):.0f} MHz, under the limit of "
                f"{self._min_clock:.0f}. Let the card cool or, if it is locked on purpose, lower --min-clock"
            )
        return samples


def precise(samples: Samples, intervals: int) -> bool:
    """The stopping rule: whether the ratio of every two variants has reached the target."""
    if samples.fewest_rounds() < MIN_ROUNDS:
        return False
    series = samples.series()
    pairs = series[:, None].over(series[None, :])
    return bool(pairs.margin(statistics.miss_rate(intervals)).max() <= TARGET_MARGIN)
