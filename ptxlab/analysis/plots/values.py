"""Figures of values themselves, on logarithmic axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import cycle

import pandas as pd
from matplotlib.typing import LineStyleType

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, SIZE, TIME
from ptxlab.analysis.pairing import unchecked, usable
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.analysis.subset import with_rows
from ptxlab.display.words import listed
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab

_DASHES: tuple[LineStyleType, ...] = (":", "--", "-", "-.")
_SOLID: tuple[LineStyleType] = ("-",)
_MOST_FAMILIES, _COLUMNS = 6, 3


def swept(lab: Lab, metric: str) -> pd.DataFrame:
    """The rows that `sweeps` can draw, with their parameter as the number `x`."""
    rows = lab.variants.assign(x=pd.to_numeric(lab.variants["parameter"], errors="coerce"))
    rows = rows[rows["x"] > 0]
    rows = rows[rows.groupby("family")["x"].transform("nunique") > 1]
    rows = usable(rows[rows[metric] > 0])
    return rows[rows["family"].isin(rows["family"].unique()[:_MOST_FAMILIES])]


@style.styled()
def sweeps(lab: Lab, metric: str = SIZE) -> Plot:
    """A panel for each benchmark that sweeps a number, and in it a curve for each variant."""
    if metric == COST:
        raise UsageError("costs compare only within one benchmark, and each point of a sweep is another")
    rows = swept(lab, metric)
    if rows.empty:
        raise UsageError(f"no benchmark here has {metric} along a SWEEP of several numbers")
    lab = with_rows(lab, rows)
    labels, looks = Labels(lab), Looks(lab)
    rows = rows.assign(setting=[labels.setting(row) for row in rows.itertuples()])
    dashes = dict(zip(rows["setting"].unique(), cycle(_DASHES if rows["setting"].any() else _SOLID)))
    keys = looks.keys(rows["toolchain"].unique(), unchecked(rows).any())
    keys |= {setting: style.key(linestyle=dash) for setting, dash in dashes.items() if setting}
    families = list(rows.groupby("family", sort=False))
    shape = math.ceil(len(families) / _COLUMNS), min(len(families), _COLUMNS)
    notes = ["Bars are 95% intervals."] if metric == TIME else []
    notes += captions.provenance(lab)
    figure = Plot(8.0, 0.8 + 2.8 * shape[0], f"{captions.title(metric)} across each sweep", notes)
    axes = style.panels(figure, *shape, keys)
    for panel, (family, own) in zip(axes, families, strict=False):
        for (toolchain, setting), curve in own.sort_values("x").groupby(["toolchain", "setting"], sort=False):
            look = looks.of(toolchain)
            panel.loglog(curve["x"], curve[metric], linestyle=dashes[setting], markersize=4, **look)
            if metric == TIME:
                panel.vlines(curve["x"], curve["time_lo_us"], curve["time_hi_us"], color=look["color"])
        style.flag_unchecked(panel, own["x"][unchecked(own)], own[metric][unchecked(own)])
        low, high = style.limits(rows[metric])
        panel.set(title=style.label(family), ylim=(low, high))
        style.log_ticks(panel.yaxis, low, high, 14)
        values = sorted(own["x"].unique())[:: math.ceil(own["x"].nunique() / 7)]
        panel.set_xticks(values, [f"{value:g}" for value in values])
        panel.set_xticks([], minor=True)
        panel.set_xlabel(style.label(next(iter(lab.folder.benchmarks[own["benchmark"].iloc[0]].defines))))
        panel.grid()
    axes[0].set_ylabel(style.label(captions.title(metric)))
    for spare in axes[len(families) :]:
        spare.set_axis_off()
    return figure


@style.styled()
def scatter(lab: Lab, xs: str | Sequence[str], y: str) -> Plot:
    """One column against each of some others, with a mark for each row and a line where they are equal."""
    columns, looks = [xs] if isinstance(xs, str) else list(xs), Looks(lab)
    rows = usable(lab.variants)
    keys = looks.keys(rows["toolchain"].unique(), unchecked(rows).any())
    title = f"{captions.title(y)} against {listed(map(captions.name, columns))}"
    figure = Plot(8.0, 3.8, title, ["On the grey line the two are equal.", *captions.provenance(lab)])
    axes = style.panels(figure, 1, len(columns), keys)
    for panel, x in zip(axes, columns, strict=True):
        for toolchain, own in rows[(rows[x] > 0) & (rows[y] > 0)].groupby("toolchain", sort=False):
            look = looks.of(toolchain)
            panel.loglog(own[x], own[y], linestyle="none", markersize=4, mew=0, alpha=0.7, **look)
        style.flag_unchecked(panel, rows[x][unchecked(rows)], rows[y][unchecked(rows)])
        across, up = style.limits(rows[x]), style.limits(rows[y])
        panel.loglog(across, across, color=style.FAINT, linewidth=0.8)
        panel.set(xlim=across, ylim=up, xlabel=style.label(captions.title(x)))
        style.log_ticks(panel.xaxis, *across, 10)
        style.log_ticks(panel.yaxis, *up, 12)
        panel.grid()
    axes[0].set_ylabel(style.label(captions.title(y)))
    return figure
