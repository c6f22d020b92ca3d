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
from ptxlab.statistics import SAME_WITHIN, Floats

DOWN, UP = ("faster", "smaller"), ("slower", "larger")
_COUNTS = {"lower": DOWN, "same": ("same",), "higher": UP, "undecided": ("undecided",)}
_HEAD = [*VARIANT, "variant", "baseline"]
# A benchmark is named where a mean is this much higher or lower without it.
INFLUENCE = 0.03
_RESAMPLES = 4000
_Z_95 = 1.96
# With more benchmarks than this, resampled means are as good as normal, and slow to draw.
_MOST_RESAMPLED = 200
_ROUNDING = 1e-12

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

    @classmethod
    def of(cls, means: pd.DataFrame) -> list[Mean]:
        read = map(cls._make, means.itertuples(index=False, name=None))
        return [mean if mean.benchmarks else mean._replace(verdict=None) for mean in read]  # not pandas' NaN


def geometric_means(
    ratios: pd.DataFrame, fair: pd.Series, skipped: pd.DataFrame, noise: Noise, pairwise: bool
) -> tuple[NDArray[np.bool_], pd.DataFrame]:
    """Which ratios enter a mean, and each variant's mean: for times, on each GPU model apart.

    A pair that is not `fair` stays out. So does a zero, which has no logarithm; the counts and totals still
    cover it. A variant with nothing to enter does not empty the others' means.
    """
    has_zero = (ratios["value"] <= 0) | (ratios["baseline_value"] <= 0)
    binding = set() if pairwise else set(ratios["variant"][fair])
    absent = _LeftOut(pd.concat([skipped, ratios.assign(reason=ratios["note"])[~fair]]), binding)
    zero_side = np.where(ratios["value"] <= 0, "zero", OF_BASELINE + "zero")
    zeros = _LeftOut(ratios.assign(reason=zero_side)[fair & has_zero], binding)

    heads = ratios[_HEAD].to_numpy()
    names, families = ratios["benchmark"].to_numpy(object), ratios["family"].to_numpy(object)
    tallies = {column: ratios["verdict"].isin(words).to_numpy() for column, words in _COUNTS.items()}
    ratio, value, base = (ratios[name].to_numpy(float) for name in ("ratio", "value", "baseline_value"))
    unchecked, timed, predicted = ratios["unchecked"].to_numpy(bool), "gpu" in ratios, "bottleneck" in ratios
    groups = ratios.assign(gpu=_cards(ratios) if timed else "").groupby(["variant", "gpu"]).indices
    in_mean, means = np.zeros(len(ratios), bool), []
    for (variant, gpu), members in sorted(groups.items(), key=lambda group: group[1][0]):
        uncounted = absent.of(variant)
        left_out = zeros.of(variant) | uncounted
        counted = members[[name not in uncounted for name in names[members]]]
        entered = members[[name not in left_out for name in names[members]]]
        in_mean[entered] = True
        mean = Mean(
            **dict(zip(_HEAD, heads[members[0]], strict=True)),
            **{column: which[counted].sum() for column, which in tallies.items()},
            gpu=gpu or None,
            benchmarks=len(entered),
            families=len(set(families[entered])),
            unchecked=unchecked[entered].sum(),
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
    return in_mean, pd.DataFrame(means, columns=list(Mean._fields))


def _cards(ratios: pd.DataFrame) -> pd.Series:
    own, theirs = ratios["gpu"], ratios["baseline_gpu"]
    return own.where(own == theirs, own + " against " + theirs)


def _averaged(
    mean: Mean,
    ratios: Floats,
    units: NDArray[np.object_],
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
    if hi < 1 - _ROUNDING or lo > 1 + _ROUNDING:
        for_time, for_count = DOWN if hi < 1 else UP
        verdict = for_time if timed or predicted else for_count
    else:
        verdict = "same" if lo >= 1 - SAME_WITHIN and hi <= 1 + SAME_WITHIN else "undecided"
    shifts = (centre - logs) / max(len(logs) - 1, 1)
    strong = np.flatnonzero(abs(shifts) >= math.log1p(INFLUENCE))
    strongest_first = strong[np.argsort(-abs(shifts[strong]), kind="stable")]
    return mean._replace(
        ratio=math.exp(centre), lo=lo, hi=hi, verdict=verdict, min=ratios.min(), max=ratios.max(),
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


@lru_cache(maxsize=4)
def _resamples(count: int) -> Floats:
    """Each benchmark's share of each resample. NumPy keeps RandomState's numbers the same in all releases."""
    drawn = np.random.RandomState(0).randint(count, size=(_RESAMPLES, count))
    drawn += count * np.arange(_RESAMPLES)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) / count


class _LeftOut:
    """What to leave out of each variant's mean, and why. What a `binding` variant lacks, all lack."""

    def __init__(self, rows: pd.DataFrame, binding: set[str]) -> None:
        self._own: dict[str, dict[str, str]] = {}
        self._common: dict[str, str] = {}
        columns = ["benchmark", "variant", "baseline", "reason"]
        for benchmark, variant, baseline, why in rows[columns].to_numpy():
            culprit = baseline if why.startswith(OF_BASELINE) else variant
            reason = f"{culprit}: {why.removeprefix(OF_BASELINE)}"
            self._own.setdefault(variant, {})[benchmark] = reason
            if variant in binding:
                self._common.setdefault(benchmark, reason)

    def of(self, variant: str) -> dict[str, str]:
        return self._common | self._own.get(variant, {})
