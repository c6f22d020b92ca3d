"""Ratios to a baseline, verdicts and geometric means: the one place where they are computed."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ptxlab import statistics
from ptxlab.analysis import gates, pairing
from ptxlab.analysis.means import DOWN, UP, Noise, geometric_means
from ptxlab.analysis.pairing import KEY, VARIANT, Baseline
from ptxlab.analysis.predictions import PREDICTION, prediction_notes
from ptxlab.errors import Status, UsageError, choose
from ptxlab.results.frames import Lab, load
from ptxlab.statistics import Floats

Results: TypeAlias = Lab | pd.DataFrame | str | os.PathLike[str]

TIME, UPLOAD, COST, SIZE = "time_us", "upload_us", "cost", "sass_instructions"
# These times come without samples: there is a ratio, but nothing to base a verdict on.
_UNREPEATED = ("jit_ms", UPLOAD)
# Two values of a metric are of the same thing only where these columns agree.
_CONDITIONS = {
    TIME: {"time_size": "timed at another size", "l2": "timed under another L2 policy"},
    COST: {"calibration": "predicted by another calibration"},
}
_HAZARD = "hazard"
_CONDITIONS_OF_GATES = (*UP, *DOWN, "undecided", "broken", _HAZARD)


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds. docs/compare.md describes the columns.

    `ratios` has a row for each benchmark and variant that could be compared, and `skipped` one for each that
    could not. `means` has a row for each variant. `level` is the confidence level of each time's interval,
    and `notes` are the caveats that belong under any table made from this. `watched` has the rows that were
    searched for hazards. `gating` makes the comparison that a gate judges, where that is another.
    """

    metric: str
    baseline: dict[str, str]
    ratios: pd.DataFrame
    means: pd.DataFrame
    skipped: pd.DataFrame
    level: float | None
    notes: list[str]
    watched: pd.DataFrame
    gating: Callable[[], Comparison] | None = field(default=None, repr=False)

    @property
    def is_of_speed(self) -> bool:
        """Whether its verdicts are `faster` and `slower`: measured, or predicted."""
        return self.metric in (TIME, COST)

    def failures(self, fail_on: str) -> pd.DataFrame:
        """The rows that trip a gate: a comma-separated list of verdicts, percentages, `broken` and `hazard`.

        `5%` trips where the whole interval lies more than 5% above the baseline. A broken row trips
        every gate on growth as well: wrong code is not an improvement. A prediction gates only where
        `metric` named it, and code size does otherwise.
        """
        if self.gating:
            return self.gating().failures(fail_on)
        words = [
            word if word.endswith("%") else choose("condition", word, _CONDITIONS_OF_GATES)
            for word in map(str.strip, fail_on.split(","))
        ]
        found = [self._hazardous()] if _HAZARD in words else []
        if on_ratios := [word for word in words if word != _HAZARD]:
            found.insert(0, self._tripped(on_ratios))
        return pd.concat(found, ignore_index=True)[[*KEY, "variant", "ratio", "reason"]]

    def _tripped(self, conditions: list[str]) -> pd.DataFrame:
        ratios = self.ratios
        tripped, broken = pd.Series(False, ratios.index), False
        for word in conditions:
            if word.endswith("%"):
                tripped |= ratios["lo"] > 1 + _percentage(word)
                broken = True
            else:
                tripped |= ratios["verdict"].isin(next((w for w in (UP, DOWN) if word in w), [word]))
                broken |= word in (*UP, "broken")
        if self.metric in _UNREPEATED:
            raise UsageError(f"{self.metric} is read once a row, which is too little to fail on")
        if self.metric == TIME and (ratios["gpu"] != ratios["baseline_gpu"]).any():
            raise UsageError("these times come from different GPU models, so they cannot gate a compiler")
        lost = self.skipped[self.skipped["broken"] & broken]
        if ratios.empty and lost.empty:
            raise UsageError(f"no row has {self.metric} on both sides, so the gate has nothing to judge")
        unproven = ratios["broken"] & broken
        judged = ratios.assign(reason=ratios["verdict"].mask(unproven, Status.UNCHECKED.value))
        return pd.concat([judged[tripped | unproven], lost])

    def _hazardous(self) -> pd.DataFrame:
        if self.watched.empty:
            raise UsageError("no row was searched for hazards on the CPU, so the gate has nothing to judge")
        return self.watched[self.watched["reason"] != ""].assign(ratio=math.nan)

    def to_json(self) -> str:
        """Every field. JSON has no infinity, so a ratio to zero is null."""
        fields = {
            name: json.loads(value.to_json(orient="records")) if isinstance(value, pd.DataFrame) else value
            for name, value in vars(self).items()
            if name != "gating"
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
    `metric` is a numeric column: by default `time_us` where there are times, else the predicted `cost`,
    else `sass_instructions`.
    `baseline` says what to change in a row's key to find its baseline: `toolchain=clang` sets each GCC row
    against the clang row of the same mode, and `toolchain=clang,aggregates=default` sets all against one.
    Within one set of results it defaults to their study's.
    Means cover the benchmarks that every variant ran, so that they can be compared with each other;
    with `pairwise`, each covers all that the variant and its baseline ran.
    """
    old, base = _opened(results)
    current, rows = (old, base) if new is None else _opened(new)
    if metric is None and _metric(None, rows, base) == COST:
        sides = old or results, None if new is None else current or new
        again = partial(compare, *sides, baseline=baseline, pairwise=pairwise)
        predicted = again(metric=COST)
        by_size = partial(again, metric=SIZE)
        return replace(predicted, gating=by_size) if len(predicted.ratios) else by_size()
    metric = _metric(metric, rows, base)
    chosen = pairing.parse_baseline(baseline, base)
    if not chosen and new is None:
        chosen = default_baseline(base if old is None else old)
    left, right = pairing.pair(rows, base, chosen)
    telling = [column for column in VARIANT if pd.concat([rows[column], base[column]]).nunique() > 1]
    table = left[KEY].assign(variant=pairing.labels(left, telling), baseline=pairing.labels(right, telling))

    reason = pairing.obstacles(left, right, metric)
    for column, difference in _CONDITIONS.get(metric, {}).items():
        reason[(reason == "") & ~_equal(left, right, column)] = difference
    table["broken"] = gates.broken(left, right, reason, metric, within_one=new is None)
    skipped = table.assign(reason=reason)[reason != ""]
    table, left, right = (frame[reason == ""].reset_index(drop=True) for frame in (table, left, right))

    ratios = table.assign(value=left[metric].to_numpy(float), baseline_value=right[metric].to_numpy(float))
    intervals = len(ratios) + ratios["variant"].nunique()
    if metric == COST:
        columns, noise = _costs(left, right)
    elif metric != TIME:
        columns, noise = _counts(ratios, metric)
    elif current is None or old is None:
        raise UsageError("comparing times needs their samples: pass the Lab, not its frame of variants")
    else:
        columns, noise = _times(current, old, left, right, intervals)
    note, fair = pairing.substitutions(left, right)
    ratios = ratios.assign(
        **columns,
        identical_code=_equal(left, right, "sass_hash"),
        unchecked=pairing.unchecked(left) | pairing.unchecked(right),
        note=note,
        family=left["family"] if "family" in left else left["benchmark"].str.replace("@.*", "", regex=True),
    )
    ratios["in_mean"], means = geometric_means(ratios, fair, skipped, noise, pairwise)
    timed = metric == TIME and len(ratios) > 0
    level = 1 - statistics.miss_rate(intervals) if timed else None
    notes = []
    if timed:
        notes += _time_notes(ratios, pd.concat([left, right]))
        notes += upload_notes(rows if rows is base else pd.concat([rows, base]))
    elif metric == COST:
        notes += prediction_notes(pd.concat([left, right]) if len(left) else rows)
    watched = gates.watched(rows)
    watched = watched.assign(variant=pairing.labels(watched, telling)).reset_index(drop=True)
    return Comparison(metric, chosen, ratios, means, skipped.reset_index(drop=True), level, notes, watched)


def default_baseline(results: Lab | pd.DataFrame) -> dict[str, str]:
    """What every command and table uses where no baseline is named. A frame has no study."""
    if isinstance(results, pd.DataFrame):
        return pairing.default_baseline(results, None)
    return pairing.default_baseline(results.variants, results.folder.study.baseline)


def upload_notes(rows: pd.DataFrame) -> list[str]:
    """What is known of the upload that GCC's default mode needs, where times or modes are compared."""
    gcc = rows["compiler"].astype(str).str.contains("GCC") & (pairing.built_mode(rows) == "default")
    gcc &= rows["status"].isin(pairing.USABLE)
    if not gcc.any() or (rows[TIME].isna().all() and rows["aggregates"].nunique() == 1):
        return []
    uploads = rows[UPLOAD][gcc]
    note = "GCC's default mode reads a struct from a device copy, whose upload is in no time or ratio here."
    if uploads.isna().all():
        return [f"{note} The upload was not timed."]
    note += (
        f" The upload takes {uploads.median():.1f} µs in the median row and {uploads.max():.1f} µs at most."
    )
    if missing := uploads.isna().sum():
        note += f" In {missing} of {len(uploads)} rows it was not timed, or there is no struct."
    return [note]


def _opened(results: Results) -> tuple[Lab | None, pd.DataFrame]:
    if isinstance(results, str | os.PathLike):
        results = load(results)
    lab, rows = (None, results) if isinstance(results, pd.DataFrame) else (results, results.variants)
    if missing := [column for column in (*KEY, "status") if column not in rows]:
        raise UsageError(f"the frame to compare lacks the column {missing[0]}")
    if rows.empty:
        raise UsageError("the results have no rows to compare")
    return lab, rows.astype(dict.fromkeys((*KEY, "status"), object)).copy()  # in one block again


def _metric(typed: str | None, *sides: pd.DataFrame) -> str:
    numeric = [column for column in sides[0].select_dtypes("number") if column in sides[1]]
    filled = [column for column in numeric if all(side[column].notna().any() for side in sides)]
    if typed is None:
        if any(column not in side for column in PREDICTION for side in sides):
            filled = [column for column in filled if column != COST]
        return next((name for name in (TIME, COST) if name in filled), None) or choose(
            "metric", SIZE, numeric
        )
    metric = TIME if typed in ("time", TIME) else choose("metric", typed, numeric)
    if metric == TIME and TIME not in filled:
        raise UsageError(
            "there are no times to compare: run `ptxlab measure` on a GPU, or name another metric"
        )
    if metric == COST and (missing := [c for c in PREDICTION if any(c not in side for side in sides)]):
        raise UsageError(f"the frame to compare lacks the column {missing[0]}, which a cost needs")
    if metric in ("time_lo_us", "time_hi_us"):
        raise UsageError(f"{metric} is the end of an interval; compare {TIME}")
    return metric


def _equal(left: pd.DataFrame, right: pd.DataFrame, column: str) -> NDArray[np.bool_]:
    if column not in left or column not in right:
        return np.zeros(len(left), bool)
    return (left[column] == right[column]).fillna(False).to_numpy(bool)


def _percentage(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+%", text):
        raise UsageError(f"{text!r} is not a percentage such as 5%")
    return float(text[:-1]) / 100


def _counts(ratios: pd.DataFrame, metric: str) -> tuple[Mapping[str, ArrayLike], Noise]:
    """Counts have no error. Nothing against nothing is 1, and something against nothing is infinite."""
    value, base = ratios["value"], ratios["baseline_value"]
    ratio = (value / base).where(value != base, 1.0).to_numpy()
    if metric in _UNREPEATED:
        return {"ratio": ratio, "lo": math.nan, "hi": math.nan, "verdict": "undecided"}, lambda *_: math.nan
    verdict = np.select([np.isclose(ratio, 1, rtol=1e-12, atol=0), ratio < 1], ["same", "smaller"], "larger")
    return {"ratio": ratio, "lo": ratio, "hi": ratio, "verdict": verdict}, lambda *_: 0.0


def _costs(left: pd.DataFrame, right: pd.DataFrame) -> tuple[Mapping[str, ArrayLike], Noise]:
    """A ratio inside the model's error has no verdict. The same machine code is the same, with no error."""
    identical = _equal(left, right, "sass_hash")
    ratio = np.where(identical, 1.0, left[COST].to_numpy(float) / right[COST].to_numpy(float))
    error = np.where(identical, 1.0, left["cost_error"].to_numpy(float))
    lo, hi = ratio / error, ratio * error
    columns = {
        "ratio": ratio,
        "lo": lo,
        "hi": hi,
        "verdict": np.select([identical, hi < 1, lo > 1], ["same", "faster", "slower"], "undecided"),
        "bottleneck": left["bottleneck"].astype(object),
        "baseline_bottleneck": right["bottleneck"].astype(object),
    }
    # The model's errors may all lean one way, so averaging does not shrink them.
    return columns, lambda places, _: math.log(error[places].max())


def _times(
    new: Lab, old: Lab, left: pd.DataFrame, right: pd.DataFrame, intervals: int
) -> tuple[Mapping[str, ArrayLike], Noise]:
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
        UPLOAD: left[UPLOAD],
        f"baseline_{UPLOAD}": right[UPLOAD],
    }

    def noise(places: NDArray[np.intp], weights: Floats) -> float:
        errors = estimate.error[places] * weights * len(places)
        weighted = statistics.Estimate(estimate.value[places], errors, estimate.freedom[places])
        sampling = weighted.mean(np.arange(len(places))).margin(statistics.miss_rate(intervals))
        # Floors are averaged and not divided down: nothing says that they are independent.
        return sampling.item() + floor[places] @ weights

    return columns, noise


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
