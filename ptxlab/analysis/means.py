"""Each variant's geometric mean: its interval across benchmarks, what sways it, and what it leaves out."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptxlab.analysis.pairing import OF_BASELINE, VARIANT
from ptxlab.analysis.rows import Flags
from ptxlab.statistics import SAME_WITHIN, Floats

DOWN, UP = ("faster", "smaller"), ("slower", "larger")
_COUNTS = {"lower": DOWN, "same": ("same",), "higher": UP, "undecided": ("undecided",)}
_HEAD = [*VARIANT, "variant", "baseline"]
# A benchmark is named where a mean is this much higher or lower without it.
INFLUENCE = 0.03
# A ratio of times nearer to 1 than this is neither faster nor slower, however well it was measured.
LEAST_DIFFERENCE = 0.01
_RESAMPLES = 4000
_Z_95 = 1.96
# With more benchmarks than this, resampled means are as good as normal, and slow to draw.
_MOST_RESAMPLED = 200
_ROUNDING = 1e-12

# A frame in the making.
Columns = dict[str, NDArray[np.generic]]
# The error, measured or predicted, of a weighted mean of the logarithms of the ratios at some positions.
Noise = Callable[[NDArray[np.intp], Floats], float]


class Mean(NamedTuple):
    """A row of `Comparison.means`; docs/compare.md describes the fields."""

    toolchain: str
    opt: str
    aggregates: str
    passes: str
    variant: str
    baseline: str
    gpu: str | None
    benchmarks: int
    families: int
    unchecked: int
    lower: int
    same: int
    higher: int
    undecided: int
    total: float
    baseline_total: float
    left_out: dict[str, str]
    influential: dict[str, float]
    ratio: float = math.nan
    lo: float = math.nan
    hi: float = math.nan
    verdict: str | None = None
    min: float = math.nan
    max: float = math.nan
    noise_lo: float = math.nan
    noise_hi: float = math.nan

    @property
    def key(self) -> tuple[str, ...]:
        return self.toolchain, self.opt, self.aggregates, self.passes

    @classmethod
    def of(cls, means: pd.DataFrame) -> list[Mean]:
        read = map(cls._make, means.itertuples(index=False, name=None))
        return [mean if mean.benchmarks else mean._replace(verdict=None) for mean in read]  # not pandas' NaN


def geometric_means(
    ratios: Columns, fair: Flags, skipped: Columns, noise: Noise, pairwise: bool
) -> tuple[Flags, list[Mean]]:
    """Which ratios enter a mean, and each variant's mean: for times, on each GPU model apart.

    A pair that is not `fair` stays out. So does a zero, which has no logarithm; the counts and totals still
    cover it. A variant with nothing to enter does not empty the others' means.
    """
    ratio, value, base = (ratios[name].astype(float) for name in ("ratio", "value", "baseline_value"))
    binding = set() if pairwise else set(ratios["variant"][fair])
    absent, zeros = _LeftOut(binding), _LeftOut(binding)
    absent.add(skipped, skipped["reason"], np.ones(len(skipped["reason"]), bool))
    absent.add(ratios, ratios["note"], ~fair)
    zeros.add(ratios, np.where(value <= 0, "zero", OF_BASELINE + "zero"), fair & ((value <= 0) | (base <= 0)))

    names, families = ratios["benchmark"], ratios["family"]
    tallies = {column: np.isin(ratios["verdict"], words) for column, words in _COUNTS.items()}
    timed, predicted = "gpu" in ratios, "bottleneck" in ratios
    groups: dict[tuple[str, str | None], list[int]] = {}
    for place, group in enumerate(zip(ratios["variant"], _cards(ratios), strict=True)):
        groups.setdefault(group, []).append(place)
    in_mean, means = np.zeros(len(ratio), bool), []
    for (variant, gpu), members in groups.items():
        uncounted = absent.of(variant)
        left_out = zeros.of(variant) | uncounted
        counted = np.array([n for n in members if names[n] not in uncounted], np.intp)
        entered = np.array([n for n in members if names[n] not in left_out], np.intp)
        in_mean[entered] = True
        mean = Mean(
            **{column: ratios[column][members[0]] for column in _HEAD},
            **{column: which[counted].sum() for column, which in tallies.items()},
            gpu=gpu,
            benchmarks=len(entered),
            families=len(set(families[entered])),
            unchecked=int(ratios["unchecked"][entered].sum()),
            # Costs of different benchmarks have no common scale.
            total=math.nan if predicted else value[counted].sum(),
            baseline_total=math.nan if predicted else base[counted].sum(),
            left_out=left_out,
            influential={},
        )
        if len(entered):
            # A sweep counts once. Where it is all that there is, its points stand in for benchmarks.
            units = families[entered] if mean.families > 1 else names[entered]
            mean = _averaged(mean, ratio[entered], units, entered, noise, timed, predicted)
        means.append(mean)
    return in_mean, means


def verdict(ratio: float, lo: float, hi: float, of_speed: bool) -> str:
    """A difference in speed is named only where it is certain and large enough to matter."""
    is_certain = hi < 1 - _ROUNDING or lo > 1 + _ROUNDING
    if is_certain and (not of_speed or abs(ratio - 1) >= LEAST_DIFFERENCE):
        for_speed, for_count = DOWN if hi < 1 else UP
        return for_speed if of_speed else for_count
    return "same" if lo >= 1 - SAME_WITHIN and hi <= 1 + SAME_WITHIN else "undecided"


def _cards(ratios: Columns) -> list[str | None]:
    if "gpu" not in ratios:
        return [None] * len(ratios["ratio"])
    pairs = zip(ratios["gpu"], ratios["baseline_gpu"], strict=True)
    return [own if own == theirs else f"{own} against {theirs}" for own, theirs in pairs]


def _averaged(
    mean: Mean,
    ratios: Floats,
    units: NDArray[np.generic],
    places: NDArray[np.intp],
    noise: Noise,
    timed: bool,
    predicted: bool,
) -> Mean:
    unit, names = pd.factorize(units)
    sizes = np.bincount(unit)
    logs = np.bincount(unit, np.log(ratios)) / sizes
    centre, margin = logs.mean(), noise(places, 1 / (len(names) * sizes[unit]))
    lo, hi = _across_benchmarks(logs)
    if predicted:  # whatever part of the model's error differs between benchmarks is in their spread already
        lo, hi = np.exp([min(lo, centre - margin), max(hi, centre + margin)])
    else:
        lo, hi = np.exp([lo - margin, hi + margin])
    shifts = (centre - logs) / max(len(logs) - 1, 1)
    strong = np.flatnonzero(abs(shifts) >= math.log1p(INFLUENCE))
    strongest_first = strong[np.argsort(-abs(shifts[strong]), kind="stable")]
    return mean._replace(
        ratio=math.exp(centre), lo=lo, hi=hi, min=ratios.min(), max=ratios.max(),
        verdict=verdict(math.exp(centre), lo, hi, of_speed=timed or predicted),
        noise_lo=math.exp(centre - margin), noise_hi=math.exp(centre + margin),
        influential={str(names[n]): math.exp(centre + shifts[n]) for n in strongest_first},
    )  # fmt: skip


def _across_benchmarks(logs: Floats) -> Floats:
    """The ends of a 95% percentile bootstrap interval for the mean of `logs`, whatever their order.

    Plain percentiles are too narrow for few benchmarks, so they are moved outwards to where Student's t
    would put them. Its quantile comes from the first term of its expansion about the normal one.
    """
    count = len(logs)
    if count == 1:
        return logs.repeat(2)
    reach = (_Z_95 + (_Z_95**3 + _Z_95) / (4 * (count - 1))) * math.sqrt(count / (count - 1))
    if count > _MOST_RESAMPLED:
        return logs.mean() + np.array([-reach, reach]) * logs.std() / math.sqrt(count)
    tail = math.erfc(reach / math.sqrt(2)) / 2
    return np.quantile(_resamples(count) @ np.sort(logs), [tail, 1 - tail])


@lru_cache(maxsize=16)
def _resamples(count: int) -> Floats:
    """Each benchmark's share of each resample. NumPy keeps RandomState's numbers the same in all releases."""
    drawn = np.random.RandomState(0).randint(count, size=(_RESAMPLES, count))
    drawn += count * np.arange(_RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) / count


class _LeftOut:
    """What to leave out of each variant's mean, and why. What a `binding` variant lacks, all lack."""

    def __init__(self, binding: set[str]) -> None:
        self._binding = binding
        self._own: dict[str, dict[str, str]] = {}
        self._common: dict[str, str] = {}

    def add(self, pairs: Columns, reasons: NDArray[np.generic], which: Flags) -> None:
        columns = (pairs["benchmark"], pairs["variant"], pairs["baseline"], reasons)
        for benchmark, variant, baseline, why in zip(*(own[which].tolist() for own in columns), strict=True):
            culprit = baseline if why.startswith(OF_BASELINE) else variant
            reason = f"{culprit}: {why.removeprefix(OF_BASELINE)}"
            self._own.setdefault(variant, {})[benchmark] = reason
            if variant in self._binding:
                self._common.setdefault(benchmark, reason)

    def of(self, variant: str) -> dict[str, str]:
        return self._common | self._own.get(variant, {})
