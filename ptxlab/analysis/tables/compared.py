"""Tables of ratios to a baseline. `compare` computes them all; these only lay them out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.captions import EXECUTED, SIZE, Labels
from ptxlab.analysis.compare import TIME, Comparison
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import KEY, VARIANT, Baseline
from ptxlab.analysis.subset import Metric, compared, has
from ptxlab.analysis.tables.table import Cell, Table
from ptxlab.results.frames import Lab

USUAL_METRICS = (TIME, SIZE, EXECUTED, "registers")
_STYLES = dict.fromkeys(DOWN, "lower") | dict.fromkeys(UP, "higher")
_MARKS = {
    "*": "Built as copy, since the kernel may write its parameter.",
    "?": "This code has not been run.",
    "~": "Not told apart from the baseline.",
}


def means(lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False) -> Table:
    """Each variant's geometric mean, with the spread and the verdicts behind it."""
    found, labels = compared(lab, metric, baseline, pairwise), Labels(lab)
    timed = found.metric == TIME
    counts = {"lower": DOWN[not timed], "same": "same", "higher": UP[not timed]}
    counts |= {"undecided": "undecided"} if found.means["undecided"].any() else {}
    lines = []
    for mean in found.means.to_dict("records"):
        card = f" on {mean['gpu']}" * (found.means["gpu"].nunique() > 1)
        spread = f"{captions.ratio(mean['min'])}–{captions.ratio(mean['max'])}" if mean["benchmarks"] else "–"
        lines.append(
            [
                Cell(labels.variant(mean) + card),
                Cell(str(mean["benchmarks"]), mean["benchmarks"]),
                _mean_cell(mean, timed),
                Cell(spread, mean["min"]),
                *(Cell(str(mean[column]), mean[column]) for column in counts),
            ]
        )
    header = ["variant", "kernels", "geometric mean", "range", *counts.values()]
    title = f"{captions.title(found.metric)}: mean ratio to {labels.baseline(found.baseline)}"
    align = "<" + ">" * (len(header) - 1)
    return Table(title, header, align, lines, _notes(lab, [found]), _mean_data(lab, found))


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
        for mean in found.means.to_dict("records"):
            card = f" on {mean['gpu']}" * (found.means["gpu"].nunique() > 1)
            cell = _mean_cell(mean, found.metric == TIME, f" ({mean['benchmarks']})")
            cells.setdefault(labels.variant(mean), {})[captions.name(found.metric) + card] = cell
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
    judged = [c for c in found.ratios if c not in (*lab.variants, "variant", "value")]
    own = [*KEY, "status", "aggregates_effective", "checked_on", "compiler", "assembler", "arch", "gpu"]
    data = lab.variants[own].assign(metric=found.metric, value=lab.variants[found.metric])
    data = data.astype(dict.fromkeys(KEY, object)).merge(found.ratios[[*KEY, *judged]], on=KEY, how="left")
    data["value"] = data["value"].where(data["status"] == "ok")  # wrong code has no figures worth printing

    keys = lab.variants[VARIANT].drop_duplicates().to_dict("records")
    place = {tuple(key.values()): n for n, key in enumerate(keys, 1)}
    lines = {name: [Cell(name), *[Cell("")] * len(keys)] for name in data["benchmark"].unique()}
    for index, row in zip(lab.variants.index, data.to_dict("records"), strict=True):
        column = place[tuple(row[part] for part in VARIANT)]
        lines[row["benchmark"]][column] = _cell(row, found.metric == TIME)._replace(row=index)

    header = ["benchmark", *(f"{labels.compiler(k['toolchain'])}\n{labels.setting(k)}".strip() for k in keys)]
    used = {cell.text[-1:] for line in lines.values() for cell in line[1:]}
    notes = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]
    notes += [*captions.caveats(found), captions.origin(lab), *captions.ours(lab)]
    against = f", and the ratio to {labels.baseline(found.baseline)}" * (len(found.ratios) > 0)
    title = captions.title(found.metric) + against
    return Table(title, header, "<" + ">" * len(keys), list(lines.values()), notes, data)


def _cell(row: dict[str, Any], timed: bool) -> Cell:
    if row["status"] != "ok":
        return Cell(row["status"], style="absent" if row["status"] == "unsupported" else "failed")
    text, order = captions.number(row["value"]), row["value"]
    if not pd.isna(row["ratio"]):
        margin = f" ±{captions.number(100 * (row['hi'] / row['ratio'] - 1))}%" if timed else ""
        text, order = f"{text} ({captions.ratio(row['ratio'])}{margin})", row["ratio"]
    marks = {
        "?": pd.isna(row["checked_on"]),
        "*": row["aggregates_effective"] != row["aggregates"],
        "~": timed and row["verdict"] in ("same", "undecided"),
    }
    mark = next((mark for mark, holds in marks.items() if holds), "")
    return Cell(text + mark, order, _STYLES.get(row["verdict"], ""))


def _mean_cell(mean: dict[str, Any], timed: bool, count: str = "") -> Cell:
    text = captions.ratio(mean["ratio"], 3 if timed else 2) + count
    if timed and mean["benchmarks"]:
        text += f"\n[{captions.interval(mean['lo'], mean['hi'])}] {mean['verdict']}"
    return Cell(text, mean["ratio"], _STYLES.get(mean["verdict"], ""))


def _notes(lab: Lab, comparisons: list[Comparison]) -> list[str]:
    notes = [note for found in comparisons for note in (*captions.left_out(found), *captions.caveats(found))]
    return [*dict.fromkeys(notes), captions.origin(lab), *captions.ours(lab)]


def _mean_data(lab: Lab, found: Comparison) -> pd.DataFrame:
    labels, frame = Labels(lab), found.means
    return frame.assign(
        left_out=[" ".join(own) for own in frame["left_out"]],
        metric=found.metric,
        level=found.level,
        compiler=frame["toolchain"].map(labels.compiler),
        origin=captions.origin(lab),
    )
