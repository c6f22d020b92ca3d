"""A report's figures, each as PNG and PDF. Importing this takes as long as drawing two of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import matplotlib.backends.backend_pdf  # noqa: F401 - once, and not in each process that draws

from ptxlab.analysis import plots
from ptxlab.analysis.compare import COST, Comparison
from ptxlab.analysis.plots.values import swept
from ptxlab.analysis.report.page import Picture
from ptxlab.results.frames import Lab

# Figures take most of a report's time, so only the first metrics get one of single benchmarks.
_METRICS_IN_DETAIL = 2


def drawings(lab: Lab, comparisons: Sequence[Comparison]) -> Iterator[Callable[[], Picture]]:
    """A job for each figure. With one benchmark, the figure of the means shows each single ratio already."""
    is_alone, has_sweep = lab.variants["benchmark"].nunique() == 1, lab.variants["parameter"].notna().any()
    for place, found in enumerate(comparisons):
        metric, in_detail = found.metric, place < _METRICS_IN_DETAIL
        singles = [metric] if in_detail and len(found.ratios) else []
        if any(mean.benchmarks for mean in found.each_mean):
            names = [f"{metric}-means", *singles * is_alone]
            singles *= not is_alone
            yield partial(_picture, partial(plots.means, lab, found), metric, names, True)
        if singles:
            yield partial(_picture, partial(plots.by_benchmark, lab, found), metric, singles, True)
        if in_detail and has_sweep and metric != COST and len(swept(lab, metric)):
            yield partial(_picture, partial(plots.sweeps, lab, metric), metric, [f"{metric}-sweeps"], False)


def _picture(draw: Callable[[], plots.Plot], metric: str, names: list[str], has_baseline: bool) -> Picture:
    plot = draw()
    plot.fix_layout()
    return Picture(metric, names, has_baseline, plot.summary, plot.png(), plot.pdf())
