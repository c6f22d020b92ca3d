"""Tables of rows as they are, with no baseline."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.captions import EXECUTED, SIZE, Labels
from ptxlab.analysis.compare import TIME
from ptxlab.analysis.pairing import KEY
from ptxlab.analysis.subset import has
from ptxlab.analysis.tables.table import Cell, Table
from ptxlab.results.frames import Lab

_FIGURES = (TIME, SIZE, "registers", "stack_bytes", "ptx_instructions", "generic_accesses", EXECUTED)
_LONGEST_REASON = 300
_Variant = tuple[str, str]  # a compiler and a setting


def from_frame(
    lab: Lab,
    title: str,
    frame: pd.DataFrame,
    formats: Mapping[str, Callable[[Any], str]] | None = None,
    notes: Iterable[str] = (),
) -> Table:
    """Any frame computed from `lab`, with the origin of its figures under it."""
    numeric = set(frame.select_dtypes("number"))

    def cell(column: str, value: Any) -> Cell:
        shown = (formats or {}).get(column, captions.number if column in numeric else str)
        return Cell("–" if pd.isna(value) else shown(value), value if column in numeric else None)

    rows = [list(map(cell, frame.columns, values)) for values in frame.itertuples(index=False)]
    align = "".join(">" if column in numeric else "<" for column in frame)
    origin = captions.origin(lab)
    return Table(
        title, list(frame), align, rows, [*notes, origin, *captions.ours(lab)], frame.assign(origin=origin)
    )


def variants(lab: Lab) -> Table:
    """Every row with its main figures. CSV gets every column but the commands."""
    rows = lab.variants
    figures = [metric for metric in _FIGURES if has(lab, metric)]
    shown = rows[[*KEY, "status"]].assign(checked=rows["checked_on"].fillna("not run"))
    shown = shown.join(rows[figures].rename(columns=captions.title))
    table = from_frame(lab, "Every row", shown)
    cells = [
        [first._replace(row=index), *rest]
        for index, (first, *rest) in zip(rows.index, table.rows, strict=True)
    ]
    return replace(table, rows=cells, data=rows.drop(columns="commands"))


def failures(lab: Lab) -> Table:
    """Each row that is not `ok`. Rows that fail alike share a line."""
    rows, labels = lab.variants, Labels(lab)
    failed = rows[rows["status"] != "ok"]
    alike: dict[tuple[str, str], dict[_Variant, list[str]]] = {}
    for row in failed.to_dict("records"):
        foreseen = row["expected"] is True and row["status"] != "unsupported"
        failure = (
            row["status"] + ", as expected" * foreseen,
            row["detail"].partition("\n")[0][:_LONGEST_REASON],
        )
        variant = labels.compiler(row["toolchain"]), labels.setting(row)
        alike.setdefault(failure, {}).setdefault(variant, []).append(row["benchmark"])
    lines, total = [], rows["benchmark"].nunique()
    for failure, struck in alike.items():
        together: dict[tuple[str, ...], list[_Variant]] = {}
        for variant, names in struck.items():
            together.setdefault(tuple(names), []).append(variant)
        for benchmarks, group in together.items():
            which = f"all {total}" if len(benchmarks) == total > 1 else captions.listed(benchmarks)
            lines.append((which, _by_compiler(group), *failure))
    frame = pd.DataFrame(lines, columns=["benchmarks", "variants", "status", "reason"])
    table = from_frame(lab, f"Failed and unsupported rows: {len(failed):,} of {len(rows):,}", frame)
    columns = [*KEY, "status", "expected", "detail", "compiler", "assembler", "arch", "gpu"]
    return replace(table, data=failed[columns])


def _by_compiler(variants: list[_Variant]) -> str:
    settings: dict[str, list[str]] = {}
    for compiler, setting in variants:
        settings.setdefault(compiler, []).append(setting)
    return ",\n".join(name + f" ({'; '.join(own)})" * any(own) for name, own in settings.items())
