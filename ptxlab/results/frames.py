"""A results folder as pandas frames."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ptxlab import cpu
from ptxlab.ptx import metrics
from ptxlab.results import times
from ptxlab.results.folder import KEY, Folder, Row
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.sass import listing as sass

_OUTCOME = ("status", "detail", "aggregates_effective", "checked_on", "expected")
_FIGURES = (*metrics.COLUMNS, *sass.SassMetrics.__annotations__, *assembler.Resources.__annotations__, *cpu.COLUMNS, *times.COLUMNS)
_ORIGIN = (
    "family", "parameter", "tags", "compiler", "assembler", "arch", "libraries", "pass_sites", "pass_report",
    "kernel", "commands", "ptx_file", "sass_file",
)  # fmt: skip
_TEXT = {
    *KEY, *_OUTCOME, *_ORIGIN, "sass_hash", "gpu", "l2", "too_short", "timing_id", "driver_mismatch",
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
    def provenance(self) -> dict[str, Any]:
        return self.folder.provenance

    @cached_property
    def variants(self) -> pd.DataFrame:
        """docs/columns.md defines each column. A missing value is never a zero."""
        about = {name: _about(record) for name, record in self.folder.benchmarks.items()}
        pairs = zip(self.folder.rows, self.times.columns, strict=True)
        rows = [row | about[row["benchmark"]] | _timed(timed) for row, timed in pairs]
        frame = pd.DataFrame(rows, columns=[*KEY, *_OUTCOME, *_FIGURES, *_ORIGIN])
        blank = frame.columns[frame.isna().all()]
        frame = frame.astype({name: object if name in _TEXT else float for name in blank})
        return frame.assign(detail=frame["detail"].fillna(""))

    @property
    def samples(self) -> pd.DataFrame:
        return self.times.samples

    @cached_property
    def benchmarks(self) -> pd.DataFrame:
        """By name: the description, the tags and the sizes."""
        records = {name: record | _about(record) for name, record in self.folder.benchmarks.items()}
        columns = ["family", "parameter", "description", "tags", "check_size", "time_size", "seed"]
        return pd.DataFrame(list(records.values()), pd.Index(list(records), name="benchmark"), columns)

    def ptx(self, row: int | Mapping[str, Any] | pd.Series) -> str:
        """The PTX of a row of `variants`, or of the row with that index."""
        return self.folder.ptx(self._row(row))

    def sass(self, row: int | Mapping[str, Any] | pd.Series) -> str:
        return self.folder.sass(self._row(row))

    def _row(self, row: Any) -> Row:
        return dict(row) if isinstance(row, Mapping | pd.Series) else self.folder.rows[row]

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{count} {status}" for status, count in self.variants["status"].value_counts().items()
        )
        timed = self.variants["time_us"].count()
        return (
            f"<Lab {self.path.name}: {len(self.benchmarks)} benchmarks, {counts or 'no rows'}, {timed} timed>"
        )

    def _repr_html_(self) -> str:
        return self.variants[list(_AT_A_GLANCE)].dropna(axis=1, how="all")._repr_html_()


def load(path: str | os.PathLike[str]) -> Lab:
    """Read a results folder. No code in it is run."""
    return Lab(Folder.open(path))


def _about(record: Mapping[str, Any]) -> Row:
    value = next(iter(record["defines"].values()), None)
    return {"family": record["family"], "parameter": value, "tags": " ".join(record["tags"])}


def _timed(columns: Row) -> Row:
    """A failure that only the GPU shows is one that no study has foreseen."""
    return (
        columns | {"expected": False} if columns.get("status", "ok") not in ("ok", "unsupported") else columns
    )
