"""A results folder as pandas frames."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from math import nan
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from msgspec import structs

from ptxlab.display.words import counted
from ptxlab.errors import Status, UsageError
from ptxlab.ptx import collector
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.results.manifest import Cells, StoredBenchmark
from ptxlab.results.records import FIGURE_COLUMNS, KEY, Figures, PassReport, Row, Unchecked

Column: TypeAlias = np.ndarray | pd.Series

_OUTCOME = ("status", "detail", "aggregates_effective", "checked_on", "why_unchecked", "hazards", "expected")
_FIGURES = {name: type for columns in FIGURE_COLUMNS.values() for name, type in columns.items()}
_ORIGIN = (
    "family", "parameter", "tags", "program", "compiler", "assembler", "arch", "libraries", "warnings",
    "pass_sites", "pass_report", "kernel", "commands", "ptx_file", "sass_file",
)  # fmt: skip
_TEXT = {
    *KEY, *_OUTCOME, *_ORIGIN, *(name for name, type in _FIGURES.items() if type is str),
    "gpu", "l2", "too_short", "timing_id", "driver_mismatch",
} - {"pass_sites"}  # fmt: skip
_AT_A_GLANCE = (
    *KEY,
    "status",
    "ptx_instructions",
    "sass_instructions",
    "registers",
    "stack_bytes",
    "time_us",
)


class Lab:
    """`variants` has a row for each benchmark and variant, and `samples` one for each timed launch."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.times = times.join(folder)

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def provenance(self) -> dict[str, str]:
        return self.folder.provenance

    @cached_property
    @collector.paused()
    def variants(self) -> pd.DataFrame:
        """docs/columns.md defines each column. A missing value is never a zero."""
        about = {name: _about(record) for name, record in self.folder.benchmarks.items()}
        pairs = zip(self.folder.rows, self.times.columns, strict=True)
        rows = [_cells(row) | about[row.benchmark] | _measured(timed) for row, timed in pairs]
        figures = [row.result.figures for row in self.folder.rows]
        return _frame(rows, figures, [*KEY, *_OUTCOME, *_FIGURES, *times.COLUMNS, *_ORIGIN])

    @property
    def kernels(self) -> pd.DataFrame:
        """The figures of each kernel of each variant. `row` is the index in `variants`."""
        rows = [
            {**_key(row), "kernel": name, "row": index, "status": status}
            | self.times.kernels[index].get(name, {})
            for index, status in self.variants["status"].items()
            for row in [self.folder.rows[index]]
            for name in row.result.kernels
        ]
        figures = [own for row in self.folder.rows for own in row.result.kernels.values()]
        return _frame(rows, figures, [*KEY, "kernel", "row", "status", *_FIGURES, *times.KERNEL_COLUMNS])

    @cached_property
    def passes(self) -> pd.DataFrame:
        """What each pass did in each row: the sites that it changed, and those that it left, by reason."""
        rows = [
            (index, report.name, report.changed, sum(report.reasons.values()), report.reasons)
            for index, row in enumerate(self.folder.rows)
            for report in row.result.reports
        ]
        return pd.DataFrame(rows, columns=["row", "pass", "changed", "left", "reasons"])

    @property
    def samples(self) -> pd.DataFrame:
        return self.times.samples

    @cached_property
    def benchmarks(self) -> pd.DataFrame:
        """By name: the description, the tags and the sizes."""
        known = self.folder.benchmarks
        rows = [structs.asdict(record) | _about(record) for record in known.values()]
        columns = ["family", "parameter", "description", "tags", "check_size", "time_size", "seed"]
        return pd.DataFrame(rows, pd.Index(list(known), name="benchmark"), columns)

    def ptx(self, row: int | Mapping[str, object] | pd.Series) -> str:
        """The PTX of a row of `variants`, or of the row with that index."""
        return self.folder.ptx(self._row(row))

    def sass(self, row: int | Mapping[str, object] | pd.Series) -> str:
        return self.folder.sass(self._row(row))

    def _row(self, row: int | Mapping[str, object] | pd.Series) -> Row:
        if not isinstance(row, Mapping | pd.Series):
            return self.folder.rows[row]
        # The key's columns may have gone into the frame's index, so the files come first.
        name, key = row.get("ptx_file"), tuple(map(row.get, KEY))
        if found := self._by_file.get(name) or next(
            (own for own in self.folder.rows if own.key == key), None
        ):
            return found
        raise UsageError(f"{self.path} has no code for that row")

    @cached_property
    def _by_file(self) -> dict[object, Row]:
        return {row.ptx_file: row for row in self.folder.rows if row.ptx_file}

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count} {status}" for status, count in self.variants["status"].value_counts().items()
        )
        timed = self.variants["time_us"].count()
        return (
            f"<Lab {self.path.name}: {counted(len(self.benchmarks), 'benchmark')}, {counts or 'no rows'}, {timed} timed>"
        )

    def _repr_html_(self) -> str:
        return self.variants[list(_AT_A_GLANCE)].dropna(axis=1, how="all")._repr_html_()


def load(path: str | os.PathLike[str]) -> Lab:
    """Read a results folder. No code in it is run."""
    return Lab(Folder.open(path))


def _frame(rows: list[Cells], figures: list[Figures], names: list[str]) -> pd.DataFrame:
    """Made by columns, and each with its type from the start, which is several times quicker."""
    filled = pd.DataFrame(rows)
    columns: dict[str, Column] = {
        name: column for name, column in filled.items() if column.notna().any()
    }
    columns |= _figure_columns(figures)
    no_number = np.full(len(rows), nan)
    no_text = pd.Series(no_number, dtype=object)
    return pd.DataFrame({name: columns.get(name, no_text if name in _TEXT else no_number) for name in names})


def _figure_columns(figures: list[Figures]) -> Iterator[tuple[str, Column]]:
    """Those of each stage that some row has reached."""
    for stage, types in FIGURE_COLUMNS.items():
        if any(records := [getattr(own, stage) for own in figures]):
            values_of, missing = attrgetter(*types), (nan,) * len(types)
            table = zip(*(values_of(record) if record else missing for record in records), strict=True)
            for (name, type), column in zip(types.items(), table, strict=True):
                yield name, np.array(column) if type in (int, float) else pd.Series(column)


def _key(row: Row) -> Cells:
    return dict(zip(KEY, map(str, row.key), strict=True))


def _cells(row: Row) -> Cells:
    """All but the figures."""
    result = row.result
    texts = {
        "aggregates_effective": result.aggregates_effective,
        "checked_on": "cpu" if result.was_run else None,
        "why_unchecked": result.failure and result.failure.why_unchecked,
        "kernel": " ".join(result.kernels),
        "pass_report": result.reports and _summary(result.reports),
        "compiler": result.compiler,
        "assembler": result.assembler,
        "libraries": result.libraries,
        "warnings": result.warnings,
        "commands": result.commands,
        "arch": row.arch,
        "ptx_file": row.ptx_file,
        "sass_file": row.sass_file,
    }
    cells = _key(row) | {name: str(text) for name, text in texts.items() if text}
    if result.hazards is not None:
        cells["hazards"] = "\n".join(result.hazards)
    if result.reports:
        cells["pass_sites"] = sum(report.changed for report in result.reports)
    return cells | {"status": str(result.status), "detail": result.detail, "expected": row.expected}


def _summary(reports: tuple[PassReport, ...]) -> str:
    """One line for a reader. A pass that met no site is named only if no pass met any."""

    def told(report: PassReport) -> str:
        left = ", ".join(f"{count} left: {reason}" for reason, count in report.reasons.items())
        return f"{report.name}: {report.changed} changed" + (f" ({left})" if left else "")

    return "; ".join(map(told, [report for report in reports if report.changed or report.reasons] or reports))


def _about(record: StoredBenchmark) -> Cells:
    value = next(iter(record.defines.values()), None)
    return {
        "family": record.family,
        "parameter": value,
        "tags": " ".join(record.tags),
        "program": bool(record.program),
    }


def _measured(cells: Cells) -> Cells:
    """The GPU has the last word on a row. A failure that only it shows is one that no study has foreseen."""
    if "status" not in cells and "time_us" not in cells:
        return cells
    status = Status(str(cells.get("status", Status.OK)))
    why = str(Unchecked.NO_AGREEMENT) if status is Status.UNCHECKED else None
    return cells | {"status": str(status), "why_unchecked": why, "expected": not status.is_broken}
