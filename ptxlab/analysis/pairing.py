"""Which row is each row's baseline, and why a pair cannot be compared."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ptxlab.errors import UsageError, choose
from ptxlab.results import folder

KEY = list(folder.KEY)
VARIANT = KEY[1:]
# The baseline where none is named: each of these that the results have, else the first that they have.
_USUAL = {"toolchain": "clang", "opt": "O2", "aggregates": "default", "passes": "none"}

NOT_BUILT = "not built"
# Starts a reason that lies with a row's baseline.
OF_BASELINE = "baseline: "

Baseline = str | Mapping[str, str] | None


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


def usual_baseline(rows: pd.DataFrame) -> dict[str, str]:
    """One variant that the results have: clang as it is, where that is among them."""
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
        return status.where(status != "ok", np.where(rows[metric].isna(), f"no {metric}", ""))

    return _either(one_side(left), one_side(right))


def substitutions(left: pd.DataFrame, right: pd.DataFrame) -> pd.Series:
    """`built as copy` for each pair with a row that is not in the mode it names, else an empty string."""

    def one_side(rows: pd.DataFrame) -> pd.Series:
        built = rows.get("aggregates_effective", rows["aggregates"]).astype(object).fillna(rows["aggregates"])
        return ("built as " + built).where(built != rows["aggregates"], "")

    return _either(one_side(left), one_side(right))


def _either(own: pd.Series, theirs: pd.Series) -> pd.Series:
    return own.where(own != "", (OF_BASELINE + theirs).where(theirs != "", ""))
