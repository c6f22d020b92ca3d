"""Ratios to a baseline on a logarithmic axis, with their intervals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, Comparison
from ptxlab.analysis.means import Mean
from ptxlab.analysis.pairing import KEY, NOT_BUILT, Baseline
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.analysis.subset import Metric, compared
from ptxlab.display.words import listed
from ptxlab.results.frames import Lab

# More lines or panels than these cannot be read. Those with the largest effects are kept.
MOST_LINES, MOST_PANELS = 80, 4
_WIDTH = 8.0


@style.styled()
def means(
    lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False, rank: bool = False
) -> Plot:
    """A line for each variant: its geometric mean among its single ratios. `rank` puts the lowest first."""
    found, labels = compared(lab, metric, baseline, pairwise), Labels(lab)
    drawn = found.means[found.means["benchmarks"] > 0]
    sizes = listed(f"{count:,}" for count in sorted(set(drawn["benchmarks"])))
    notes = [f"Large marks are geometric means over {sizes} kernels, with bars for their intervals."]
    notes.append("Small marks are single kernels.")
    if len(drawn) > MOST_LINES:
        notes.append(f"Shown are the {MOST_LINES} of {len(drawn)} variants with the largest effects.")
        drawn = drawn.loc[np.log(drawn["ratio"]).abs().nlargest(MOST_LINES).index.sort_values()]
    notes += [*captions.about_means(found), *captions.predicted(found), *captions.provenance(lab)]
    figure = Plot(_WIDTH + 1, 0.7 + 0.3 * max(len(drawn), 2), _title(found, labels), notes)
    drawn = drawn.sort_values("ratio", kind="stable") if rank else drawn
    singles, lines = dict(iter(found.ratios[found.ratios["in_mean"]].groupby("variant"))), []
    for mean in Mean.of(drawn):
        own = singles[mean.variant]
        own = own[own["gpu"] == mean.gpu] if found.level else own
        lines.append((labels.variant(mean) + captions.on_card(found, mean), mean, own))
    axes = figure.add_subplot(xlabel=direction(found))
    draw_means(axes, Looks(lab), lines)
    return figure


def draw_means(axes: Axes, looks: Looks, lines: Sequence[tuple[str, Mean, pd.DataFrame]]) -> None:
    """Each line has a name, a mean, and the rows of `ratios` that are in the mean."""
    for line, (_, mean, own) in enumerate(lines):
        look = looks.of(mean.toolchain)
        scatter = line + np.linspace(-0.26, 0.26, len(own) + 2)[1:-1]
        axes.plot(own["ratio"], scatter, linestyle="none", markersize=3, mew=0, alpha=0.45, **look)
        axes.plot(mean.ratio, line, markersize=7, markeredgecolor=style.INK, zorder=3, **look)
        axes.plot([mean.lo, mean.hi], [line] * 2, "|-", color=style.INK, linewidth=1, zorder=4)
        text = f"{captions.mean_ratio(mean)} ({mean.verdict})\n{style.label(captions.without(mean))}".strip()
        axes.text(1.01, line, text, transform=axes.get_yaxis_transform(), va="center", fontsize=7.5)
    style.ratio_axis(axes, [x for _, m, _ in lines for x in (m.min, m.max, m.lo, m.hi)], ticks=8)
    _lines(axes, [name for name, _, _ in lines])


@style.styled()
def by_benchmark(lab: Lab, metric: Metric = None, baseline: Baseline = None, pairwise: bool = False) -> Plot:
    """A line for each benchmark, a colour for each compiler, and a panel for each of their settings."""
    found, labels, looks = compared(lab, metric, baseline, pairwise), Labels(lab), Looks(lab)
    ratios, gaps = (
        frame.assign(setting=[labels.setting(row) for row in frame[KEY].itertuples()])
        for frame in (found.ratios, found.skipped)
    )
    logs = np.log(ratios["ratio"].where(np.isfinite(ratios["ratio"]) & (ratios["ratio"] > 0)))
    settings, notes = _largest(logs, ratios["setting"], MOST_PANELS, "settings")
    ratios = ratios[ratios["setting"].isin(settings)]
    toolchains = list(ratios["toolchain"].unique())
    gaps = gaps[gaps["setting"].isin(settings)]
    # A variant with no ratio at all is named once, in the caption.
    gaps = gaps[(gaps["reason"] != NOT_BUILT) & gaps["variant"].isin(ratios["variant"])]
    notes += captions.not_compared(found)
    names, cut = _largest(logs[ratios.index], ratios["benchmark"], MOST_LINES, "benchmarks")
    names = list(
        logs[ratios.index].groupby(ratios["benchmark"]).mean()[names].sort_values(kind="stable").index
    )
    if not cut:
        names += [name for name in gaps["benchmark"].unique() if name not in names][: MOST_LINES - len(names)]
    ratios, gaps = (frame[frame["benchmark"].isin(names)] for frame in (ratios, gaps))

    keys = looks.keys(toolchains, ratios["unchecked"].any())
    if (ratios["note"] != "").any():
        keys["built as copy"] = style.key(marker="o", face="white")
    if found.is_of_speed:
        notes.append("Bars are intervals.")
    notes += [*cut, *captions.about_baselines(found), *captions.predicted(found), *captions.provenance(lab)]
    height = 1.2 + (0.14 + 0.015 * len(toolchains)) * max(len(names), 3)
    figure = Plot(_WIDTH, height, _title(found, labels), notes)
    axes = style.panels(figure, 1, max(len(settings), 1), keys)
    for panel, setting in zip(axes, settings or [""], strict=True):
        own, missing = (frame[frame["setting"] == setting] for frame in (ratios, gaps))
        draw_ratios(panel, looks, own, missing, names, toolchains)
        style.ratio_axis(panel, [*ratios["ratio"], *ratios["lo"], *ratios["hi"]], 17 / len(axes))
        panel.set_title(style.label(setting).replace("+", "\n+"))
        panel.set_xlabel(direction(found))
        if panel is not axes[0]:
            panel.set_yticks([])
    return figure


def draw_ratios(
    axes: Axes,
    looks: Looks,
    ratios: pd.DataFrame,
    gaps: pd.DataFrame,
    names: list[str],
    toolchains: list[str],
) -> None:
    """What cannot be drawn is named on its line: a failure, or a ratio to or of zero."""
    line = {name: place for place, name in enumerate(names)}
    finite = np.isfinite(ratios["ratio"]) & (ratios["ratio"] > 0)
    shifts = np.linspace(-0.45, 0.45, len(toolchains) + 2)[1:-1]
    for toolchain, shift in zip(toolchains, shifts, strict=True):
        look, own = looks.of(toolchain), ratios[finite & (ratios["toolchain"] == toolchain)]
        places = own["benchmark"].map(line).astype(float) + shift
        if (own["lo"] < own["hi"]).any():
            axes.hlines(places, own["lo"], own["hi"], color=look["color"], linewidth=1.2)
        for chosen, face in ((own["note"] == "", look["color"]), (own["note"] != "", "white")):
            axes.plot(own["ratio"][chosen], places[chosen], linestyle="none", markersize=4, mfc=face, **look)
        if own["unchecked"].any():
            style.flag_unchecked(axes, own["ratio"][own["unchecked"]], places[own["unchecked"]])
    undrawn = pd.concat([gaps, ratios[~finite].assign(reason=ratios["ratio"][~finite].map(captions.ratio))])
    for name, rows in undrawn.groupby("benchmark"):
        reasons = rows["reason"].map(captions.plain_reason).unique()
        colour = looks.of(rows["toolchain"].iloc[0])["color"] if len(rows) == 1 else style.FAINT
        axes.text(
            0.99, line[name], ", ".join(reasons), transform=axes.get_yaxis_transform(), ha="right",
            va="center", fontsize=7, color=colour, in_layout=False,
        )  # fmt: skip
    _lines(axes, names)
    axes.tick_params(axis="y", labelsize=8)


def _lines(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [style.label(name) for name in names])
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    stripes = [[(0, y), (1, y), (1, y + 1), (0, y + 1)] for y in np.arange(0.5, len(names) - 1, 2)]
    bands = PolyCollection(stripes, transform=axes.get_yaxis_transform(), color="#f4f4f4", lw=0, zorder=0)
    axes.add_collection(bands, autolim=False)


def _largest(logs: pd.Series, groups: pd.Series, most: int, what: str) -> tuple[list[str], list[str]]:
    """The groups to draw, in their own order, and a note where that is not all of them."""
    effects = logs.abs().fillna(0).groupby(groups, sort=False).mean()
    kept = set(effects.nlargest(most).index)
    note = f"Shown are the {most} of {len(effects):,} {what} with the largest effects."
    return [name for name in effects.index if name in kept], [note] if len(effects) > most else []


def _title(found: Comparison, labels: Labels) -> str:
    return f"{captions.title(found.metric)}: ratio to {labels.baseline(found.baseline)}"


def direction(found: Comparison) -> str:
    if found.metric == COST:
        return "← faster   slower →\n(predicted)"
    return "← faster   slower →" if found.level else "← smaller   larger →"
