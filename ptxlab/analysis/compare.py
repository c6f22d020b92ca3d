"""Ratios to a baseline, verdicts and geometric means: the one place where they are computed."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from ptxlab import statistics
from ptxlab.analysis import pairing
from ptxlab.analysis.means import DOWN, UP, Average, geometric_means
from ptxlab.analysis.pairing import KEY, VARIANT, Baseline
from ptxlab.errors import UsageError, choose
from ptxlab.statistics import Floats

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

    Results: TypeAlias = Lab | pd.DataFrame | str | os.PathLike[str]

TIME = "time_us"
# Read once a row from a host clock: there is a ratio, but nothing to base a verdict on.
_UNREPEATED = ("jit_ms",)
# Two times are of the same thing only where these columns agree.
_CONDITIONS = {"time_size": "timed at another size", "l2": "timed under another L2 policy"}


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds. docs/compare.md describes the columns.

    `ratios` has a row for each benchmark and variant that could be compared, and `skipped` one for each that
    could not. `means` has a row for each variant. `level` is the confidence level of each interval, and
    `notes` are the caveats that belong under any table made from this.
    """

    metric: str
    baseline: dict[str, str]
    ratios: pd.DataFrame
    means: pd.DataFrame
    skipped: pd.DataFrame
    level: float | None
    notes: list[str]

    def failures(self, fail_on: str) -> pd.DataFrame:
        """The rows that trip a gate: a comma-separated list of verdicts, percentages and `broken`.

        `5%` trips where the whole interval lies more than 5% above the baseline. A row that has lost the
        value its baseline has is broken, and trips every gate on growth as well: wrong code is not an
        improvement.
        """
        ratios = self.ratios
        tripped, broken = pd.Series(False, ratios.index), False
        for condition in map(str.strip, fail_on.split(",")):
            if condition.endswith("%"):
                tripped |= ratios["lo"] > 1 + _percentage(condition)
                broken = True
            else:
                word = choose("condition", condition, [*UP, *DOWN, "undecided", "broken"])
                tripped |= ratios["verdict"].isin(next((w for w in (UP, DOWN) if word in w), [word]))
                broken |= word in (*UP, "broken")
        if self.metric in _UNREPEATED:
            raise UsageError(f"{self.metric} is read once a row, which is too little to fail on")
        if self.metric == TIME and (ratios["gpu"] != ratios["baseline_gpu"]).any():
            raise UsageError("these times come from different GPU models, so they cannot gate a compiler")
        lost = self.skipped[self.skipped["broken"] & broken]
        if ratios.empty and lost.empty:
            raise UsageError(f"no row has {self.metric} on both sides, so the gate has nothing to judge")
        found = pd.concat(
            [ratios[tripped].assign(reason=ratios["verdict"][tripped]), lost], ignore_index=True
        )
        return found[[*KEY, "variant", "ratio", "reason"]]

    def to_json(self) -> str:
        """Every field. JSON has no infinity, so a ratio to zero is null."""
        fields = {
            name: json.loads(value.to_json(orient="records")) if isinstance(value, pd.DataFrame) else value
            for name, value in vars(self).items()
        }
        return json.dumps(fields)

    def _repr_html_(self) -> str:
        return self.means.drop(columns=VARIANT).to_html(index=False, float_format="{:.3f}".format)


def compare(
    results: Results,
    new: Results | None = None,
    *,
    metric: str | None = None,
    baseline: Baseline = None,
    pairwise: bool = False,
) -> Comparison:
    """Compare the variants of `results` with a baseline among them, or the rows of `new` with `results`.

    Each is a Lab, a results folder, or, for any metric but time, a frame like `lab.variants`.
    `metric` is a numeric column: by default `time_us` where there are times, else `sass_instructions`.
    `baseline` says what to change in a row's key to find its baseline: `toolchain=clang` sets each GCC row
    against the clang row of the same mode, and `toolchain=clang,aggregates=default` sets all against one.
    Means cover the benchmarks that every variant ran, so that they can be compared with each other;
    with `pairwise`, each covers all that the variant and its baseline ran.
    """
    old, base = _opened(results)
    current, rows = (old, base) if new is None else _opened(new)
    metric = _metric(metric, rows, base)
    chosen = pairing.parse_baseline(baseline, base) or (pairing.usual_baseline(base) if new is None else {})
    left, right = pairing.pair(rows, base, chosen)
    telling = [column for column in VARIANT if pd.concat([rows[column], base[column]]).nunique() > 1]
    table = left[KEY].assign(variant=pairing.labels(left, telling), baseline=pairing.labels(right, telling))

    reason = pairing.obstacles(left, right, metric)
    if metric == TIME:
        for column, difference in _CONDITIONS.items():
            reason[(reason == "") & ~_equal(left, right, column)] = difference
    # A failure is always a row, so one that is absent was not asked for.
    broken = left["status"].notna() & (right["status"] == "ok") & right[metric].notna()
    skipped = table.assign(reason=reason, broken=broken)[reason != ""]
    table, left, right = (frame[reason == ""].reset_index(drop=True) for frame in (table, left, right))

    ratios = table.assign(value=left[metric].to_numpy(float), baseline_value=right[metric].to_numpy(float))
    intervals = len(ratios) + ratios["variant"].nunique()
    if metric != TIME:
        columns, average = _counts(ratios, metric)
    elif current is None or old is None:
        raise UsageError("comparing times needs their samples: pass the Lab, not its frame of variants")
    else:
        columns, average = _times(current, old, left, right, intervals)
    ratios = ratios.assign(
        **columns, identical_code=_equal(left, right, "sass_hash"), note=pairing.substitutions(left, right)
    )
    ratios["in_mean"], means = geometric_means(ratios, skipped, average, pairwise)
    timed = metric == TIME and len(ratios) > 0
    level = 1 - statistics.miss_rate(intervals) if timed else None
    notes = _time_notes(ratios, pd.concat([left, right])) if timed else []
    return Comparison(metric, chosen, ratios, means, skipped.reset_index(drop=True), level, notes)


def _opened(results: Results) -> tuple[Lab | None, pd.DataFrame]:
    if isinstance(results, str | os.PathLike):
        from ptxlab.results.frames import load

        results = load(results)
    lab, rows = (None, results) if isinstance(results, pd.DataFrame) else (results, results.variants)
    if missing := [column for column in (*KEY, "status") if column not in rows]:
        raise UsageError(f"the frame to compare lacks the column {missing[0]}")
    if rows.empty:
        raise UsageError("the results have no rows to compare")
    return lab, rows.astype(dict.fromkeys((*KEY, "status"), object))


def _metric(typed: str | None, *sides: pd.DataFrame) -> str:
    numeric = [column for column in sides[0].select_dtypes("number") if column in sides[1]]
    filled = [column for column in numeric if all(side[column].notna().any() for side in sides)]
    if typed is None:
        return TIME if TIME in filled else choose("metric", "sass_instructions", numeric)
    metric = TIME if typed in ("time", TIME) else choose("metric", typed, numeric)
    if metric == TIME and TIME not in filled:
        raise UsageError(
            "there are no times to compare: run `ptxlab measure` on a GPU, or name another metric"
        )
    if metric in ("time_lo_us", "time_hi_us"):
        raise UsageError(f"{metric} is the end of an interval; compare {TIME}")
    return metric


def _equal(left: pd.DataFrame, right: pd.DataFrame, column: str) -> Any:
    if column not in left or column not in right:
        return np.zeros(len(left), bool)
    return (left[column] == right[column]).fillna(False).to_numpy(bool)


def _percentage(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+%", text):
        raise UsageError(f"{text!r} is not a percentage such as 5%")
    return float(text[:-1]) / 100


def _counts(ratios: pd.DataFrame, metric: str) -> tuple[dict[str, Any], Average]:
    """Counts have no error. Nothing against nothing is 1, and something against nothing is infinite."""
    value, base = ratios["value"], ratios["baseline_value"]
    ratio = (value / base).where(value != base, 1.0).to_numpy()

    def judge(ratio: Floats) -> dict[str, Any]:
        if metric in _UNREPEATED:
            unknown = np.full(len(ratio), np.nan)
            return {"ratio": ratio, "lo": unknown, "hi": unknown, "verdict": np.full(len(ratio), "undecided")}
        verdict = np.select(
            [np.isclose(ratio, 1, rtol=1e-12, atol=0), ratio < 1], ["same", "smaller"], "larger"
        )
        return {"ratio": ratio, "lo": ratio, "hi": ratio, "verdict": verdict}

    return judge(ratio), lambda which: judge(np.exp(np.log(ratio[which]).mean(keepdims=True)))


def _times(
    new: Lab, old: Lab, left: pd.DataFrame, right: pd.DataFrame, intervals: int
) -> tuple[dict[str, Any], Average]:
    interleaved = _equal(left, right, "timing_id")
    own, theirs = new.times.series[left["row"].to_numpy(int)], old.times.series[right["row"].to_numpy(int)]
    estimate = own.over(theirs, interleaved)
    floor = np.maximum(left["noise_floor"].to_numpy(float), right["noise_floor"].to_numpy(float))
    floor += statistics.BETWEEN_RUNS_FLOOR * ~interleaved
    columns = statistics.judge(estimate, floor, intervals) | {
        "interleaved": interleaved,
        "too_short": left["too_short"].to_numpy(bool) | right["too_short"].to_numpy(bool),
        "gpu": left["gpu"].astype(object),
        "baseline_gpu": right["gpu"].astype(object),
    }
    # Floors are averaged and not divided down: nothing says that they are independent.
    return columns, lambda which: statistics.judge(
        estimate.mean(which), floor[which].mean(keepdims=True), intervals
    )


def _time_notes(ratios: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    twins = 100 * (rows.drop_duplicates("timing_id")["twin_ratio"].astype(float) - 1).abs()
    notes = [
        f"Noise floor: a kernel and a second load of itself differed by {twins.median():.2f}% in the median "
        f"benchmark and by {twins.max():.2f}% at most."
    ]
    if apart := (~ratios["interleaved"]).sum():
        notes.append(
            f"{apart} of {len(ratios)} ratios are between times that were not interleaved. Their "
            f"intervals allow {statistics.BETWEEN_RUNS_FLOOR:.0%} for drift, which can be too little."
        )
    if (models := rows["gpu"].unique()).size > 1:
        notes.append(f"The times come from different GPU models ({', '.join(models)}); no mean mixes them.")
    if (short := ratios["benchmark"][ratios["too_short"]].unique()).size:
        notes.append(
            f"Too short to time well (raise TIME_SIZE), so their ratios lean towards 1: {', '.join(short)}."
        )
    if (unsteady := rows["benchmark"][~rows["settled"].astype(bool)].unique()).size:
        notes.append(f"The card was not steady when the warm-up ended: {', '.join(unsteady)}.")
    if (unlike := rows["benchmark"][rows["driver_mismatch"].notna()].unique()).size:
        notes.append(
            f"In {len(unlike)} benchmarks the driver's JIT may not have made the code that ptxas did, "
            "so identical SASS is no proof of identical kernels: see the column driver_mismatch."
        )
    return notes
