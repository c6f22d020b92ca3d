"""Results for a terminal: the table that closes a build, its failures, and a comparison in full."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.captions import SIZE, Labels
from ptxlab.analysis.compare import TIME, UPLOAD, Comparison, compare
from ptxlab.analysis.means import DOWN, UP, Mean
from ptxlab.analysis.pairing import VARIANT, Baseline
from ptxlab.analysis.subset import has
from ptxlab.analysis.tables.compared import Singles, verdict_counts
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


def summary(lab: Lab, metrics: Iterable[str] = (SIZE, TIME), baseline: Baseline = None) -> str:
    """Each benchmark in each variant, and the means that `compare` gives, within 100 columns."""
    comparisons = [compare(lab, metric=metric, baseline=baseline) for metric in metrics if has(lab, metric)]
    return _Summary(lab, comparisons).text(WIDTH) if comparisons else ""


def failures(rows: pd.DataFrame) -> str:
    """Each distinct failure once, with the rows that it struck. The unexpected come first, and in full."""
    lines = []
    failed = rows[rows["status"] != Status.OK].sort_values("expected", kind="stable")
    headlines = [detail.partition("\n")[0] for detail in failed["detail"]]
    groups = list(failed.assign(headline=headlines).groupby(["status", "expected", "headline"], sort=False))
    for (status, expected, headline), group in groups[:_FAILURES_SHOWN]:
        names = group["benchmark"].unique()
        where = ", ".join(names) if len(names) <= _NAMES_SHOWN else f"{len(names)} benchmarks"
        struck = "; ".join(",".join(group[column].unique()) for column in VARIANT)
        lines += _wrapped(f"{where} ({struck}): {outcome(status, expected)}", WIDTH)
        detail = _wrapped(headline, WIDTH - 4) if expected else group["detail"].iloc[0].splitlines()
        lines += [f"    {line}" for line in detail]
    if more := sum(len(group) for _, group in groups[_FAILURES_SHOWN:]):
        lines.append(f"... and {more} more rows; the column `detail` has each reason.")
    return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class _Summary(Document):
    lab: Lab
    comparisons: list[Comparison]

    def parts(self) -> Iterator[Part]:
        rows, said = self.lab.variants, set[str]()
        for found in self.comparisons:
            singles = Singles(self.lab, found, compact=True)
            against = f", and the ratio to {Labels(self.lab).baseline(found.baseline)}"
            yield Heading(captions.title(found.metric) + (against if len(found.ratios) else ""))
            yield self._grid(found, singles)
            notes = [*singles.notes, *captions.influences(found, 2), *captions.about_means(found)]
            if fresh := [note for note in dict.fromkeys(notes) if note not in said]:
                yield Notes(fresh)
            said.update(notes)
        notes = captions.provenance(self.lab)
        if warned := (rows["warnings"].fillna("") != "").sum():
            notes.append(f"A compiler warned about {counted(warned, 'row')}: see the column `warnings`.")
        yield Notes(notes)

    def _grid(self, found: Comparison, singles: Singles) -> Grid:
        rows = self.lab.variants
        telling = [column for column in VARIANT if rows[column].nunique() > 1] or VARIANT[:1]
        header = [""]
        for key, upload in singles.columns:
            words = (shortened(getattr(key, column), _NAME_WIDTH // 2) for column in telling)
            header.append("\n".join(f"{word} " for word in words) + upload)
        lines: list[list[Text]] = []
        if len(rows) <= _MOST_CELLS:
            lines += [[shortened(name.text, _NAME_WIDTH), *cells] for name, *cells in singles.lines]
        for _, on_one_card in found.means.groupby("gpu", dropna=False, sort=False):
            means = {mean[: len(VARIANT)]: mean for mean in Mean.of(on_one_card)}
            first = next(iter(means.values()))
            columns = [
                [f"geometric mean{captions.on_card(found, first)}", "95% interval", "verdict", "benchmarks"]
            ]
            for key, upload in singles.columns:
                mean = None if upload else means.get(key)
                cells = [*_judgement(mean), str(mean.benchmarks)] if mean else [""] * 4
                columns.append([text if text.endswith("?") else f"{text} " for text in cells])
            lines += map(list, zip(*columns, strict=True))
        has_one_baseline = len(found.baseline) == len(VARIANT)
        return Grid("<" + ">" * len(singles.columns), lines, header, keys=2 if has_one_baseline else 1)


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
        yield Notes(
            [*captions.influences(found, 4), *notes, *(captions.caveats(found) if found.level else [])]
        )

    def _ratios(self) -> Grid:
        ratios = self.found.ratios
        columns: dict[str, Iterable[Text]] = {
            "<benchmark": ratios["benchmark"],
            "<variant": ratios["variant"],
        }
        columns |= {
            ">value": map(_number, ratios["value"]),
            ">base value": map(_number, ratios["baseline_value"]),
        }
        columns[">ratio"] = map("{:.3f}".format, ratios["ratio"])
        flags = {"identical code": ratios["identical_code"], "unchecked": ratios["unchecked"]}
        if self.found.level:
            columns["<interval"] = map("{:.3f}–{:.3f}".format, ratios["lo"], ratios["hi"])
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
        found, means = self.found, Mean.of(self.found.means)
        counts = verdict_counts(found)
        columns: dict[str, Iterable[Text]] = {
            "<variant": [mean.variant + captions.on_card(found, mean) for mean in means],
            ">benchmarks": [str(mean.benchmarks) for mean in means],
            ">geomean": [
                f"{m.ratio:.3f}{'?' if m.unchecked else ''}" if m.benchmarks else "–" for m in means
            ],
            "<interval": [captions.interval(mean.lo, mean.hi) for mean in means],
            "<verdict": [_verdict(mean.verdict if mean.benchmarks else None) for mean in means],
            "<" + "/".join(counts.values()): ["/".join(str(getattr(m, c)) for c in counts) for m in means],
        }
        if not found.level:
            columns[">total"] = [_number(mean.total) for mean in means]
            columns[">base total"] = [_number(mean.baseline_total) for mean in means]
        return _columns(columns)


def _columns(columns: dict[str, Iterable[Text]]) -> Grid:
    """Each heading starts with its column's alignment. Every column is a key, so no line is ever broken."""
    rows = list(zip(*columns.values(), strict=True))
    return Grid("".join(name[0] for name in columns), rows, [name[1:] for name in columns], keys=len(columns))


def _judgement(mean: Mean) -> list[str]:
    verdict = str(mean.verdict) if mean.benchmarks else "–"
    return [captions.mean_ratio(mean), captions.interval(mean.lo, mean.hi), verdict]


def _verdict(word: str | None) -> Cell:
    return Cell(word or "–", style=_STYLES.get(word or "", ""))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() else f"{value:,.2f}"


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_on_hyphens=False)
