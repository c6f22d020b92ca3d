"""Tables of rows as they are, with no baseline."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype, is_scalar

from ptxlab.analysis import captions
from ptxlab.analysis.captions import EXECUTED, Labels
from ptxlab.analysis.compare import SIZE, TIME, UPLOAD
from ptxlab.analysis.gates import HAZARDS, hazards_of
from ptxlab.analysis.pairing import KEY, USABLE
from ptxlab.analysis.subset import has
from ptxlab.analysis.tables.table import Table
from ptxlab.display.grid import Cell
from ptxlab.display.words import listed
from ptxlab.errors import Status
from ptxlab.results.frames import Lab

FIGURES = (TIME, UPLOAD, SIZE, "registers", "stack_bytes", "ptx_instructions", "generic_accesses", EXECUTED)
_LONGEST_REASON = 300
_Label = TypeVar("_Label", bound=Hashable)
_Variant = tuple[str, str]  # a compiler and a setting


def from_frame(
    lab: Lab,
    title: str,
    frame: pd.DataFrame | pd.Series,
    formats: Mapping[_Label, Callable[..., str]] | None = None,
    notes: Iterable[str] = (),
) -> Table:
    """Any frame computed from `lab`, with the origin of its figures under it.

    The index comes first, unless it is unnamed and only counts the rows. `formats` says how to write the
    values of a column, which it names by its label or by any one level of that.
    """
    frame = pd.DataFrame(frame)
    index = frame.index.set_names(range(frame.index.nlevels)).to_frame(index=False)
    labels = [*frame.index.names, *frame.columns]
    if labels[0] is None and frame.index.equals(pd.RangeIndex(len(frame))):
        index, labels = index.iloc[:, :0], labels[1:]
    flat = pd.concat([index, frame.reset_index(drop=True).set_axis(range(frame.shape[1]), axis=1)], axis=1)
    header, align, columns = [], "", []
    for label, (_, values) in zip(labels, flat.items(), strict=True):
        levels = label if isinstance(label, tuple) else (label,)
        numeric = is_integer_dtype(values) or is_float_dtype(values)
        own = (formats[name] for name in (label, *levels) if formats and name in formats)
        write = next(own, captions.number if numeric else str)
        header.append("\n".join(str(level) for level in levels if level not in (None, "")))
        align += ">" if numeric else "<"
        columns.append(
            [
                Cell("–")
                if is_scalar(value) and pd.isna(value)
                else Cell(write(value), value if numeric else None)
                for value in values
            ]
        )
    data = flat.set_axis([name.replace("\n", " ") for name in header], axis=1)
    data.insert(len(header), "origin", captions.origin(lab), allow_duplicates=True)
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Table(
        title, header, align, rows, [*notes, *captions.provenance(lab)], data, max(index.shape[1], 1)
    )


def variants(lab: Lab) -> Table:
    """Every row with its main figures. CSV gets every column but the commands."""
    rows = lab.variants
    figures = [metric for metric in FIGURES if has(lab, metric)]
    shown = rows[[*KEY, "status"]].assign(checked=rows["checked_on"].fillna("not run"))
    shown = shown.join(rows[figures].rename(columns=captions.title))
    if (warned := rows["warnings"].fillna("") != "").any():
        shown["warnings"] = warned.map({True: "yes", False: ""})
    table = from_frame(lab, "Every row", shown.reset_index(drop=True))
    cells = [
        [first._replace(row=index), *rest]
        for index, (first, *rest) in zip(rows.index, table.rows, strict=True)
    ]
    return replace(table, rows=cells, data=rows.drop(columns="commands"))


def failures(lab: Lab) -> Table:
    """Each row that is not `ok`. Rows that fail alike share a line."""
    rows, labels = lab.variants, Labels(lab)
    failed = rows[rows["status"] != Status.OK]
    alike: dict[tuple[str, str], dict[_Variant, dict[str, int]]] = {}
    for row in failed[[*KEY, "status", "expected", "detail"]].itertuples():
        failure = outcome(row.status, row.expected), row.detail.partition("\n")[0][:_LONGEST_REASON]
        variant = labels.compiler(row.toolchain), labels.setting(row)
        alike.setdefault(failure, {}).setdefault(variant, {})[row.benchmark] = row.Index
    lines, about, total = [], [], rows["benchmark"].nunique()
    for failure, struck in alike.items():
        together: dict[tuple[str, ...], list[_Variant]] = {}
        for variant, names in struck.items():
            together.setdefault(tuple(names), []).append(variant)
        for benchmarks, group in together.items():
            which = f"all {total} benchmarks" if len(benchmarks) == total > 1 else listed(benchmarks)
            lines.append((which, _by_compiler(group), *failure))
            about.append([index for variant in group for index in struck[variant].values()])
    frame = pd.DataFrame(lines, columns=["benchmarks", "variants", "status", "reason"])
    kinds = "Failed, unchecked" if failed["status"].isin(USABLE).any() else "Failed"
    table = from_frame(lab, f"{kinds} and unsupported rows: {len(failed):,} of {len(rows):,}", frame)
    columns = [*KEY, "status", "expected", "detail", "compiler", "assembler", "arch", "gpu"]
    return replace(table, data=failed[columns], about=about)


def hazards(lab: Lab) -> Table:
    """Each hazard that the CPU saw, with the rows that have it."""
    rows, labels = lab.variants.assign(hazards=hazards_of(lab.variants)), Labels(lab)
    struck = rows[rows[HAZARDS] != ""]
    alike: dict[tuple[str, str], dict[int, _Variant]] = {}
    for row in struck.itertuples():
        for hazard in row.hazards.splitlines():
            variant = labels.compiler(row.toolchain), labels.setting(row)
            alike.setdefault((row.benchmark, hazard), {})[row.Index] = variant
    lines = [(name, _by_compiler(own.values()), hazard) for (name, hazard), own in alike.items()]
    frame = pd.DataFrame(lines, columns=["benchmark", "variants", "hazard"])
    table = from_frame(lab, f"Rows with hazards: {len(struck):,} of {len(rows):,}", frame)
    data = struck[[*KEY, "status", HAZARDS, "compiler"]]
    return replace(table, data=data, about=[list(own) for own in alike.values()])


def outcome(status: str, expected: bool) -> str:
    return f"{status}, as the study expects" if expected and Status(status).is_broken else status


def _by_compiler(variants: Iterable[_Variant]) -> str:
    settings: dict[str, list[str]] = {}
    for compiler, setting in variants:
        settings.setdefault(compiler, []).append(setting)
    return ",\n".join(f"{name} ({'; '.join(own)})" if any(own) else name for name, own in settings.items())
