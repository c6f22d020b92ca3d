"""Tables of ratios to a baseline. `compare` computes them all; these only lay them out."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd

from ptxlab.analysis import captions, pairing
from ptxlab.analysis.captions import EXECUTED, SIZE, Labels
from ptxlab.analysis.compare import TIME, UPLOAD, Comparison
from ptxlab.analysis.means import DOWN, UP, Mean
from ptxlab.analysis.pairing import KEY, USABLE, VARIANT, Baseline
from ptxlab.analysis.subset import Metric, compared, has
from ptxlab.analysis.tables.table import Table
from ptxlab.display.grid import Cell
from ptxlab.errors import Status
from ptxlab.results.frames import Lab

USUAL_METRICS = (TIME, SIZE, EXECUTED, "registers")
_OF_A_ROW = [
    *KEY, "status", "aggregates_effective", "checked_on", "compiler", "assembler", "arch", "gpu", UPLOAD,
]  # fmt: skip
_STYLES = dict.fromkeys(DOWN, "lower") | dict.fromkeys(UP, "higher")
_MARKS = {
    "?": captions.UNCHECKED,
    "*": "* Built as copy, since the kernel may write its parameter.",
    "~": "~ Not told apart from the baseline.",
}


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
    down, up = ("faster", "slower") if found.metric == TIME else ("smaller", "larger")
    counts = {"lower": down, "same": "same", "higher": up}
    return counts | {"undecided": "undecided"} if found.means["undecided"].any() else counts


def overview(
    lab: Lab,
    metrics: Iterable[str | Comparison] = USUAL_METRICS,
    baseline: Baseline = None,
    pairwise: bool = False,
) -> Table:
    """Each variant's geometric means, for those of `metrics` that the results have."""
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
    singles = Singles(lab, found, compact=False)
    header = ["benchmark"]
    for key, upload in singles.columns:
        header.append(f"{labels.compiler(key.toolchain)}\n{labels.setting(key)}".strip() + upload)
    notes = [*singles.notes, *captions.caveats(found), *captions.provenance(lab)]
    title = captions.title(found.metric)
    if len(found.ratios):
        title += f", and the ratio to {labels.baseline(found.baseline)}"
    return Table(title, header, "<" + ">" * len(singles.columns), singles.lines, notes, singles.data)


class Singles:
    """The cells of each benchmark in each variant, for a published table or, `compact`, for a terminal.

    `columns` has each variant, the baselines first, with an empty string. Where the upload of its device
    copy was timed, the variant comes again with the last line of that column's heading.
    """

    def __init__(self, lab: Lab, found: Comparison, compact: bool) -> None:
        rows, timed = lab.variants, found.metric == TIME
        self.data = data = _with_ratios(rows, found)
        marks = pd.DataFrame(
            {
                "?": pairing.unchecked(data),
                "*": (pairing.built_mode(data) != data["aggregates"]) & data["value"].notna(),
                "~": data["verdict"].isin(["same", "undecided"] if timed else []),
            }
        )
        self.notes = [note for mark, note in _MARKS.items() if marks[mark].any()]
        keys = list(data[VARIANT].drop_duplicates().itertuples(index=False))
        if compact and len(found.baseline) == len(VARIANT):
            keys.sort(key=lambda key: key._asdict() != found.baseline)
        uploads = set(data[VARIANT][data[UPLOAD] > 0].itertuples(index=False)) if timed else set()
        self.columns = [
            (key, last) for key in keys for last in ("", "\nupload") if not last or key in uploads
        ]
        place = {(*key, last): n for n, (key, last) in enumerate(self.columns, 1)}
        lines = {name: [Cell(name), *[Cell("")] * len(place)] for name in data["benchmark"].unique()}
        for index, row, flags in zip(rows.index, data.itertuples(index=False), marks.to_numpy(), strict=True):
            mark = "".join(mark for mark, holds in zip(_MARKS, flags, strict=True) if holds)
            text, order, style = captions.number(row.value), row.value, _STYLES.get(row.verdict, "")
            if row.status not in USABLE:
                text, style = row.status, "absent" if row.status == Status.UNSUPPORTED else "failed"
            elif not pd.isna(row.ratio):
                margin = f" ±{captions.number(100 * (row.hi / row.ratio - 1))}%" if timed else ""
                text += (
                    f" {captions.ratio(row.ratio)}" if compact else f" ({captions.ratio(row.ratio)}{margin})"
                )
                order = row.ratio
            key, line = row[1 : len(KEY)], lines[row.benchmark]
            line[place[*key, ""]] = Cell(text + (mark.ljust(1) if compact else mark), order, style, index)
            if key in uploads:
                line[place[*key, "\nupload"]] = Cell(captions.number(row.upload_us), row.upload_us)
        self.lines = list(lines.values())


def _with_ratios(rows: pd.DataFrame, found: Comparison) -> pd.DataFrame:
    judged = [column for column in found.ratios if column not in (*rows, UPLOAD, "variant", "value")]
    value = rows[found.metric].where(rows["status"].isin(USABLE))  # wrong code has no figures worth printing
    data = (
        rows.reindex(columns=_OF_A_ROW)
        .assign(metric=found.metric, value=value)
        .astype(dict.fromkeys(KEY, object))
    )
    return data.merge(found.ratios[[*KEY, *judged]], on=KEY, how="left")


def mean_cell(mean: Mean, count: str = "") -> Cell:
    """The mean, its interval and verdict, and the benchmark that sways it most, on a line each."""
    lines = [captions.mean_ratio(mean) + count]
    if mean.benchmarks:
        lines += [f"[{captions.interval(mean.lo, mean.hi)}] {mean.verdict}", captions.without(mean)]
    return Cell("\n".join(filter(None, lines)), mean.ratio, _STYLES.get(str(mean.verdict), ""))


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
        origin=captions.origin(lab),
    )
