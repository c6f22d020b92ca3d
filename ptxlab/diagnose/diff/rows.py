"""The diff of two rows of results."""

import os
from dataclasses import replace

import pandas as pd

from ptxlab import ptx
from ptxlab.diagnose.diff import abi
from ptxlab.diagnose.diff.listing import ptx_diff, sass_diff
from ptxlab.diagnose.diff.result import Diff, changes, runtime_remark, same_code_remark
from ptxlab.diagnose.diff.selection import Row, label, select
from ptxlab.errors import Status
from ptxlab.results import times
from ptxlab.results.frames import Lab
from ptxlab.results.records import KEY


def diff_rows(
    old: Lab,
    old_row: str,
    new: Lab,
    new_row: str,
    sass: bool,
    context: int | None,
    source: bool,
    study: str | os.PathLike[str] | None,
) -> Diff:
    """The second row has the first one's values wherever its selector is silent."""
    before = _row(old, old_row)
    after = _row(new, new_row, like=before.to_dict())
    sides = (old, before), (new, after)
    names = [label(row) if old is new else f"{label(row)} in {lab.path}" for lab, row in sides]
    modules = [ptx.parse(lab.ptx(row.name), name) for (lab, row), name in zip(sides, names, strict=True)]
    if sass:
        code = sass_diff(old.sass(before.name), new.sass(after.name), context=context)
    else:
        code = ptx_diff(modules[0], modules[1], context=context)
    remarks = [*_remarks("The old row", before), *_remarks("The new row", after)]
    if before["arch"] != after["arch"]:
        remarks.append(f"The old row is for {before['arch']} and the new one for {after['arch']}.")
    remarks += same_code_remark(before.get("sass_hash"), after.get("sass_hash"))
    figures = [
        row.drop([*times.COLUMNS, "expected", "parameter"], errors="ignore") for row in (before, after)
    ]
    metrics, differences = changes("", *(own.to_dict() for own in figures)), abi.differences(*modules)
    if before.get("program") and after.get("program"):
        regions = [_regions(lab, row) for lab, row in sides]
        metrics += [
            c for name, own in regions[0].items() for c in changes(name, own, regions[1].get(name, {}))
        ]
    runtime = runtime_remark(*modules)
    labels = f"{names[0]} ({before['compiler']})", f"{names[1]} ({after['compiler']})"
    found = Diff(
        labels, remarks + runtime, metrics, differences, "SASS" if sass else "PTX", code, bool(runtime)
    )
    if not source:
        return found
    from ptxlab.diagnose.diff.sources import SourceDiff
    from ptxlab.diagnose.lines.listing import of_row

    before_code, after_code = (of_row(lab.folder, int(row.name), study) for lab, row in sides)
    return replace(found, by_source=SourceDiff(before_code, after_code, whole=context is None))


def _regions(lab: Lab, row: pd.Series) -> dict[str, dict[str, object]]:
    """The figures of each target region, where the row's own do not say it all."""
    kernels = lab.kernels
    own = kernels[kernels["row"] == row.name].drop(columns="row").set_index("kernel")
    return {name: figures.dropna().to_dict() for name, figures in own.iterrows()} if len(own) > 1 else {}


def _row(lab: Lab, selector: str, like: Row | None = None) -> pd.Series:
    keys = lab.variants[list(KEY)].to_dict("records")
    return lab.variants.iloc[keys.index(select(keys, selector, like))].dropna()


def _remarks(subject: str, row: pd.Series) -> list[str]:
    """A status other than `ok`, a fall-back to another aggregate mode, and the first warning."""
    built, remarks = row.get("aggregates_effective", row["aggregates"]), []
    states = [] if row["status"] == Status.OK else [f"is {row['status']}"]
    if built != row["aggregates"]:
        states.append(f"was built as {built}")
    if states:
        detail = ": " + row["detail"].splitlines()[0] if row["detail"] else "."
        remarks.append(f"{subject} {' and '.join(states)}{detail}")
    if row.get("warnings"):
        remarks.append(f"{subject} has warnings: {row['warnings'].splitlines()[0]}")
    return remarks
