"""Each variant's geometric mean, and which benchmarks it leaves out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptxlab.analysis.pairing import OF_BASELINE, VARIANT

DOWN, UP = ("faster", "smaller"), ("slower", "larger")
_COUNTS = {"lower": DOWN, "same": ("same",), "higher": UP, "undecided": ("undecided",)}
_HEAD = [*VARIANT, "variant", "baseline"]
COLUMNS = [
    *_HEAD, "gpu", "benchmarks", "ratio", "lo", "hi", "verdict", "min", "max",
    *_COUNTS, "total", "baseline_total", "left_out",
]  # fmt: skip

# The ratio, interval and verdict of the mean of the ratios at these positions, each as an array of one.
Average = Callable[[NDArray[np.intp]], dict[str, Any]]


def geometric_means(
    ratios: pd.DataFrame, skipped: pd.DataFrame, average: Average, pairwise: bool
) -> tuple[NDArray[np.bool_], pd.DataFrame]:
    """Which ratios enter a mean, and each variant's mean: for times, on each GPU model apart.

    A row that was built in another mode than it names stays out of that mode's mean. So does a zero, which
    has no logarithm; the counts and totals still cover it. A variant with nothing to enter does not empty the
    others' means.
    """
    as_asked = ratios["note"] == ""
    has_zero = (ratios["value"] <= 0) | (ratios["baseline_value"] <= 0)
    binding = set() if pairwise else set(ratios["variant"][as_asked])
    absent = _LeftOut(pd.concat([skipped, ratios.assign(reason=ratios["note"])[~as_asked]]), binding)
    zero_side = np.where(ratios["value"] <= 0, "zero", OF_BASELINE + "zero")
    zeros = _LeftOut(ratios.assign(reason=zero_side)[as_asked & has_zero], binding)

    names, heads, verdict = (
        ratios["benchmark"].to_numpy(),
        ratios[_HEAD].to_numpy(),
        ratios["verdict"].to_numpy(str),
    )
    ratio, value, base = (ratios[column].to_numpy(float) for column in ("ratio", "value", "baseline_value"))
    groups = ratios.assign(gpu=_cards(ratios)).groupby(["variant", "gpu"]).indices
    in_mean, means = np.zeros(len(ratios), bool), []
    for (variant, gpu), members in sorted(groups.items(), key=lambda group: group[1][0]):
        uncounted = absent.of(variant)
        left_out = zeros.of(variant) | uncounted
        counted = members[[name not in uncounted for name in names[members]]]
        entered = members[[name not in left_out for name in names[members]]]
        in_mean[entered] = True
        mean = dict(zip(_HEAD, heads[members[0]], strict=True))
        mean |= {"gpu": gpu or None, "benchmarks": len(entered), "left_out": left_out}
        mean |= {"total": value[counted].sum(), "baseline_total": base[counted].sum()}
        mean |= {column: np.isin(verdict[counted], words).sum() for column, words in _COUNTS.items()}
        if len(entered):
            mean |= {column: values.item() for column, values in average(entered).items()}
            mean |= {"min": ratio[entered].min(), "max": ratio[entered].max()}
        means.append(mean)
    return in_mean, pd.DataFrame(means, columns=COLUMNS)


def _cards(ratios: pd.DataFrame) -> pd.Series | str:
    if "gpu" not in ratios:
        return ""
    own, theirs = ratios["gpu"], ratios["baseline_gpu"]
    return own.where(own == theirs, own + " against " + theirs)


class _LeftOut:
    """What to leave out of each variant's mean, and why. What a `binding` variant lacks, all lack."""

    def __init__(self, rows: pd.DataFrame, binding: set[str]) -> None:
        self._own: dict[str, dict[str, str]] = {}
        self._common: dict[str, str] = {}
        for benchmark, variant, baseline, why in rows[
            ["benchmark", "variant", "baseline", "reason"]
        ].to_numpy():
            reason = (
                f"{baseline if why.startswith(OF_BASELINE) else variant}: {why.removeprefix(OF_BASELINE)}"
            )
            self._own.setdefault(variant, {})[benchmark] = reason
            if variant in binding:
                self._common.setdefault(benchmark, reason)

    def of(self, variant: str) -> dict[str, str]:
        return self._common | self._own.get(variant, {})
