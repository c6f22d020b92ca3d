"""The table that closes a build: each variant beside a baseline, within 100 columns."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from ptxlab.analysis.compare import TIME, compare
from ptxlab.analysis.pairing import KEY, VARIANT, usual_baseline
from ptxlab.results.frames import Lab

WIDTH = 100
# Beyond this many cells a table is no summary, and only its means are shown.
_MOST_CELLS = 1200
_NAME_WIDTH = 40
_FAILURES_SHOWN = 12
_NAMES_SHOWN = 6
_TITLES = {"sass_instructions": "Code size in SASS instructions", TIME: "Time in µs"}
_MARKS = {
    "*": "built as copy, since the kernel may write its parameter; the means leave that benchmark out",
    "?": "this code has not been run, on the CPU or a GPU",
    "~": "not told apart from the baseline",
}
_OURS = (
    "ptxlab's work and not the compiler's: copy is synthetic, GCC's byref is a rewrite, and memcpy is a "
    "support routine. The upload of GCC's device copy is not timed."
)


def summary(lab: Lab, metrics: Iterable[str] = tuple(_TITLES)) -> str:
    rows = lab.variants
    lines = []
    for metric in metrics:
        if rows[metric][rows["status"] == "ok"].notna().any():
            lines += [*_Table(lab, metric).lines(), ""]
    compilers = rows.dropna(subset="compiler").drop_duplicates("toolchain")
    tools = [f"{row.toolchain}: {row.compiler}" for row in compilers.itertuples()]
    if tools:
        tools += [f"{', '.join(rows['assembler'].dropna().unique())}; {', '.join(rows['arch'].unique())}"]
        lines += _wrapped("; ".join([*tools, *rows["gpu"].dropna().unique()]) + ".")
    if (rows["aggregates"] != "default").any() and tools:
        lines += _wrapped(_OURS)
    return "\n".join(lines)


def failures(rows: pd.DataFrame) -> str:
    """Each distinct failure once, with the rows that it struck. The unexpected come first, and in full."""
    lines = []
    failed = rows[rows["status"] != "ok"].sort_values("expected", kind="stable")
    groups = list(failed.groupby(["status", "expected", failed["detail"].map(_headline)], sort=False))
    for (status, expected, headline), group in groups[:_FAILURES_SHOWN]:
        names = group["benchmark"].unique()
        where = ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{len(names)} benchmarks"
        struck = "; ".join(",".join(group[column].unique()) for column in VARIANT)
        foreseen = " as the study expects" * (expected and status != "unsupported")
        detail = _wrapped(headline, "    ") if expected else group["detail"].iloc[0].splitlines()
        lines += _wrapped(f"{where} ({struck}): {status}{foreseen}")
        lines += detail if expected else [f"    {line}" for line in detail]
    if more := sum(len(group) for _, group in groups[_FAILURES_SHOWN:]):
        lines.append(f"... and {more} more rows; the column `detail` has each reason.")
    return "\n".join(lines)


class _Table:
    def __init__(self, lab: Lab, metric: str) -> None:
        self.rows, self.metric = lab.variants, metric
        self.baseline = usual_baseline(self.rows[(self.rows["status"] == "ok") & self.rows[metric].notna()])
        self.base = tuple(self.baseline.values())
        self.variants = list(
            dict.fromkeys([self.base, *self.rows[VARIANT].itertuples(index=False, name=None)])
        )
        self.telling = [n for n, column in enumerate(VARIANT) if self.rows[column].nunique() > 1] or [0]
        self.ratios: dict[tuple[str, ...], Any] = {}
        self.means: dict[tuple[str, ...], list[Any]] = {}
        if len(self.variants) > 1:
            found = compare(lab, metric=metric, baseline=self.baseline)
            # One variant that is mostly unsupported would leave every mean with next to nothing.
            if not 2 * found.means["benchmarks"].max() >= self.rows["benchmark"].nunique():
                found = compare(lab, metric=metric, baseline=self.baseline, pairwise=True)
            self.ratios = {_key(row, KEY): row for row in found.ratios.itertuples()}
            for mean in found.means[found.means["benchmarks"] > 0].itertuples():
                self.means.setdefault(_key(mean, VARIANT), []).append(mean)

    def lines(self) -> Iterator[str]:
        names = list(self.rows["benchmark"].unique()) if len(self.rows) <= _MOST_CELLS else []
        cells = {_key(row, KEY): self._cell(row) for row in self.rows.itertuples()} if names else {}
        first = [*[""] * len(self.telling), *(_shortened(name, _NAME_WIDTH) for name in names)]
        first += ["geometric mean", "of benchmarks"] if self.means else []
        columns = []
        for variant in self.variants:
            column = [_shortened(variant[n], _NAME_WIDTH // 2) + " " for n in self.telling]
            column += _aligned([cells.get((name, *variant), ("", "", " ")) for name in names])
            columns.append(column + (self._mean(variant) if self.means else []))
        label = " ".join(self.base[n] for n in self.telling)
        yield from _wrapped(_TITLES[self.metric] + f", and the ratio to {label}" * (len(columns) > 1))
        yield from _paged(first, columns[0], columns[1:])
        marks = {mark for _, _, mark in cells.values()}
        yield from (f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in marks)
        if not names and (unrun := (self.rows["checked_on"].isna() & (self.rows["status"] == "ok")).sum()):
            yield f"The code of {unrun} rows has not been run."

    def _cell(self, row: Any) -> tuple[str, str, str]:
        value, ratio = getattr(row, self.metric), self.ratios.get(_key(row, KEY))
        if row.status != "ok" or pd.isna(value):
            return "", "-" if row.status == "ok" else row.status.removeprefix("compile-"), " "
        unsure = self.metric == TIME and ratio is not None and ratio.verdict in ("same", "undecided")
        marks = {
            "?": pd.isna(row.checked_on),
            "*": row.aggregates_effective == "copy" != row.aggregates,
            "~": unsure,
        }
        shown = f"{value:.1f}" if self.metric == TIME and value < 1000 else f"{value:.0f}"
        return shown, _ratio(ratio.ratio) if ratio else "", next((m for m in marks if marks[m]), " ")

    def _mean(self, variant: tuple[str, ...]) -> list[str]:
        means = self.means.get(variant, [])
        if len(means) != 1:  # none, or one for each GPU model
            return ["", ""]
        return [_ratio(means[0].ratio) + " ", f"{means[0].benchmarks} "]


def _key(row: Any, columns: list[str]) -> tuple[str, ...]:
    return tuple(getattr(row, column) for column in columns)


def _ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 9.995 else 1 if ratio < 99.95 else 0}f}×"


def _aligned(cells: list[tuple[str, str, str]]) -> list[str]:
    width = max((len(ratio) for value, ratio, _ in cells if value), default=0)
    return [
        f"{value} {ratio:>{width}}".removesuffix(" " * (not width)) + mark for value, ratio, mark in cells
    ]


def _paged(names: list[str], base: list[str], columns: list[list[str]]) -> Iterator[str]:
    """As many tables as it takes, each starting with the names and the baseline."""

    def beside(lines: list[str], column: list[str]) -> list[str]:
        width = max(map(len, column))
        return [f"{line} {cell:>{width}}" for line, cell in zip(lines, column, strict=True)]

    page = start = beside([name.ljust(max(map(len, names))) for name in names], base)
    for column in columns:
        if len(beside(page, column)[0]) > WIDTH:
            yield from [*map(str.rstrip, page), ""]
            page = start
        page = beside(page, column)
    yield from map(str.rstrip, page)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def _headline(detail: str) -> str:
    return detail.partition("\n")[0]


def _wrapped(text: str, indent: str = "") -> list[str]:
    return [indent + line for line in textwrap.wrap(text, WIDTH - len(indent), break_on_hyphens=False)]
