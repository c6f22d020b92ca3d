"""Tables of results. Each shows itself in a notebook, and saves as CSV, Markdown, LaTeX or HTML."""

from ptxlab.analysis.tables.compared import by_benchmark, means, overview
from ptxlab.analysis.tables.plain import failures, from_frame, hazards, variants
from ptxlab.analysis.tables.table import Table
from ptxlab.display.grid import Cell

__all__ = [
    "Cell",
    "Table",
    "by_benchmark",
    "failures",
    "from_frame",
    "hazards",
    "means",
    "overview",
    "variants",
]
