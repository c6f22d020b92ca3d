"""Which row is each row's baseline, and why a pair cannot be compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
import pandas as pd

from ptxlab.analysis.rows import Flags, Rows, Texts
from ptxlab.errors import Status, UsageError, choose
from ptxlab.results import records

KEY = list(records.KEY)
VARIANT = KEY[1:]
# The statuses of the rows whose figures count.
USABLE = [status.value for status in Status if status.has_code]
# The baseline where none is named: each of these that the results have, else the first that they have.
USUAL = {"toolchain": "clang", "opt": "O2", "aggregates": "default", "passes": "none"}

NOT_BUILT = "not built"
# Starts a reason that lies with a row's baseline.
OF_BASELINE = "baseline: "

Baseline = str | Mapping[str, str] | None


def is_usable(rows: pd.DataFrame) -> pd.Series:
    return rows["status"].isin(USABLE)


def usable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[is_usable(rows)]


def unchecked(rows: pd.DataFrame) -> pd.Series:
    """Which rows have figures although nothing has shown their code to be right."""
    never_run = rows["checked_on"].isna() if "checked_on" in rows else False
    return (rows["status"] == Status.UNCHECKED) | ((rows["status"] == Status.OK) & never_run)


def built_mode(rows: pd.DataFrame) -> pd.Series:
    return rows.get("aggregates_effective", rows["aggregates"]).astype(object).fillna(rows["aggregates"])


def parse_baseline(baseline: Baseline, rows: pd.DataFrame) -> dict[str, str]:
    """`toolchain=clang,aggregates=copy` as a dict. A bare value, such as `clang`, finds its own column."""
    if isinstance(baseline, Mapping):
        items = list(baseline.items())
    else:
        parts = [part.partition("=") for part in (baseline or "").split(",") if part.strip()]
        items = [(name, value) if equals else _with_column(name, rows) for name, equals, value in parts]
    chosen: dict[str, str] = {}
    for name, value in items:
        column = choose("baseline column", name, VARIANT)
        if column in chosen:
            raise UsageError(f"the baseline names {column} twice; a comparison has one baseline")
        chosen[column] = choose(f"baseline {column}", value, rows[column].unique())
    return chosen


def _with_column(typed: str, rows: pd.DataFrame) -> tuple[str, str]:
    columns = {value: column for column in reversed(VARIANT) for value in rows[column].unique()}
    value = choose("baseline", typed, columns)
    return columns[value], value


def default_baseline(rows: pd.DataFrame, of_study: Baseline) -> dict[str, str]:
    """The study's where these rows have it and something else, and otherwise clang as it is."""
    with suppress(UsageError):
        chosen = parse_baseline(of_study, rows)
        if any(rows[column].nunique() > 1 for column in chosen):
            return chosen
    return usual_variant(rows)


def usual_variant(rows: pd.DataFrame) -> dict[str, str]:
    """clang as it is, or the nearest to that among the variants that work."""
    rows = rows[[*VARIANT, "status"]]
    if len(working := usable(rows)):
        rows = working
    for column, value in USUAL.items():
        rows = rows[rows[column] == (value if (rows[column] == value).any() else rows[column].iloc[0])]
    return dict(rows[VARIANT].iloc[0])


def labels(rows: Rows, columns: list[str]) -> Texts:
    """Short names of variants, from the columns that tell them apart."""
    first, *others = (rows[column] for column in columns or VARIANT[:1])
    return reduce(lambda names, more: names + " " + more, others, first)


def pair(rows: Rows, base: Rows, baseline: Mapping[str, str]) -> tuple[Rows, Rows]:
    """Rows, and as many baselines, which have the same key but for `baseline`.

    What a frame lacks is a row with no status, so a benchmark that one side never built is seen. Within one
    frame, no row is paired with itself.
    """
    variants = {key[1:]: against(key[1:], baseline) for key in rows.keys}
    if rows is base:
        variants = {own: theirs for own, theirs in variants.items() if own != theirs}
    benchmarks = dict.fromkeys(key[0] for key in (*rows.keys, *base.keys))
    return (
        rows.find([(name, *own) for name in benchmarks for own in variants]),
        base.find([(name, *theirs) for name in benchmarks for theirs in variants.values()]),
    )


def against(variant: Sequence[str], baseline: Mapping[str, str]) -> tuple[str, ...]:
    """The variant that is this one's baseline."""
    return tuple(baseline.get(column, own) for column, own in zip(VARIANT, variant, strict=True))


def has_value(rows: Rows, metric: str) -> Flags:
    return rows.holds(is_usable) & rows.known(metric)


def obstacles(left: Rows, right: Rows, metric: str) -> Texts:
    """Why each pair has no ratio, or an empty string."""

    def one_side(rows: Rows) -> Texts:
        status = np.where(rows.known("status"), rows["status"], NOT_BUILT)
        return np.where(rows.holds(is_usable), np.where(rows.known(metric), "", f"no {metric}"), status)

    return _either(one_side(left), one_side(right))


def substitutions(left: Rows, right: Rows) -> tuple[Texts, Flags]:
    """`built as copy` for each pair with a row that is not in the mode it names, and which pairs are fair.

    A pair whose rows name one mode and both fell back to another still sets like against like.
    """
    built = left.derived(built_mode), right.derived(built_mode)
    own, theirs = (
        np.where(mode != rows["aggregates"], "built as " + mode, "")
        for mode, rows in zip(built, (left, right), strict=True)
    )
    note = _either(own, theirs)
    return note, (note == "") | ((left["aggregates"] == right["aggregates"]) & (built[0] == built[1]))


def _either(own: Texts, theirs: Texts) -> Texts:
    return np.where(own != "", own, np.where(theirs != "", OF_BASELINE + theirs, ""))
