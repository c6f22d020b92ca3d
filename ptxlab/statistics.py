"""Intervals for times and for their ratios, shared by the stopping rule and by comparisons.

A kernel's time is the trimmed mean of its samples' logarithms, and a ratio is that of two such times. The
error comes from how far each round moved each time (Yuen's method for dependent samples, with rounds as
clusters): what a round does to both sides cancels. This assumes that what is left is independent from round
to round. Errors that last a whole run, such as where a module lies in memory, are covered by a floor added to
the interval.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The chance that any interval of one comparison, however many it has, misses its true ratio.
FALSE_ALARM_RATE = 0.01
# Two kernels are the same when the interval of their ratio holds 1 and lies within this share of it.
SAME_WITHIN = 0.02
# Cut from each end before averaging. A fifth survives preemptions and costs 15% more samples on normal noise.
TRIM = 0.2
# The floor for two loads of the same code in one run. docs/timing.md has the measurement behind it.
PLACEMENT_FLOOR = 0.002
# Added to the floor of times from separate runs, whose buffers, clocks and temperatures differ.
BETWEEN_RUNS_FLOOR = 0.01


@dataclass(frozen=True)
class Estimate:
    """Logarithms, with their standard errors and degrees of freedom."""

    value: Floats
    error: Floats
    freedom: Floats

    def margin(self, miss_rate: float) -> Floats:
        """Half-widths of intervals that miss this often."""
        from scipy.special import stdtrit

        freedoms, back = np.unique(self.freedom, return_inverse=True)
        return -stdtrit(freedoms, miss_rate / 2)[back].reshape(self.error.shape) * self.error

    def mean(self, which: NDArray[np.intp]) -> Estimate:
        """The average of some independent estimates, with Satterthwaite's degrees of freedom."""
        shares, freedoms = (self.error[which] / len(which)) ** 2, self.freedom[which]
        freedom = shares.sum() ** 2 / (shares**2 / freedoms).sum() if shares.any() else freedoms.min()
        return Estimate(*np.array([[self.value[which].mean()], [np.sqrt(shares.sum())], [freedom]]))


@dataclass(frozen=True)
class Series:
    """All that a comparison needs of some kernels' samples, with a row for each kernel.

    `influence` has a column for each round: how far that round moved `log_time`. Their squares sum to its
    variance.
    """

    log_time: Floats
    influence: Floats
    freedom: Floats

    @classmethod
    def of(cls, samples: Sequence[tuple[Floats, NDArray[np.intp]]], rounds: int) -> Series:
        """From each kernel's times, and the round of each time. A kernel needs samples in two rounds."""
        log_time, influence, freedom = zip(*(_summary(*kernel, rounds) for kernel in samples), strict=True)
        return cls(np.array(log_time), np.array(influence), np.array(freedom, float))

    def __getitem__(self, rows: int | slice | NDArray[np.intp] | tuple[slice | None, ...]) -> Series:
        return Series(self.log_time[rows], self.influence[rows], self.freedom[rows])

    def alone(self) -> Estimate:
        return Estimate(self.log_time, np.linalg.norm(self.influence, axis=-1), self.freedom)

    def over(self, baseline: Series, interleaved: bool | NDArray[np.bool_] = True) -> Estimate:
        """Log-ratios, row by row. Only interleaved rows have rounds in common."""
        rounds = min(self.influence.shape[-1], baseline.influence.shape[-1])
        common = np.einsum("...k,...k", self.influence[..., :rounds], baseline.influence[..., :rounds])
        variance = self.alone().error ** 2 + baseline.alone().error ** 2 - 2 * common * interleaved
        freedom = np.minimum(self.freedom, baseline.freedom)
        return Estimate(self.log_time - baseline.log_time, np.sqrt(np.maximum(variance, 0)), freedom)


def _summary(times: Floats, round_of: NDArray[np.intp], rounds: int) -> tuple[float, Floats, int]:
    logs = np.log(times)
    cut = int(len(logs) * TRIM)
    inner = np.sort(logs)[cut : len(logs) - cut]
    winsorised = logs.clip(inner[0], inner[-1])
    units = min(len(inner), len(np.unique(round_of)))
    influence = np.bincount(round_of, winsorised - winsorised.mean(), rounds) / len(inner)
    return inner.mean(), influence * np.sqrt(units / (units - 1)), units - 1


def miss_rate(intervals: int) -> float:
    """How often each of this many intervals may miss, for all to hold together (Bonferroni)."""
    return FALSE_ALARM_RATE / max(intervals, 1)


def noise_floor(time: Floats, tick: float, twin: Estimate) -> Floats:
    """The log-ratio that kernels of these durations may show with no difference in their code.

    `tick` is the timer's step, which no number of samples is sure to average away. `twin` is a kernel against
    a second load of itself in the same rounds: where chance does not explain it, it raises the floor.
    """
    apart = abs(twin.value) * (abs(twin.value) > twin.margin(FALSE_ALARM_RATE))
    return np.maximum(PLACEMENT_FLOOR, apart) + tick / 2 / time


def judge(ratios: Estimate, floor: Floats, intervals: int) -> dict[str, Floats | NDArray[np.str_]]:
    """Each ratio of times with its interval and verdict, as one of `intervals` that must hold together."""
    margin = ratios.margin(miss_rate(intervals)) + floor
    low, high = np.exp(ratios.value - margin), np.exp(ratios.value + margin)
    narrow = (low >= 1 - SAME_WITHIN) & (high <= 1 + SAME_WITHIN)
    verdict = np.select([high < 1, low > 1, narrow], ["faster", "slower", "same"], "undecided")
    return {"ratio": np.exp(ratios.value), "lo": low, "hi": high, "verdict": verdict}
