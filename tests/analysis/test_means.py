"""A mean's verdict holds across benchmarks, and a folder's means are the same wherever they are shown."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import ptxlab
from ptxlab.analysis import captions, means, plots, tables
from ptxlab.analysis.means import Mean
from ptxlab.analysis.subset import subset
from ptxlab.analysis.summary import Listing, summary
from ptxlab.cli import main
from tests.analysis.simulated import made_up, with_times


def mean_of(ratios):
    rows = [
        (name, toolchain, "O2", "default", "none", "ok", size)
        for name, ratio in ratios.items()
        for toolchain, size in (("clang", 100.0), ("gcc", 100.0 * ratio))
    ]
    columns = ["benchmark", "toolchain", "opt", "aggregates", "passes", "status", "sass_instructions"]
    (mean,) = Mean.of(ptxlab.compare(pd.DataFrame(rows, columns=columns)).means)
    return mean


def numbered(ratios):
    return {f"k{n}": ratio for n, ratio in enumerate(ratios)}


def printed(capsys, *words):
    with pytest.raises(SystemExit, match="0"):
        main([str(word) for word in words])
    return " ".join(capsys.readouterr().out.split())


def everywhere(lab, capsys):
    """The text of each place that shows a mean, by name."""
    figure = plots.means(lab)
    texts = {
        "compare": printed(capsys, "compare", lab.path, "--means"),
        "summary": summary(lab),
        "means": tables.means(lab).markdown(),
        "overview": tables.overview(lab).markdown(),
        "plot": " ".join([*(text.get_text() for text in figure.axes[0].texts), figure.get_supxlabel()]),
    }
    return {place: " ".join(text.split()) for place, text in texts.items()}


def test_a_mean_that_one_kernel_decides_has_no_verdict():
    mean = mean_of(numbered([1.01] * 20) | {"odd": 0.01})
    assert mean.ratio < 0.85 and mean.lo < 1 < mean.hi and mean.verdict == "undecided"
    assert mean.influential == pytest.approx({"odd": 1.01})


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ([0.8, 0.9, 0.7], "smaller"),
        ([1.1], "larger"),
        ([1, 1.01, 0.99], "same"),
        ([0.1, 0.2, 1.5], "undecided"),
    ],
)
def test_a_verdict_needs_the_benchmarks_to_agree(ratios, verdict):
    assert mean_of(numbered(ratios)).verdict == verdict


def test_a_sweep_counts_once():
    others = numbered([1.1, 0.9, 1.0, 1.05])
    swept, single = mean_of(others | {f"s@{n}": 0.5 for n in range(30)}), mean_of(others | {"s": 0.5})
    assert (swept.ratio, swept.lo, swept.hi) == pytest.approx((single.ratio, single.lo, single.hi))
    assert (swept.benchmarks, swept.families, swept.verdict) == (34, 5, "undecided")
    assert next(iter(swept.influential)) == "s"
    assert mean_of({"s@1": 0.1, "s@2": 1.2, "s@3": 1.1}).verdict == "undecided"


def test_the_interval_does_not_depend_on_order_or_names():
    ratios = np.random.default_rng(0).lognormal(0, 0.3, 15)
    one, other = mean_of(numbered(ratios)), mean_of(numbered(ratios[::-1]))
    assert (one.lo, one.hi) == (other.lo, other.hi)


@pytest.mark.parametrize("count", [8, 40, 600])
def test_the_interval_holds_the_true_mean_about_95_times_in_100(count):
    logs = np.random.default_rng(count).normal(0, 0.3, (400, count))
    lo, hi = np.array([means._across_benchmarks(own) for own in logs]).T
    assert 0.92 <= ((lo <= 0) & (hi >= 0)).mean() <= 0.98


def test_every_place_shows_the_same_mean_with_the_kernel_that_sways_it(tmp_path, capsys):
    sizes = {f"k{n}": {"gcc copy": 100, "gcc byref": 101, "clang copy": 7} for n in range(20)}
    sizes["odd"] = {"gcc copy": 100, "gcc byref": 1, "clang copy": "unsupported"}
    lab = made_up(tmp_path, sizes, baseline="aggregates=copy")
    (mean,) = Mean.of(ptxlab.compare(tmp_path).means)
    assert (mean.variant, mean.baseline, mean.benchmarks) == ("gcc byref", "gcc copy", 21)
    for place, text in everywhere(lab, capsys).items():
        assert "0.81" in text and "undecided" in text and "1.01× without odd" in text, place
        assert place == "plot" or captions.interval(mean.lo, mean.hi) in text, place
    assert json.loads(printed(capsys, "compare", tmp_path, "--json"))["means"][0]["influential"].keys() == {
        "odd"
    }
    printed(capsys, "report", tmp_path)
    (line,) = csv.DictReader((tmp_path / "tables/overview.csv").read_text().splitlines())
    assert [float(line[name]) for name in ("ratio", "lo", "hi")] == pytest.approx(
        [mean.ratio, mean.lo, mean.hi]
    )


def test_every_place_leaves_out_the_same_rows(tmp_path, capsys):
    sizes = {name: {"clang": 10, "gcc": 90, "old": "unsupported"} for name in "abc"}
    lab = made_up(tmp_path, sizes | {"d": {"clang": 10, "gcc": 20, "old": 10}})
    for place, text in everywhere(lab, capsys).items():
        assert "2.00" in text and "Left out of the means (unsupported): a, b and c." in text, place


def test_a_studys_baseline_gives_way_where_the_rows_lack_it(tmp_path):
    sizes = {"a": {"gcc copy": 8, "gcc byref": 4, "clang copy": 4, "clang byref": 1}}
    lab = made_up(tmp_path, sizes, baseline="aggregates=copy")
    for mode, ratio in (("copy", 2), ("byref", 4)):
        assert ptxlab.compare(subset(lab, aggregates=mode)).ratios["ratio"].tolist() == [ratio]


def test_an_unchecked_row_counts_and_is_flagged_everywhere(tmp_path, capsys):
    lab = made_up(tmp_path, {"a": {"clang": 10, "gcc": (20, "no-case")}, "b": {"clang": 10, "gcc": 80}})
    for place, text in everywhere(lab, capsys).items():
        assert ("4.00×?" in text or "4.000?" in text) and captions.UNCHECKED in text, place
    assert "20 (2.00×)?" in tables.by_benchmark(lab).markdown()
    assert "larger unchecked" in printed(capsys, "compare", tmp_path)
    axes = plots.by_benchmark(lab).axes[-1]
    assert [list(line.get_xdata()) for line in axes.lines if line.get_marker() == "x"] == [[2]]


def test_the_upload_is_shown_or_said_not_to_be_timed(tmp_path, capsys):
    made_up(tmp_path, {name: {"gcc": 10, "gcc byref": 10} for name in "ab"})
    lab = with_times(tmp_path, lambda row: 50.0)
    for place, text in everywhere(lab, capsys).items():
        assert "The upload was not timed." in text, place
    lab.variants.loc[0, "upload_us"] = 7.25
    table = tables.by_benchmark(lab)
    assert table.header[2].endswith("upload") and [row[2].text for row in table.rows] == ["7.25", "–"]
    assert "7.25" in summary(lab) and "7.25" in str(Listing("", ptxlab.compare(lab), singles=True))
    assert "takes 7.2 µs in the median row" in table.markdown() and "In 1 of 2 rows" in table.markdown()
    assert "upload" not in tables.means(subset(lab, aggregates="byref")).markdown()


def test_a_wide_summary_is_cut_into_pages_that_repeat_the_baseline(tmp_path):
    lab = made_up(tmp_path, {"kernel": {"clang": 7} | {f"compiler{n}": 14 for n in range(20)}})
    lines = summary(lab).splitlines()
    pages = [line.split() for line in lines if line.startswith("kernel")]
    assert max(map(len, lines)) <= 100 and len(pages) > 1 and all(page[1] == "7" for page in pages)
    assert sum(page.count("2.00×") for page in pages) == 20
