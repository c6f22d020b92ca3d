"""Which row is each row's baseline, and why a pair cannot be compared."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from ptxlab.errors import Status, UsageError, choose
from ptxlab.results import records

KEY = list(records.KEY)
VARIANT = KEY[1:]
# The statuses of the rows whose figures count.
USABLE = [status.value for status in Status if status.has_code]
# The baseline where none is named: each of these that the results have, else the first that they have.
_USUAL = {"toolchain": "clang", "opt": "O2", "aggregates": "default", "passes": "none"}

NOT_BUILT = "not built"
# Starts a reason that lies with a row's baseline.
OF_BASELINE = "baseline: "

Baseline = str | Mapping[str, str] | None


def usable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["status"].isin(USABLE)]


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
    if len(working := usable(rows)):
        rows = working
    for column, value in _USUAL.items():
        rows = rows[rows[column] == (value if (rows[column] == value).any() else rows[column].iloc[0])]
    return dict(rows[VARIANT].iloc[0])


def labels(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Short names of variants, from the columns that tell them apart."""
    first, *others = (rows[column].astype(str) for column in columns or VARIANT[:1])
    return first.str.cat(others, sep=" ") if others else first


def pair(
    rows: pd.DataFrame, base: pd.DataFrame, baseline: dict[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two frames of equal length: rows, and their baselines, which have the same key but for `baseline`.

    Both keep the frames' own index as the column `row`. What a frame lacks is a row with no status, so a
    benchmark that one side never built is seen. Within one frame, no row is paired with itself.
    """
    if rows.duplicated(KEY).any() or base.duplicated(KEY).any():
        raise UsageError("the results have several rows for one benchmark and variant")
    variants = rows[VARIANT].drop_duplicates()
    if rows is base:
        variants = variants[(variants != variants.assign(**baseline)).any(axis=1)]
    benchmarks = pd.concat([rows[["benchmark"]], base[["benchmark"]]]).drop_duplicates()
    wanted = benchmarks.merge(variants, how="cross")
    return (
        wanted.merge(rows.assign(row=rows.index), on=KEY, how="left"),
        wanted.assign(**baseline).merge(base.assign(row=base.index), on=KEY, how="left"),
    )


def obstacles(left: pd.DataFrame, right: pd.DataFrame, metric: str) -> pd.Series:
    """Why each pair has no ratio, or an empty string."""

    def one_side(rows: pd.DataFrame) -> pd.Series:
        status = rows["status"].fillna(NOT_BUILT)
        return status.mask(status.isin(USABLE), np.where(rows[metric].isna(), f"no {metric}", ""))

    return _either(one_side(left), one_side(right))


def substitutions(left: pd.DataFrame, right: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """`built as copy` for each pair with a row that is not in the mode it names, and which pairs are fair.

    A pair whose rows name one mode and both fell back to another still sets like against like.
    """
    built = built_mode(left), built_mode(right)
    own, theirs = (
        ("built as " + mode).where(mode != rows["aggregates"], "")
        for mode, rows in zip(built, (left, right), strict=True)
    )
    note = _either(own, theirs)
    return note, (note == "") | ((left["aggregates"] == right["aggregates"]) & (built[0] == built[1]))


def _either(own: pd.Series, theirs: pd.Series) -> pd.Series:
    return own.where(own != "", (OF_BASELINE + theirs).where(theirs != "", ""))
