"""Ratios to a baseline, verdicts and geometric means: the one place where they are computed."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ptxlab import statistics
from ptxlab.analysis import gates, pairing
from ptxlab.analysis.means import DOWN, UP, Columns, Mean, Noise, geometric_means, verdict
from ptxlab.analysis.pairing import KEY, VARIANT, Baseline
from ptxlab.analysis.predictions import PREDICTION, prediction_notes
from ptxlab.analysis.rows import Flags, Rows, Texts
from ptxlab.display.words import counted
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
    COST: {"calibration": "predicted by another calibration", "counted_args": "run with other arguments"},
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

    @cached_property
    def each_mean(self) -> list[Mean]:
        return Mean.of(self.means)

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
            if name not in ("gating", "each_mean")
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
    return Comparer(results, new).compare(metric, baseline, pairwise)


class Comparer:
    """Makes any number of comparisons of the same results, which it reads once."""

    def __init__(self, results: Results, new: Results | None = None) -> None:
        self.old, self.base = _opened(results)
        self.new, self.rows = (self.old, self.base) if new is None else _opened(new)
        variants = (key[1:] for key in (*self.rows.keys, *self.base.keys))
        values = zip(VARIANT, zip(*variants, strict=True), strict=True)
        self._telling = [column for column, own in values if len(set(own)) > 1]
        self._metric = cache(partial(_metric, self.rows, self.base))
        self._prediction_notes = cache(self._about_predictions)

    def compare(self, metric: str | None, baseline: Baseline = None, pairwise: bool = False) -> Comparison:
        """As the function `compare`."""
        chosen = pairing.parse_baseline(baseline, self.base.frame)
        if not chosen and self.rows is self.base:
            chosen = default_baseline(self.base.frame if self.old is None else self.old)
        found = self._compare(self._metric(metric), chosen, pairwise)
        if metric is None and found.metric == COST:
            by_size = partial(self.compare, SIZE, chosen, pairwise)
            return replace(found, gating=by_size) if len(found.ratios) else by_size()
        return found

    def _compare(self, metric: str, chosen: dict[str, str], pairwise: bool) -> Comparison:
        left, right = pairing.pair(self.rows, self.base, chosen)
        reason = pairing.obstacles(left, right, metric)
        for column, difference in _CONDITIONS.get(metric, {}).items():
            reason[(reason == "") & (left[column] != right[column])] = difference
        pairs: Columns = {column: left[column] for column in KEY} | {
            "variant": pairing.labels(left, self._telling),
            "baseline": pairing.labels(right, self._telling),
            "broken": gates.broken(left, right, reason, metric, within_one=self.rows is self.base),
        }
        kept = reason == ""
        skipped = {name: column[~kept] for name, column in (pairs | {"reason": reason}).items()}
        left, right = left.where(kept), right.where(kept)

        ratios = {name: column[kept] for name, column in pairs.items()}
        intervals = len(left) + len(set(ratios["variant"]))
        columns, noise = self._judged(left, right, metric, intervals)
        note, fair = pairing.substitutions(left, right)
        ratios |= {"value": left.numbers(metric), "baseline_value": right.numbers(metric)} | columns
        ratios |= {
            "identical_code": _equal(left, right, "sass_hash"),
            "unchecked": left.holds(pairing.unchecked) | right.holds(pairing.unchecked),
            "note": note,
            "family": left.derived(_family),
        }
        ratios["in_mean"], means = geometric_means(ratios, fair, skipped, noise, pairwise)
        level, notes = None, []
        if metric == TIME and len(left):
            level = 1 - statistics.miss_rate(intervals)
            notes = [*_time_notes(ratios, left, right), *self._upload_notes]
        elif metric == COST:
            sides = (left, right) if len(left) else (self.rows, right)
            notes = list(self._prediction_notes(*(frozenset(side.positions.tolist()) for side in sides)))
        frames = pd.DataFrame(ratios), pd.DataFrame(means, columns=Mean._fields), pd.DataFrame(skipped)
        return Comparison(metric, chosen, *frames, level, notes, self._watched)

    def _judged(self, left: Rows, right: Rows, metric: str, intervals: int) -> tuple[Columns, Noise]:
        if metric == COST:
            return _costs(left, right)
        if metric != TIME:
            return _counts(left, right, metric)
        if self.new is None or self.old is None:
            raise UsageError("comparing times needs their samples: pass the Lab, not its frame of variants")
        return _times(self.new, self.old, left, right, intervals)

    def _about_predictions(self, own: frozenset[int], theirs: frozenset[int]) -> list[str]:
        if self.rows is self.base:
            return prediction_notes(self.rows.frame.iloc[sorted(own | theirs)])
        sides = self.rows.frame.iloc[sorted(own)], self.base.frame.iloc[sorted(theirs)]
        return prediction_notes(pd.concat(sides))

    @cached_property
    def _upload_notes(self) -> list[str]:
        rows, base = self.rows.frame, self.base.frame
        return upload_notes(rows if self.rows is self.base else pd.concat([rows, base]))

    @cached_property
    def _watched(self) -> pd.DataFrame:
        watched = gates.watched(self.rows.frame).reset_index(drop=True)
        return watched.assign(variant=pairing.labels(Rows.of(watched), self._telling))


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


def _opened(results: Results) -> tuple[Lab | None, Rows]:
    if isinstance(results, str | os.PathLike):
        results = load(results)
    lab, rows = (None, results) if isinstance(results, pd.DataFrame) else (results, results.variants)
    if missing := [column for column in (*KEY, "status") if column not in rows]:
        raise UsageError(f"the frame to compare lacks the column {missing[0]}")
    if rows.empty:
        raise UsageError("the results have no rows to compare")
    return lab, Rows.of(rows)


def _metric(rows: Rows, base: Rows, typed: str | None) -> str:
    numeric = [column for column in rows.frame.select_dtypes("number") if column in base.frame]
    filled = [
        name for name in (TIME, COST) if name in numeric and rows.known(name).any() and base.known(name).any()
    ]
    missing = [column for column in PREDICTION if column not in rows.frame or column not in base.frame]
    if typed is None:
        possible = [name for name in filled if name != COST or not missing]
        return possible[0] if possible else choose("metric", SIZE, numeric)
    metric = TIME if typed in ("time", TIME) else choose("metric", typed, numeric)
    if metric == TIME and TIME not in filled:
        raise UsageError(
            "there are no times to compare: run `ptxlab measure` on a GPU, or name another metric"
        )
    if metric == COST and missing:
        raise UsageError(f"the frame to compare lacks the column {missing[0]}, which a cost needs")
    if metric in ("time_lo_us", "time_hi_us"):
        raise UsageError(f"{metric} is the end of an interval; compare {TIME}")
    return metric


def _family(rows: pd.DataFrame) -> pd.Series:
    return rows["family"] if "family" in rows else rows["benchmark"].str.replace("@.*", "", regex=True)


def _equal(left: Rows, right: Rows, column: str) -> Flags:
    return left.known(column) & (left[column] == right[column])


def _percentage(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+%", text):
        raise UsageError(f"{text!r} is not a percentage such as 5%")
    return float(text[:-1]) / 100


def _counts(left: Rows, right: Rows, metric: str) -> tuple[Columns, Noise]:
    """Counts have no error. Nothing against nothing is 1, and something against nothing is infinite."""
    value, base = left.numbers(metric), right.numbers(metric)
    with np.errstate(all="ignore"):
        ratio = np.where(value != base, value / base, 1.0)
    if metric in _UNREPEATED:
        unknown, words = np.full(len(ratio), math.nan), np.full(len(ratio), "undecided")
        return {"ratio": ratio, "lo": unknown, "hi": unknown, "verdict": words}, lambda *_: math.nan
    words = np.select([abs(ratio - 1) <= 1e-12, ratio < 1], ["same", "smaller"], "larger")
    return {"ratio": ratio, "lo": ratio, "hi": ratio, "verdict": words}, lambda *_: 0.0


def _costs(left: Rows, right: Rows) -> tuple[Columns, Noise]:
    """A ratio inside the model's error has no verdict. The same machine code is the same, with no error."""
    identical = _equal(left, right, "sass_hash")
    ratio = np.where(identical, 1.0, left.numbers(COST) / right.numbers(COST))
    error = np.where(identical, 1.0, left.numbers("cost_error"))
    lo, hi = ratio / error, ratio * error
    columns: Columns = {
        "ratio": ratio,
        "lo": lo,
        "hi": hi,
        "verdict": np.select([identical, hi < 1, lo > 1], ["same", "faster", "slower"], "undecided"),
        "bottleneck": left["bottleneck"],
        "baseline_bottleneck": right["bottleneck"],
    }
    # The model's errors may all lean one way, so averaging does not shrink them.
    return columns, lambda places, _: math.log(error[places].max())


def _times(new: Lab, old: Lab, left: Rows, right: Rows, intervals: int) -> tuple[Columns, Noise]:
    interleaved = _equal(left, right, "timing_id")
    estimate = new.times.series[left.index].over(old.times.series[right.index], interleaved)
    floor = np.maximum(left.numbers("noise_floor"), right.numbers("noise_floor"))
    floor += statistics.BETWEEN_RUNS_FLOOR * ~interleaved
    columns: Columns = dict(statistics.judge(estimate, floor, intervals))
    ends = zip(*(columns[name].tolist() for name in ("ratio", "lo", "hi")), strict=True)
    columns |= {
        "verdict": np.array([verdict(ratio, lo, hi, of_speed=True) for ratio, lo, hi in ends], np.object_),
        "interleaved": interleaved,
        "too_short": left.holds("too_short") | right.holds("too_short"),
        "gpu": left["gpu"],
        "baseline_gpu": right["gpu"],
        UPLOAD: left.numbers(UPLOAD),
        f"baseline_{UPLOAD}": right.numbers(UPLOAD),
    }

    def noise(places: NDArray[np.intp], weights: Floats) -> float:
        errors = estimate.error[places] * weights * len(places)
        weighted = statistics.Estimate(estimate.value[places], errors, estimate.freedom[places])
        sampling = weighted.mean(np.arange(len(places))).margin(statistics.miss_rate(intervals))
        # Floors are averaged and not divided down: nothing says that they are independent.
        return sampling.item() + float(floor[places] @ weights)

    return columns, noise


def _time_notes(ratios: Columns, left: Rows, right: Rows) -> list[str]:
    def both(column: str) -> Texts:
        return np.concatenate([left[column], right[column]])

    def benchmarks(which: Flags) -> list[str]:
        return list(dict.fromkeys(both("benchmark")[which]))

    runs = dict(zip(both("timing_id"), both("twin_ratio"), strict=True))
    twins = 100 * (pd.Series(list(runs.values()), dtype=float) - 1).abs()
    notes = [
        f"Noise floor: a kernel and a second load of itself differed by {twins.median():.2f}% in the median "
        f"benchmark and by {twins.max():.2f}% at most."
    ]
    if apart := np.count_nonzero(np.logical_not(ratios["interleaved"])):
        notes.append(
            f"{apart} of {len(left)} ratios are between times that were not interleaved. Their "
            f"intervals allow {statistics.BETWEEN_RUNS_FLOOR:.0%} for drift, which can be too little."
        )
    if len(models := dict.fromkeys(both("gpu"))) > 1:
        notes.append(f"The times come from different GPU models ({', '.join(models)}); no mean mixes them.")
    if short := benchmarks(both("too_short").astype(bool)):
        notes.append(
            f"Too short to time well (raise TIME_SIZE), so their ratios lean towards 1: {', '.join(short)}."
        )
    if unsteady := benchmarks(~both("settled").astype(bool)):
        notes.append(f"The card was not steady when the warm-up ended: {', '.join(unsteady)}.")
    if unlike := benchmarks(pd.notna(both("driver_mismatch"))):
        notes.append(
            f"In {counted(len(unlike), 'benchmark')} the driver's JIT may not have made the code that ptxas "
            "did, so identical SASS is no proof of identical kernels: see the column driver_mismatch."
        )
    return notes
