"""Tables of ratios to a baseline. `compare` computes them all; these only lay them out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import pandas as pd

from ptxlab.analysis import captions, pairing
from ptxlab.analysis.captions import EXECUTED, EXECUTED_IN_ALL, Labels
from ptxlab.analysis.compare import COST, SIZE, TIME, UPLOAD, Comparison
from ptxlab.analysis.gates import hazards_of
from ptxlab.analysis.means import DOWN, UP, Mean
from ptxlab.analysis.pairing import KEY, OF_BASELINE, USABLE, Baseline
from ptxlab.analysis.predictions import PREDICTION
from ptxlab.analysis.rows import Key, Rows
from ptxlab.analysis.subset import Metric, compared, has, speed
from ptxlab.analysis.tables.table import Table
from ptxlab.display.grid import Cell
from ptxlab.errors import Status
from ptxlab.results.frames import Lab
from ptxlab.results.records import Variant

_OF_A_ROW = [
    *KEY, "status", "aggregates_effective", "checked_on", "compiler", "assembler", "arch", "gpu", UPLOAD,
]  # fmt: skip
STYLES = dict.fromkeys(DOWN, "lower") | dict.fromkeys(UP, "higher")
_MARKS = {
    "?": captions.UNCHECKED,
    "*": "* Built as copy, since the kernel may write its parameter.",
    "!": "! The CPU saw a hazard in this code.",
    "~": "~ Not told apart from the baseline.",
    "^": "^ It has no ratio, since its baseline has no value.",
}
_Value = TypeVar("_Value")


def usual_metrics(lab: Lab) -> list[str]:
    """Each runtime picks its own grid for a program, so only a total of its instructions can be compared."""
    executed = EXECUTED_IN_ALL if lab.variants["program"].any() else EXECUTED
    return [metric for metric in (speed(lab), SIZE, executed, "registers") if has(lab, metric)]


def means(lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False) -> Table:
    """Each variant's geometric mean, with the spread and the verdicts behind it."""
    found, layout = compared(lab, metric, baseline, pairwise), Layout(lab)
    return replace(layout.means(found), data=layout.mean_data(found))


def overview(
    lab: Lab,
    metrics: Iterable[str | Comparison] | None = None,
    baseline: Baseline = None,
    pairwise: bool = False,
) -> Table:
    """Each variant's geometric means, for those of `metrics` that the results have.

    They default to time, or else predicted cost, and to code size, executed PTX and registers.
    """
    metrics, layout = usual_metrics(lab) if metrics is None else metrics, Layout(lab)
    present = (metric for metric in metrics if isinstance(metric, Comparison) or has(lab, metric))
    comparisons = [compared(lab, metric, baseline, pairwise) for metric in present]
    return replace(layout.overview(comparisons), data=layout.mean_data(*comparisons))


def by_benchmark(lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False) -> Table:
    """A line for each benchmark and a column for each variant: the value and its ratio, or the status."""
    found, layout = compared(lab, metric, baseline, pairwise), Layout(lab)
    return replace(layout.by_benchmark(found), data=layout.row_data(found))


def verdict_counts(found: Comparison) -> dict[str, str]:
    """The columns of `found.means` that count single verdicts, and the verdict that each counts."""
    down, up = ("faster", "slower") if found.is_of_speed else ("smaller", "larger")
    counts = {"lower": down, "same": "same", "higher": up}
    return counts | {"undecided": "undecided"} if any(mean.undecided for mean in found.each_mean) else counts


def mean_cell(mean: Mean, count: str = "") -> Cell:
    """The mean, its interval and verdict, and the benchmark that sways it most, on a line each."""
    text = captions.mean_ratio(mean) + count
    if mean.benchmarks:
        interval = f"[{captions.interval(mean.lo, mean.hi)}] " if mean.lo < mean.hi else ""
        text += f"\n{interval}{mean.verdict}"
    if mean.influential:
        text += f";\n{captions.without(mean)}"
    return Cell(text, mean.ratio, STYLES.get(str(mean.verdict), ""))


class Column(NamedTuple):
    """A variant's values, or the `upload` of its device copy, which has a column of its own where timed."""

    variant: Variant
    upload: bool

    def heading(self, lines: Iterable[str]) -> str:
        return "\n".join(filter(None, [*lines, "upload" if self.upload else ""]))


class Layout:
    """Any number of tables of one Lab, which it reads once. They come without the data for their CSV."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.labels, self.rows = lab, Labels(lab), Rows.of(lab.variants)

    @cached_property
    def provenance(self) -> list[str]:
        return captions.provenance(self.lab)

    def means(self, found: Comparison) -> Table:
        counts, lines = verdict_counts(found), []
        for mean in found.each_mean:
            spread = "–".join(map(captions.exact_ratio, (mean.min, mean.max))) if mean.benchmarks else "–"
            lines.append(
                [
                    Cell(self.labels.variant(mean) + captions.on_card(found, mean)),
                    *self._against(mean, [found]),
                    Cell(str(mean.benchmarks), mean.benchmarks),
                    mean_cell(mean),
                    Cell(spread, mean.min),
                    *(Cell(str(getattr(mean, column)), getattr(mean, column)) for column in counts),
                ]
            )
        title = f"{captions.title(found.metric)}: mean ratio to {self.labels.baseline(found.baseline)}"
        header = ["benchmarks", "geometric mean", "range", *counts.values()]
        return self._of_means(title, header, lines, [found])

    def overview(self, comparisons: Sequence[Comparison]) -> Table:
        cells: dict[tuple[Cell, ...], dict[str, Cell]] = {}
        for found in comparisons:
            for mean in found.each_mean:
                names = Cell(self.labels.variant(mean)), *self._against(mean, comparisons)
                column = captions.name(found.metric) + captions.on_card(found, mean)
                cells.setdefault(names, {})[column] = mean_cell(mean, f" ({mean.benchmarks})")
        header = list(dict.fromkeys(column for own in cells.values() for column in own))
        lines = [[*names, *(own.get(column, Cell("–")) for column in header)] for names, own in cells.items()]
        against = f" to {self.labels.baseline(comparisons[0].baseline)}" if comparisons else ""
        table = self._of_means(f"Geometric means of the ratios{against}", header, lines, comparisons)
        return replace(table, notes=["In parentheses: the number of benchmarks in the mean.", *table.notes])

    def _against(self, mean: Mean, comparisons: Sequence[Comparison]) -> list[Cell]:
        """Each line names its baseline, unless they all have the same."""
        if not any(map(captions.baselines_differ, comparisons)):
            return []
        return [Cell(self.labels.baseline_of(mean.key, comparisons[0].baseline))]

    def _of_means(
        self, title: str, header: list[str], lines: list[list[Cell]], comparisons: Sequence[Comparison]
    ) -> Table:
        names = ["variant", "against"] if any(map(captions.baselines_differ, comparisons)) else ["variant"]
        notes = [
            note for found in comparisons for note in (*captions.about_means(found), *captions.caveats(found))
        ]
        align = "<" * len(names) + ">" * len(header)
        return Table(title, [*names, *header], align, lines, [*notes, *self.provenance], keys=len(names))

    def by_benchmark(self, found: Comparison) -> Table:
        columns, labels = self.columns(found.metric), self.labels
        lines, marks = self.lines(found, columns, compact=False)
        with_ratios = {mean.key for mean in found.each_mean}
        named = with_ratios if captions.baselines_differ(found) else set()
        header = [
            own.heading(
                [
                    labels.compiler(own.variant.toolchain),
                    labels.setting(own.variant),
                    labels.against(own.variant, found.baseline) * (own.variant in named and not own.upload),
                ]
            )
            for own in columns
        ]
        notes = [*captions.about_baselines(found), *marks, *captions.caveats(found), *self.provenance]
        title = captions.title_of_values(found.metric)
        if len(found.ratios):
            title += f", and the ratio to {labels.baseline(found.baseline)}"
        return Table(title, ["benchmark", *header], "<" + ">" * len(columns), lines, notes)

    def columns(self, metric: str) -> list[Column]:
        """Each variant, in the order of the rows."""
        timed = self.rows.known(UPLOAD) & (metric == TIME)
        uploads = {key[1:] for key, place in self.rows.keys.items() if timed[place]}
        return [
            Column(Variant._make(variant), upload)
            for variant in dict.fromkeys(key[1:] for key in self.rows.keys)
            for upload in (False, True)
            if not upload or variant in uploads
        ]

    def lines(
        self, found: Comparison, columns: list[Column], compact: bool
    ) -> tuple[list[list[Cell]], list[str]]:
        """A line for each benchmark, and what their marks mean. `compact` is for a terminal.

        A column that has ratios is sorted by them alone: a bare value among them has no place in that order.
        """
        rows, metric = self.rows, found.metric
        figures = (found.ratios[name].tolist() for name in ("ratio", "hi", "verdict"))
        judged = _by_key(found.ratios, zip(*figures, strict=True))
        with_ratios = {key[1:] for key in judged}
        reasons = _by_key(found.skipped, found.skipped["reason"].tolist())
        lone = {key for key, why in reasons.items() if why.startswith(OF_BASELINE)}
        places = {column: place for place, column in enumerate(columns, 1)}
        lines = {key[0]: [Cell(key[0]), *[Cell("")] * len(columns)] for key in rows.keys}
        arrays = (
            rows.index, rows["status"], rows.numbers(metric), rows.numbers(UPLOAD), rows["bottleneck"],
            rows.holds(pairing.unchecked), rows.derived(pairing.built_mode), rows.derived(hazards_of),
        )  # fmt: skip
        seen = set[str]()
        for key, *facts in zip(rows.keys, *(array.tolist() for array in arrays), strict=True):
            index, status, value, upload, bottleneck, unchecked, built, hazards = facts
            ratio, hi, verdict = judged.get(key, (math.nan, math.nan, ""))
            variant, has_value = Variant._make(key[1:]), status in USABLE and not math.isnan(value)
            is_close = found.is_of_speed and verdict in ("same", "undecided")
            holds = unchecked, has_value and built != variant.aggregates, hazards, is_close, key in lone
            marks = "".join(mark for mark, own in zip(_MARKS, holds, strict=True) if own)
            seen.update(marks)
            text, style = captions.number(value), STYLES.get(verdict, "")
            order = value if has_value and metric != COST and variant not in with_ratios else ratio
            if metric == COST and has_value:
                text = bottleneck  # a cost means nothing by itself
                if compact:  # a terminal has room for `l2` of `l2-write`, and only where that is news
                    text = "" if is_close else text.partition("-")[0]
            if status not in USABLE:
                text, style = status, "absent" if status == Status.UNSUPPORTED else "failed"
            elif verdict:
                shown = captions.exact_ratio(ratio) if style else captions.ratio(ratio)
                margin = f" ±{math.ceil(1000 * (hi / ratio - 1)) / 10}%" if metric == TIME else ""
                text += f" {shown}" if compact else f" ({shown}{margin})"
            text = text.lstrip() + (marks.ljust(1) if compact else marks)
            lines[key[0]][places[Column(variant, upload=False)]] = Cell(text, order, style, index)
            if place := places.get(Column(variant, upload=True)):
                lines[key[0]][place] = Cell(captions.number(upload), upload)
        return list(lines.values()), [note for mark, note in _MARKS.items() if mark in seen]

    def row_data(self, found: Comparison) -> pd.DataFrame:
        """Each row with its `value` and, where it has one, its ratio."""
        rows = self.lab.variants
        judged = [column for column in found.ratios if column not in (*rows, "variant", "value")]
        own = rows[[*_OF_A_ROW, *(PREDICTION if found.metric == COST else ())]]
        value = rows[found.metric].where(pairing.is_usable(rows))  # wrong code has no figures worth printing
        data = own.assign(hazards=hazards_of(rows), metric=found.metric, value=value)
        return data.merge(found.ratios[[*KEY, *judged]], on=KEY, how="left").set_axis(rows.index)

    def mean_data(self, *comparisons: Comparison) -> pd.DataFrame:
        lines = [
            mean._asdict()
            | {
                "left_out": " ".join(mean.left_out),
                "influential": " ".join(f"{name}={n:.6g}" for name, n in mean.influential.items()),
                "metric": found.metric,
                "level": found.level,
                "compiler": self.labels.compiler(mean.toolchain),
                "origin": " ".join([self.provenance[0], *captions.predicted(found)]),
            }
            for found in comparisons
            for mean in found.each_mean
        ]
        return pd.DataFrame(lines, columns=[*Mean._fields, "metric", "level", "compiler", "origin"])


def _by_key(pairs: pd.DataFrame, values: Iterable[_Value]) -> dict[Key, _Value]:
    """For a comparison's `ratios` or `skipped`."""
    return dict(zip(zip(*(pairs[name].tolist() for name in KEY), strict=True), values, strict=True))
