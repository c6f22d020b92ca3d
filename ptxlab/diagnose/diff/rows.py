"""The diff of two rows of results."""

from dataclasses import replace
from typing import Any

from ptxlab import ptx
from ptxlab.diagnose.diff import abi
from ptxlab.diagnose.diff.listing import ptx_diff, sass_diff
from ptxlab.diagnose.diff.result import Diff, changes, same_code_remark
from ptxlab.diagnose.diff.selection import label, select
from ptxlab.results import times
from ptxlab.results.folder import Folder, Row

_Side = tuple[Any, str | int]  # a folder's path or a Lab, and a selector


def diff_rows(old: _Side, new: _Side, sass: bool, context: int | None) -> Diff:
    """The second row has the first one's values wherever its selector is silent."""
    first = _folder(old[0])
    second = first if new[0] is old[0] else _folder(new[0])
    before = select(first.rows, old[1])
    after = select(second.rows, new[1], like=before)
    sides = (first, before), (second, after)
    names = [label(row) + f" in {folder.path}" * (first is not second) for folder, row in sides]
    modules = [ptx.parse(folder.ptx(row), name) for (folder, row), name in zip(sides, names, strict=True)]
    if sass:
        code = sass_diff(first.sass(before), second.sass(after), context=context)
    else:
        code = ptx_diff(modules[0], modules[1], context=context)
    remarks = [*_remarks("old", first, before), *_remarks("new", second, after)]
    if before.get("arch") != after.get("arch"):
        remarks.append(f"The old row is for {before.get('arch')} and the new one for {after.get('arch')}.")
    remarks += same_code_remark(before.get("sass_hash"), after.get("sass_hash"))
    metrics, differences = changes("", before, after), abi.differences(modules[0], modules[1])
    labels = f"{names[0]} ({before['compiler']})", f"{names[1]} ({after['compiler']})"
    return Diff(labels, remarks, metrics, differences, "SASS" if sass else "PTX", code)


def _folder(results: Any) -> Folder:
    return results.folder if hasattr(results, "folder") else Folder.open(results)


def _remarks(side: str, folder: Folder, row: Row) -> list[str]:
    """A failure, one that only the GPU has shown included, or a fall-back to another aggregate mode."""
    (timed,) = times.join(replace(folder, rows=[row])).columns
    outcome = row | timed
    detail = ": " + outcome["detail"].splitlines()[0] if outcome.get("detail") else "."
    if outcome["status"] != "ok":
        return [f"The {side} row is {outcome['status']}{detail}"]
    built = outcome.get("aggregates_effective") or row["aggregates"]
    return [f"The {side} row was built as {built}{detail}"] * (built != row["aggregates"])
