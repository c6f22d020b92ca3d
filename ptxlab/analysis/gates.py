"""Which rows no gate should pass, whatever their figures."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import pairing
from ptxlab.analysis.rows import Flags, Rows, Texts
from ptxlab.errors import Status
from ptxlab.results.records import Unchecked

HAZARDS = "hazards"
# Reasons for being unchecked that are the user's own choice, and so no fault of a row.
_UNCHECKED_BY_CHOICE = (Unchecked.NO_CASE.value, Unchecked.NOT_ASKED.value)


def broken(left: Rows, right: Rows, reason: Texts, metric: str, within_one: bool) -> Flags:
    """For each pair. A failure is always a row, so an absent one was not asked for."""
    lost_value = (reason != "") & left.known("status") & pairing.has_value(right, metric)
    was_checked = (right["status"] == Status.OK.value) & ~right.holds(pairing.unchecked)
    lost_check = left.holds(pairing.unchecked) & was_checked
    # Within one folder the baseline's own rows are under test too.
    return lost_value | lost_check | left.holds(_untested) | (right.holds(_untested) & within_one)


def hazards_of(rows: pd.DataFrame) -> pd.Series:
    """Each row's hazards, a line each, or an empty string."""
    return rows.get(HAZARDS, pd.Series("", rows.index)).astype(object).fillna("")


def watched(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a gate on hazards judges, each with the `reason` that trips it, or an empty one.

    A race between warps in shared memory ends the run as a fault, so faults trip it too.
    """
    seen = hazards_of(rows)
    stopped = (rows["status"] == Status.FAULT) | _untested(rows)
    reason = seen.where(seen != "", rows["status"].where(stopped, ""))
    looked = rows[HAZARDS].notna() if HAZARDS in rows else False
    return rows[pairing.KEY].assign(hazards=seen, reason=reason)[looked | stopped]


def _untested(rows: pd.DataFrame) -> pd.Series:
    by_choice = rows.get("why_unchecked", rows["status"]).isin(_UNCHECKED_BY_CHOICE)
    return (rows["status"] == Status.ERROR) | ((rows["status"] == Status.UNCHECKED) & ~by_choice)
