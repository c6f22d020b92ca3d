"""Parts of a Lab, for asking a narrower question of the same results."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy

import pandas as pd

from ptxlab.analysis.compare import COST, TIME, Comparison, compare
from ptxlab.analysis.pairing import USABLE, Baseline
from ptxlab.errors import choose
from ptxlab.results.frames import Lab

# A column, or a comparison of the same Lab that has been made already.
Metric = str | Comparison | None


def subset(lab: Lab, tag: str | None = None, **columns: str | Iterable[str]) -> Lab:
    """The rows whose benchmark has `tag`, and whose columns have the values given or one of those listed."""
    rows = lab.variants
    if tag is not None:
        rows = rows[rows["tags"].map(lambda tags: tag in tags.split()).astype(bool)]
    for column, wanted in columns.items():
        values = [wanted] if isinstance(wanted, str) else list(wanted)
        rows = rows[rows[choose("column", column, rows.columns)].isin(values)]
    return with_rows(lab, rows)


def with_rows(lab: Lab, rows: pd.DataFrame) -> Lab:
    """`lab` with other `variants`; its `samples` and `benchmarks` stay whole.

    The rows must keep their index, by which times and listings are found.
    """
    part = copy(lab)
    part.variants = rows
    return part


def has(lab: Lab, metric: str = TIME) -> bool:
    """Whether any row whose figures count has a value."""
    rows = lab.variants
    return metric in rows and bool(rows[metric][rows["status"].isin(USABLE)].notna().any())


def speed(lab: Lab) -> str:
    """The metric that says most about speed: the times, or without any the predicted cost."""
    return TIME if has(lab) else COST


def compared(
    lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False
) -> Comparison:
    """`compare`, unless `metric` is its result already."""
    if isinstance(metric, Comparison):
        return metric
    return compare(lab, metric=metric, baseline=baseline, pairwise=pairwise)
