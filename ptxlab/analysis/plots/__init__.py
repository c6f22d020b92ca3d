"""Figures of results. Each is a matplotlib Figure that shows itself in a notebook, and needs no display."""

from ptxlab.analysis.plots.ratios import by_benchmark, means
from ptxlab.analysis.plots.style import Plot
from ptxlab.analysis.plots.values import scatter, sweeps

__all__ = ["Plot", "by_benchmark", "means", "scatter", "sweeps"]
