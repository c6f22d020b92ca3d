"""Parts of a Lab, for asking a narrower question of the same results."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy

import pandas as pd

from ptxlab.analysis.compare import TIME, Comparison, compare
from ptxlab.analysis.pairing import Baseline, usual_baseline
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


def with_fallbacks(lab: Lab) -> Lab:
    """Let rows that fell back to a copy enter the means, for a question that is not about the modes."""
    return with_rows(lab, lab.variants.assign(aggregates_effective=lab.variants["aggregates"]))


def has(lab: Lab, metric: str = TIME) -> bool:
    """Whether any row that is `ok` has a value."""
    rows = lab.variants
    return metric in rows and bool(rows[metric][rows["status"] == "ok"].notna().any())


def baseline_of(lab: Lab) -> Baseline:
    """The study's, or else the usual one among the variants that were built."""
    rows = lab.variants
    working = rows[rows["status"] == "ok"]
    return lab.folder.study.get("baseline") or usual_baseline(working if len(working) else rows)


def compared(
    lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False
) -> Comparison:
    """`compare`, by default against the study's own baseline."""
    if isinstance(metric, Comparison):
        return metric
    return compare(lab, metric=metric, baseline=baseline or baseline_of(lab), pairwise=pairwise)
