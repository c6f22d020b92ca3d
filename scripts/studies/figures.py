"""The one figure under a study's answer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST, TIME
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.ratios import direction, draw_means
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.results.frames import Lab
from scripts.studies.prose import Effect

_KINDS = {TIME: "timed", COST: "predicted"}


@style.styled()
def effects(
    lab: Lab, title: str, panels: Mapping[str, Mapping[str, Effect]], notes: Iterable[str] = ()
) -> Plot:
    """A panel under each heading, and in it a line for each named effect: its mean among its kernels.

    The effects of one panel are of one metric. Panels share their scale.
    """
    drawn = [effect for lines in panels.values() for effect in lines.values()]
    caption = [
        "Large marks are geometric means, with bars for their 95% intervals across kernels.",
        "Small marks are single kernels.",
        *notes,
        *(note for effect in drawn for note in captions.predicted(effect.found)),
        *captions.provenance(lab),
    ]
    figure = Plot(8.5, 0.2 + 0.75 * len(panels) + 0.36 * len(drawn), title, caption)
    grid = figure.add_gridspec(len(panels), height_ratios=[len(lines) for lines in panels.values()])
    for place, (heading, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(grid[place])
        named = [(_counted(name, e), e.mean, e.ratios[e.ratios["in_mean"]]) for name, e in lines.items()]
        draw_means(axes, Looks(lab), named)
        style.ratio_axis(axes, [x for e in drawn for x in (e.mean.min, e.mean.max, e.mean.lo, e.mean.hi)], 8)
        axes.set_title(heading, loc="left")
        axes.set_xlabel(direction(next(iter(lines.values())).found).replace("\n", " "), fontsize=8)
    return figure


def _counted(name: str, effect: Effect) -> str:
    return f"{name} ({effect.count} {_KINDS.get(effect.metric, 'kernels')})"
