"""Tables of ratios to a baseline. `compare` computes them all; these only lay them out."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import pandas as pd

from ptxlab.analysis import captions, pairing
from ptxlab.analysis.captions import EXECUTED, Labels
from ptxlab.analysis.compare import COST, SIZE, TIME, UPLOAD, Comparison
from ptxlab.analysis.gates import hazards_of
from ptxlab.analysis.means import DOWN, UP, Mean
from ptxlab.analysis.pairing import KEY, USABLE, VARIANT, Baseline
from ptxlab.analysis.predictions import PREDICTION
from ptxlab.analysis.subset import Metric, compared, has, speed
from ptxlab.analysis.tables.table import Table
from ptxlab.display.grid import Cell
from ptxlab.errors import Status
from ptxlab.results.frames import Lab
from ptxlab.results.records import Variant

_OF_A_ROW = [
    *KEY, "status", "aggregates_effective", "checked_on", "compiler", "assembler", "arch", "gpu", UPLOAD,
]  # fmt: skip
_STYLES = dict.fromkeys(DOWN, "lower") | dict.fromkeys(UP, "higher")
_MARKS = {
    "?": captions.UNCHECKED,
    "*": "* Built as copy, since the kernel may write its parameter.",
    "!": "! The CPU saw a hazard in this code.",
    "~": "~ Not told apart from the baseline.",
}


def usual_metrics(lab: Lab) -> list[str]:
    return [metric for metric in (speed(lab), SIZE, EXECUTED, "registers") if has(lab, metric)]


def means(lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False) -> Table:
    """Each variant's geometric mean, with the spread and the verdicts behind it."""
    found, labels = compared(lab, metric, baseline, pairwise), Labels(lab)
    counts = verdict_counts(found)
    lines = []
    for mean in Mean.of(found.means):
        spread = f"{captions.ratio(mean.min)}–{captions.ratio(mean.max)}" if mean.benchmarks else "–"
        lines.append(
            [
                Cell(labels.variant(mean) + captions.on_card(found, mean)),
                Cell(str(mean.benchmarks), mean.benchmarks),
                mean_cell(mean),
                Cell(spread, mean.min),
                *(Cell(str(getattr(mean, column)), getattr(mean, column)) for column in counts),
            ]
        )
    header = ["variant", "kernels", "geometric mean", "range", *counts.values()]
    title = f"{captions.title(found.metric)}: mean ratio to {labels.baseline(found.baseline)}"
    align = "<" + ">" * (len(header) - 1)
    return Table(title, header, align, lines, _notes(lab, [found]), _mean_data(lab, found))


def verdict_counts(found: Comparison) -> dict[str, str]:
    """The columns of `found.means` that count single verdicts, and the verdict that each counts."""
    down, up = ("faster", "slower") if found.is_of_speed else ("smaller", "larger")
    counts = {"lower": down, "same": "same", "higher": up}
    return counts | {"undecided": "undecided"} if found.means["undecided"].any() else counts


def overview(
    lab: Lab,
    metrics: Iterable[str | Comparison] | None = None,
    baseline: Baseline = None,
    pairwise: bool = False,
) -> Table:
    """Each variant's geometric means, for those of `metrics` that the results have.

    They default to time, or else predicted cost, and to code size, executed PTX and registers.
    """
    metrics = usual_metrics(lab) if metrics is None else metrics
    labels = Labels(lab)
    present = (metric for metric in metrics if isinstance(metric, Comparison) or has(lab, metric))
    comparisons = [compared(lab, metric, baseline, pairwise) for metric in present]
    cells: dict[str, dict[str, Cell]] = {}
    for found in comparisons:
        for mean in Mean.of(found.means):
            column = captions.name(found.metric) + captions.on_card(found, mean)
            cells.setdefault(labels.variant(mean), {})[column] = mean_cell(mean, f" ({mean.benchmarks})")
    header = list(dict.fromkeys(column for own in cells.values() for column in own))
    lines = [[Cell(name), *(own.get(column, Cell("–")) for column in header)] for name, own in cells.items()]
    against = f" to {labels.baseline(comparisons[0].baseline)}" if comparisons else ""
    notes = ["In parentheses: the number of kernels in the mean.", *_notes(lab, comparisons)]
    data = pd.concat([_mean_data(lab, found) for found in comparisons] or [pd.DataFrame(columns=VARIANT)])
    align = "<" + ">" * len(header)
    return Table(f"Geometric means of the ratios{against}", ["variant", *header], align, lines, notes, data)


def by_benchmark(lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False) -> Table:
    """A line for each benchmark and a column for each variant: the value and its ratio, or the status."""
    found, labels = compared(lab, metric, baseline, pairwise), Labels(lab)
    data, columns = with_ratios(lab.variants, found), columns_of(lab.variants, found.metric)
    lines, notes = benchmark_lines(data, columns, compact=False)
    header = [
        own.heading([labels.compiler(own.variant.toolchain), labels.setting(own.variant)]) for own in columns
    ]
    notes += [*captions.caveats(found), *captions.provenance(lab)]
    title = captions.title_of_values(found.metric)
    if len(found.ratios):
        title += f", and the ratio to {labels.baseline(found.baseline)}"
    return Table(title, ["benchmark", *header], "<" + ">" * len(columns), lines, notes, data)


class Column(NamedTuple):
    """A variant's values, or the `upload` of its device copy, which has a column of its own where timed."""

    variant: Variant
    upload: bool

    def heading(self, lines: Iterable[str]) -> str:
        return "\n".join(filter(None, [*lines, "upload" if self.upload else ""]))


def columns_of(rows: pd.DataFrame, metric: str) -> list[Column]:
    """Each variant, in the order of the rows."""
    uploads = set(rows[VARIANT][rows[UPLOAD].notna()].itertuples(index=False)) if metric == TIME else set()
    variants = map(Variant._make, rows[VARIANT].drop_duplicates().itertuples(index=False))
    return [
        Column(key, upload) for key in variants for upload in (False, True) if not upload or key in uploads
    ]


def benchmark_lines(
    data: pd.DataFrame, columns: list[Column], compact: bool
) -> tuple[list[list[Cell]], list[str]]:
    """A line for each benchmark of `with_ratios`, and what their marks mean. `compact` is for a terminal."""
    holds = {
        "?": pairing.unchecked(data),
        "*": (pairing.built_mode(data) != data["aggregates"]) & data["value"].notna(),
        "!": hazards_of(data) != "",
        "~": data["metric"].isin([TIME, COST]) & data["verdict"].isin(["same", "undecided"]),
    }
    marks = ["".join(compress(holds, own)) for own in zip(*holds.values(), strict=True)]
    places = {column: place for place, column in enumerate(columns, 1)}
    lines = {name: [Cell(name), *(Cell("") for _ in columns)] for name in data["benchmark"].unique()}
    for row in data.assign(mark=marks).itertuples():
        text, order, style = captions.number(row.value), row.value, _STYLES.get(row.verdict, "")
        if row.metric == COST and not pd.isna(row.value):
            text = row.bottleneck  # a cost means nothing by itself
            if compact:  # a terminal has room for `l2` of `l2-write`, and only where that is news
                text = "" if "~" in row.mark else text.partition("-")[0]
        if row.status not in USABLE:
            text, style = row.status, "absent" if row.status == Status.UNSUPPORTED else "failed"
        elif not pd.isna(row.ratio):
            ratio, order = captions.ratio(row.ratio), row.ratio
            margin = f" ±{captions.number(100 * (row.hi / row.ratio - 1))}%" if row.metric == TIME else ""
            text += f" {ratio}" if compact else f" ({ratio}{margin})"
        text = text.lstrip() + (row.mark.ljust(1) if compact else row.mark)
        key, line = Variant(row.toolchain, row.opt, row.aggregates, row.passes), lines[row.benchmark]
        line[places[Column(key, upload=False)]] = Cell(text, order, style, row.Index)
        if place := places.get(Column(key, upload=True)):
            line[place] = Cell(captions.number(row.upload_us), row.upload_us)
    return list(lines.values()), [note for mark, note in _MARKS.items() if holds[mark].any()]


def with_ratios(rows: pd.DataFrame, found: Comparison) -> pd.DataFrame:
    """Each row with its `value` and, where it has one, its ratio."""
    judged = [column for column in found.ratios if column not in (*rows, "variant", "value")]
    own = rows[[*_OF_A_ROW, *(PREDICTION if found.metric == COST else ())]].assign(hazards=hazards_of(rows))
    value = rows[found.metric].where(rows["status"].isin(USABLE))  # wrong code has no figures worth printing
    data = own.assign(metric=found.metric, value=value).astype(dict.fromkeys(KEY, object))
    return data.merge(found.ratios[[*KEY, *judged]], on=KEY, how="left").set_axis(rows.index)


def mean_cell(mean: Mean, count: str = "") -> Cell:
    """The mean, its interval and verdict, and the benchmark that sways it most, on a line each."""
    text = captions.mean_ratio(mean) + count
    if mean.benchmarks:
        text += f"\n[{captions.interval(mean.lo, mean.hi)}] {mean.verdict}"
    if mean.influential:
        text += f";\n{captions.without(mean)}"
    return Cell(text, mean.ratio, _STYLES.get(str(mean.verdict), ""))


def _notes(lab: Lab, comparisons: list[Comparison]) -> list[str]:
    notes = (
        note for found in comparisons for note in (*captions.about_means(found), *captions.caveats(found))
    )
    return [*notes, *captions.provenance(lab)]


def _mean_data(lab: Lab, found: Comparison) -> pd.DataFrame:
    frame = found.means
    return frame.assign(
        left_out=[" ".join(own) for own in frame["left_out"]],
        influential=[" ".join(f"{name}={n:.6g}" for name, n in own.items()) for own in frame["influential"]],
        metric=found.metric,
        level=found.level,
        compiler=frame["toolchain"].map(Labels(lab).compiler),
        origin=" ".join([captions.origin(lab), *captions.predicted(found)]),
    )
