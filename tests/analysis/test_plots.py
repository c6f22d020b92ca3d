"""Figures draw the ratios that `compare` finds, where and how they should."""

import io

import matplotlib as mpl
import pytest
from PIL import Image

from ptxlab.analysis import plots
from ptxlab.analysis.plots.ratios import MOST_LINES
from ptxlab.analysis.plots.style import Looks
from ptxlab.analysis.subset import subset
from ptxlab.errors import UsageError
from tests.analysis.simulated import AWKWARD, made_up, with_times

SIZES = {
    "a": {"clang": 10, "gcc": 80, "mine": 5},
    "b": {"clang": 10, "gcc": 20, "mine": 5},
    "c": {"clang": 10, "gcc": "wrong", "mine": 0},
}


def marks(axes, colour):
    return sorted(round(x, 6) for line in axes.lines if line.get_color() == colour for x in line.get_xdata())


def test_ratios_stand_on_a_log_axis_and_failures_are_named(tmp_path):
    lab = made_up(tmp_path, SIZES)
    axes = plots.by_benchmark(lab).axes[-1]
    assert axes.get_xscale() == "log"
    assert marks(axes, Looks(lab).of("gcc")["color"]) == [2, 8]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["b", "a", "c"]
    assert [text.get_text() for text in axes.texts] == ["wrong, 0.00×"]


def test_a_variant_that_never_works_is_named_once(tmp_path):
    figure = plots.by_benchmark(made_up(tmp_path, {"a": {"clang": 1, "gcc": 2, "old": "unsupported"}}))
    assert not figure.axes[-1].texts and "Not compared (unsupported): old." in figure.get_supxlabel()


def test_a_mean_stands_among_its_ratios(tmp_path):
    lab = made_up(tmp_path, SIZES)
    axes = plots.means(lab, rank=True).axes[0]
    assert marks(axes, Looks(lab).of("gcc")["color"]) == [2, 4, 8]
    assert [text.get_text() for text in axes.texts] == [
        "0.50× (smaller)",
        "4.00× (larger)\n8.00× without b (+1 more)",
    ]


def test_a_compiler_keeps_its_look_in_a_subset(tmp_path):
    lab = made_up(tmp_path, {"a": {"clang": 1, "gcc": 1, "one": 1, "two": 1}})
    assert Looks(subset(lab, toolchain="two")).of("two") == Looks(lab).of("two")
    assert len({Looks(lab).of(name)["color"] for name in lab.variants["toolchain"]}) == 4


def test_times_have_bars(tmp_path):
    made_up(tmp_path, {"a": SIZES["a"]})
    axes = plots.by_benchmark(with_times(tmp_path, lambda row: 20.0 * row["sass_instructions"])).axes[-1]
    (((low, _), (high, _)),) = axes.collections[0].get_segments()
    assert 7.5 < low < 8 < high < 8.5


@pytest.mark.filterwarnings("ignore:Glyph")
def test_any_name_is_drawn_and_the_files_are_reproducible(tmp_path):
    before = dict(mpl.rcParams)
    lab = made_up(tmp_path, {name: {"clang": 1, r"_$\oops$": 2} for name in AWKWARD})
    first, second = plots.by_benchmark(lab), plots.by_benchmark(lab)
    assert (pdf := first.pdf()) == second.pdf() and b"/Type3" not in pdf
    assert Image.open(io.BytesIO(first.png())).width == 1200
    assert dict(mpl.rcParams) == before


def test_a_long_figure_keeps_the_largest_effects(tmp_path):
    figure = plots.by_benchmark(made_up(tmp_path, {f"k{n}": {"clang": 1, "gcc": n} for n in range(1, 101)}))
    names = [label.get_text() for label in figure.axes[-1].get_yticklabels()]
    assert names == [f"k{n}" for n in range(101 - MOST_LINES, 101)]
    assert "80 of 100 benchmarks" in figure.get_supxlabel()


def test_sweeps_go_by_the_number(tmp_path):
    lab = made_up(tmp_path, {"k@64": {"gcc": 30}, "k@8": {"gcc": 20}, "plain": {"gcc": 1}})
    assert plots.sweeps(lab).axes[-1].lines[0].get_xydata().tolist() == [[8, 20], [64, 30]]
    with pytest.raises(UsageError, match="SWEEP"):
        plots.sweeps(subset(lab, benchmark="plain"))
