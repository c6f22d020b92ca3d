"""What all figures share: the compilers' colours, the axis for ratios, captions, and the file formats."""

from __future__ import annotations

import io
import math
import os
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import IO, TypedDict

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator
from matplotlib.typing import LineStyleType
from numpy.typing import ArrayLike
from PIL import Image

from ptxlab.analysis import captions
from ptxlab.analysis.plots import fonts
from ptxlab.display.words import shortened
from ptxlab.results.frames import Lab

# Okabe and Ito's colours, then Tol's muted ones; both sets are made for colour-blind readers.
# Each has a shape of its own too, for print in grey.
_KNOWN = {
    "clang": ("#0072B2", "o"),
    "gcc": ("#E69F00", "s"),
    "gcc-standalone": ("#D55E00", "D"),
    "nvrtc": ("#009E73", "^"),
}
_OTHERS = (
    ("#CC79A7", "v"), ("#56B4E9", "P"), ("#000000", "X"), ("#999933", "<"),
    ("#882255", ">"), ("#332288", "p"), ("#44AA99", "h"), ("#777777", "*"),
)  # fmt: skip
INK, FAINT = "#222222", "#666666"
_SETTINGS = {
    "font.size": 9, "axes.titlesize": 9, "figure.titlesize": 10, "figure.titleweight": "bold",
    "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True, "axes.edgecolor": FAINT,
    "grid.color": "#e4e4e4", "legend.frameon": False, "figure.facecolor": "white",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.hinting": "no_hinting",  # which would take a fifth of a PNG's time
}  # fmt: skip
_FILE_DPI, _NOTEBOOK_DPI = 150, 100
_LONGEST_LABEL = 56
# Ticks on a logarithmic axis, from the finest choice to the coarsest.
_TICK_STEPS = (
    np.arange(0.9, 1.105, 0.01), np.arange(0.8, 1.21, 0.02), np.arange(0.5, 1.51, 0.05),
    np.arange(0.3, 3.01, 0.1), np.arange(0.2, 3.01, 0.2),
    np.array([0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10]),
    np.outer(10.0 ** np.arange(-9, 10), [1, 2, 5]).ravel(),
    np.outer(10.0 ** np.arange(-9, 10), [1, 3]).ravel(),
    10.0 ** np.arange(-9, 10), 100.0 ** np.arange(-9, 10),
)  # fmt: skip


@contextmanager
def styled() -> Iterator[None]:
    """A context, or a decorator, within which figures are made. It leaves the user's own settings alone."""
    with mpl.style.context(_SETTINGS | {"font.family": list(fonts.families())}):
        yield


class Plot(Figure):
    """`summary` says in words what the figure shows."""

    def __init__(self, width: float, height: float, title: str, notes: Iterable[str]) -> None:
        heading = textwrap.wrap(title, int(11.5 * width))
        footing = textwrap.wrap(" ".join(dict.fromkeys(notes)), int(16 * width), break_on_hyphens=False)
        super().__init__((width, height + 0.17 * len(heading) + 0.12 * len(footing)), layout="constrained")
        self.summary = title
        self.suptitle(_literal("\n".join(heading)), x=0.01, ha="left")
        self.supxlabel(_literal("\n".join(footing)), x=0.01, ha="left", fontsize=7, color=FAINT)

    def fix_layout(self) -> None:
        """For a figure that is finished. Each save would otherwise draw it once more, only to lay it out."""
        if engine := self.get_layout_engine():
            FigureCanvasAgg(self)
            self.set_dpi(_FILE_DPI)  # what is measured of its text is then kept for the PNG
            with styled():
                engine.execute(self)
            self.set_layout_engine(None)

    def png(self, dpi: int = _FILE_DPI) -> bytes:
        """With a palette, which makes the file a third of the size."""
        with Image.open(io.BytesIO(self._saved("tiff", dpi=dpi))) as drawn:
            image = drawn.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        file = io.BytesIO()
        image.save(file, "png", dpi=(dpi, dpi))
        return file.getvalue()

    def pdf(self) -> bytes:
        """Without a date, so that the same results give the same bytes."""
        return self._saved("pdf", metadata={"CreationDate": None})

    def savefig(self, fname: str | os.PathLike[str] | IO[bytes], **options: object) -> None:
        with styled():
            super().savefig(fname, **options)  # type: ignore[arg-type]

    def _saved(self, kind: str, **options: object) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format=kind, **options)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png(_NOTEBOOK_DPI)

    def __repr__(self) -> str:
        return f"<Plot: {self.summary}>"


class Look(TypedDict):
    color: str
    marker: str


class Looks:
    """Each compiler's colour and shape, which are the same in every figure of a folder."""

    def __init__(self, lab: Lab) -> None:
        others = [
            name
            for name in dict.fromkeys(row.variant.toolchain for row in lab.folder.rows)
            if name not in _KNOWN
        ]
        self._looks = _KNOWN | dict(zip(others, cycle(_OTHERS)))
        self._labels = captions.Labels(lab)

    def of(self, toolchain: str) -> Look:
        color, marker = self._looks[toolchain]
        return Look(color=color, marker=marker)

    def keys(self, toolchains: Iterable[str], unchecked: bool = False) -> dict[str, Line2D]:
        keys = {self._labels.compiler(name): key(**self.of(name)) for name in toolchains}
        return keys | {"unchecked": key(INK, "x")} if unchecked else keys


def key(
    color: str = FAINT, marker: str = "", linestyle: LineStyleType = "none", face: str | None = None
) -> Line2D:
    """An entry of a legend."""
    return Line2D([], [], color=color, marker=marker, linestyle=linestyle, markersize=5, markerfacecolor=face)


def flag_unchecked(axes: Axes, xs: ArrayLike, ys: ArrayLike) -> None:
    axes.plot(xs, ys, linestyle="none", marker="x", markersize=7, markeredgewidth=0.7, color=INK, zorder=5)


def panels(figure: Figure, rows: int, columns: int, keys: dict[str, Line2D]) -> list[Axes]:
    """A grid of axes under a legend, which has a strip of its own."""
    names = list(map(label, keys))
    across = max(1, int(14 * figure.get_figwidth() / (7 + max(map(len, names), default=0))))
    across = len(names) if sum(len(name) + 7 for name in names) < 14 * figure.get_figwidth() else across
    strip = 0.2 * math.ceil(len(names) / max(across, 1))
    heights = [max(strip, 0.1), *[(figure.get_figheight() - 1.4 - strip) / rows] * rows]
    grid = figure.add_gridspec(rows + 1, columns, height_ratios=heights)
    legend = figure.add_subplot(grid[0, :])
    legend.set_axis_off()
    spacing = {"borderaxespad": 0, "borderpad": 0, "handletextpad": 0.4, "columnspacing": 1.2}
    legend.legend(keys.values(), names, loc="center right", ncols=across, **spacing).set_in_layout(False)
    return [
        figure.add_subplot(grid[1 + place // columns, place % columns]) for place in range(rows * columns)
    ]


def label(text: str) -> str:
    """A user's name as matplotlib must get it to show it as it is."""
    return _literal(shortened(text, _LONGEST_LABEL))


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def log_ticks(axis: Axis, low: float, high: float, most: float, suffix: str = "") -> None:
    """Round numbers in plain figures, no closer than `most` evenly spread ones would be."""
    for steps in _TICK_STEPS:
        ticks = steps[(steps >= low) & (steps <= high)]
        gaps = np.diff(np.log(ticks))
        if steps[0] * 0.9 <= low and high <= steps[-1] * 1.1 and (gaps >= math.log(high / low) / most).all():
            break
    axis.set_major_locator(FixedLocator(list(ticks)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 9):,.9g}{suffix}"))
    axis.set_minor_locator(NullLocator())


def limits(values: Iterable[float]) -> tuple[float, float]:
    """Those of a logarithmic axis that holds the values that have a logarithm, with a margin."""
    drawn = [value for value in values if 0 < value < math.inf] or [1.0]
    margin = max((max(drawn) / min(drawn)) ** 0.05, 1.02)
    return min(drawn) / margin, max(drawn) * margin


def ratio_axis(axes: Axes, values: Iterable[float], ticks: float) -> None:
    low, high = limits([1.0, *values])
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    log_ticks(axes.xaxis, low, high, ticks, "×")
    axes.axvline(1, color=INK, linewidth=0.8, zorder=1.5)
    axes.grid(axis="x")
