"""Results for a terminal: the table that closes a build, its failures, and a comparison in full."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST, SIZE, TIME, UPLOAD, Comparer, Comparison
from ptxlab.analysis.gates import hazards_of
from ptxlab.analysis.means import DOWN, UP, Mean
from ptxlab.analysis.pairing import VARIANT, Baseline
from ptxlab.analysis.predictions import refusals
from ptxlab.analysis.subset import has
from ptxlab.analysis.tables.compared import Column, Layout, verdict_counts
from ptxlab.analysis.tables.plain import outcome
from ptxlab.display.document import Document, Heading, Notes, Paragraph, Part
from ptxlab.display.grid import Cell, Grid, Text
from ptxlab.display.words import counted, shortened
from ptxlab.errors import Status
from ptxlab.results.frames import Lab

WIDTH = 100
# Beyond this many rows a table is no summary, and only its means are shown.
_MOST_CELLS = 1200
_NAME_WIDTH = 40
_FAILURES_SHOWN = 12
_NAMES_SHOWN = 6
_STYLES = dict.fromkeys(DOWN, "added") | dict.fromkeys(UP, "removed") | {"undecided": "note"}


def summary(lab: Lab, metrics: Iterable[str] | None = None, baseline: Baseline = None) -> str:
    """Each benchmark in each variant, and the means that `compare` gives, within 100 columns.

    The metrics default to code size and time, and without times to predicted cost and code size.
    """
    if metrics is None:
        metrics = (SIZE, TIME) if has(lab) else (COST, SIZE)
    if not (present := [metric for metric in metrics if has(lab, metric)]):
        return ""
    comparer = Comparer(lab)
    return _Summary(lab, [comparer.compare(metric, baseline) for metric in present]).text(WIDTH)


def failures(rows: pd.DataFrame) -> str:
    """Each distinct failure once, with the rows that it struck. The unexpected come first, and in full.

    Hazards follow, since a row that has one may still be `ok`.
    """
    lines = []
    failed = rows[rows["status"] != Status.OK].sort_values("expected", kind="stable")
    headlines = [detail.partition("\n")[0] for detail in failed["detail"]]
    groups = list(failed.assign(headline=headlines).groupby(["status", "expected", "headline"], sort=False))
    for (status, expected, headline), group in groups[:_FAILURES_SHOWN]:
        lines += _wrapped(f"{_struck(group)}: {outcome(status, expected)}", WIDTH)
        detail = _wrapped(headline, WIDTH - 4) if expected else group["detail"].iloc[0].splitlines()
        lines += [f"    {line}" for line in detail]
    if more := sum(len(group) for _, group in groups[_FAILURES_SHOWN:]):
        lines.append(f"... and {more} more rows; the column `detail` has each reason.")
    return "\n".join(lines + _hazards(rows))


def _hazards(rows: pd.DataFrame) -> list[str]:
    """Each distinct hazard once, under the rows that have it."""
    each = rows.assign(hazard=hazards_of(rows).map(str.splitlines)).explode("hazard").dropna(subset="hazard")
    groups = list(each.groupby(["benchmark", "hazard"], sort=False))
    lines, heading = [], ""
    for (_, hazard), group in groups[:_FAILURES_SHOWN]:
        if heading != (heading := f"{_struck(group)}: hazard"):
            lines += _wrapped(heading, WIDTH)
        lines += [f"    {line}" for line in _wrapped(hazard, WIDTH - 4)]
    if more := len(groups[_FAILURES_SHOWN:]):
        lines.append(f"... and {counted(more, 'more hazard')}; the column `hazards` has them all.")
    return lines


def _struck(rows: pd.DataFrame) -> str:
    names = rows["benchmark"].unique()
    where = ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{len(names)} benchmarks"
    return f"{where} ({'; '.join(','.join(rows[column].unique()) for column in VARIANT)})"


@dataclass(frozen=True, repr=False)
class _Summary(Document):
    lab: Lab
    comparisons: list[Comparison]

    def parts(self) -> Iterator[Part]:
        rows, said, layout = self.lab.variants, set[str](), Layout(self.lab)
        averaged = rows["benchmark"].nunique() > 1
        for found in self.comparisons:
            against = f", and the ratio to {layout.labels.baseline(found.baseline)}"
            yield Heading(captions.title_of_values(found.metric) + (against if len(found.ratios) else ""))
            grid, notes = self._grid(layout, found, averaged)
            yield grid
            notes = [
                *captions.predicted(found),
                *notes,
                *captions.influences(found, 2),
                *(captions.about_means if averaged else captions.about_baselines)(found),
            ]
            if fresh := [note for note in dict.fromkeys(notes) if note not in said]:
                yield Notes(fresh)
            said.update(notes)
        notes = [*refusals(rows), *captions.provenance(self.lab)]
        if warned := (rows["warnings"].fillna("") != "").sum():
            notes.append(f"A compiler warned about {counted(warned, 'row')}: see the column `warnings`.")
        yield Notes(notes)

    def _grid(self, layout: Layout, found: Comparison, averaged: bool) -> tuple[Grid, list[str]]:
        """With what its marks mean. A single baseline comes first, and again on each page."""
        rows = self.lab.variants
        columns = layout.columns(found.metric)
        columns.sort(key=lambda column: column.variant._asdict() != found.baseline)
        telling = [name for name in VARIANT if rows[name].nunique() > 1] or VARIANT[:1]
        header = [
            column.heading(
                shortened(getattr(column.variant, name), _NAME_WIDTH // 2) + " " for name in telling
            )
            for column in columns
        ]
        lines: list[list[Text]] = []
        notes: list[str] = []
        if len(rows) <= _MOST_CELLS:
            singles, notes = layout.lines(found, columns, compact=True)
            lines += [[shortened(name.text, _NAME_WIDTH), *cells] for name, *cells in singles]
        for _, on_one_card in found.means.groupby("gpu", dropna=False, sort=False) if averaged else ():
            lines += _mean_lines(found, Mean.of(on_one_card), columns)
        keys = 2 if len(found.baseline) == len(VARIANT) else 1
        return Grid("<" + ">" * len(columns), lines, ["", *header], keys=keys), notes


def _mean_lines(found: Comparison, means: list[Mean], columns: list[Column]) -> Iterator[list[Text]]:
    by_variant = {mean.key: mean for mean in means}
    cells = [[f"geometric mean{captions.on_card(found, means[0])}", "95% interval", "verdict", "benchmarks"]]
    for column in columns:
        texts = ["", "", "", ""]
        if not column.upload and (mean := by_variant.get(column.variant)):
            interval = captions.interval(mean.lo, mean.hi) if mean.lo < mean.hi else "–"
            texts = [captions.mean_ratio(mean), interval, mean.verdict or "–", str(mean.benchmarks)]
        cells.append([text if text.endswith("?") else f"{text} " for text in texts])
    return map(list, zip(*cells, strict=True))


@dataclass(frozen=True, repr=False)
class Listing(Document):
    """A comparison as `ptxlab compare` prints it. `singles` is whether it has a line for each ratio."""

    title: str
    found: Comparison
    singles: bool

    def parts(self) -> Iterator[Part]:
        found = self.found
        yield Paragraph(self.title)
        if found.ratios.empty:
            yield Paragraph("Nothing to compare: no row and its baseline both have a value.")
        else:
            if self.singles:
                yield self._ratios()
            yield self._means()
        notes = captions.about_means(found, most=len(found.ratios) + len(found.skipped))
        caveats = captions.caveats(found) if found.is_of_speed else []
        yield Notes([*captions.influences(found, 4), *notes, *caveats])
        if hazards := _hazards(found.watched):
            yield Notes(hazards)

    def _ratios(self) -> Grid:
        ratios = self.found.ratios
        columns: dict[str, Iterable[Text]] = {
            "<benchmark": ratios["benchmark"],
            "<variant": ratios["variant"],
        }
        if self.found.metric == COST:
            columns |= {
                "<bottleneck": ratios["bottleneck"],
                "<base bottleneck": ratios["baseline_bottleneck"],
            }
        else:
            columns[">value"] = map(_number, ratios["value"])
            columns[">base value"] = map(_number, ratios["baseline_value"])
        columns[">ratio"] = map("{:.3f}".format, ratios["ratio"])
        flags = {"identical code": ratios["identical_code"], "unchecked": ratios["unchecked"]}
        if self.found.is_of_speed:
            columns["<interval"] = map("{:.3f}–{:.3f}".format, ratios["lo"], ratios["hi"])
        if self.found.level:
            flags |= {"not interleaved": ~ratios["interleaved"], "too short": ratios["too_short"]}
            for title, uploads in (
                (">upload", ratios[UPLOAD]),
                (">base upload", ratios[f"baseline_{UPLOAD}"]),
            ):
                if (uploads > 0).any():
                    columns[title] = map(captions.number, uploads)
        columns["<verdict"] = map(_verdict, ratios["verdict"])
        columns["<"] = (
            ", ".join(filter(None, [*(flag for flag, holds in zip(flags, own, strict=True) if holds), note]))
            for note, *own in zip(ratios["note"], *flags.values(), strict=True)
        )
        return _columns(columns)

    def _means(self) -> Grid:
        found, means = self.found, self.found.each_mean
        counts = verdict_counts(found)
        columns: dict[str, Iterable[Text]] = {
            "<variant": [mean.variant + captions.on_card(found, mean) for mean in means],
            "<against": [mean.baseline for mean in means],
            ">benchmarks": [str(mean.benchmarks) for mean in means],
            ">geomean": [
                f"{m.ratio:.3f}{'?' if m.unchecked else ''}" if m.benchmarks else "–" for m in means
            ],
            "<interval": [captions.interval(mean.lo, mean.hi) for mean in means],
            "<verdict": [_verdict(mean.verdict) for mean in means],
            "<" + "/".join(counts.values()): ["/".join(str(getattr(m, c)) for c in counts) for m in means],
        }
        if not captions.baselines_differ(found):
            del columns["<against"]
        if not found.is_of_speed:
            columns[">total"] = [_number(mean.total) for mean in means]
            columns[">base total"] = [_number(mean.baseline_total) for mean in means]
        return _columns(columns)


def _columns(columns: dict[str, Iterable[Text]]) -> Grid:
    """Each heading starts with its column's alignment. Every column is a key, so no line is ever broken."""
    rows = list(zip(*columns.values(), strict=True))
    return Grid("".join(name[0] for name in columns), rows, [name[1:] for name in columns], keys=len(columns))


def _verdict(word: str | None) -> Cell:
    return Cell(word or "–", style=_STYLES.get(word or "", ""))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() else f"{value:,.2f}"


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False)
