"""Tables say what the results say, and names stay text in every format."""

import csv
import io
import shutil
import subprocess

import pandas as pd
import pytest

from ptxlab.analysis import captions, tables
from ptxlab.analysis.subset import subset, with_fallbacks
from ptxlab.analysis.tables.table import markdown
from ptxlab.errors import UsageError
from tests.analysis.simulated import AWKWARD, made_up, with_times

SIZES = {
    "a": {"clang": 10, "gcc": 20},
    "b": {"clang": 10, "gcc": 80},
    "c": {"clang": 10, "gcc": "wrong"},
    "d": {"clang": "unsupported", "gcc": 7},
}


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def test_a_cell_has_the_value_and_its_ratio_or_the_status(tmp_path):
    table = tables.by_benchmark(made_up(tmp_path, SIZES))
    assert table.title == "Code size (SASS instructions), and the ratio to clang 1.0"
    assert texts(table) == [
        ["a", "10", "20 (2.00×)"],
        ["b", "10", "80 (8.00×)"],
        ["c", "10", "wrong"],
        ["d", "unsupported", "7"],
    ]
    assert table.data["value"][table.data["status"] == "wrong"].isna().all()


def test_means_name_what_they_leave_out(tmp_path):
    table = tables.means(made_up(tmp_path, SIZES))
    assert texts(table) == [["GCC 1.0", "2", "4.00×", "2.00×–8.00×", "0", "0", "2"]]
    assert {"Left out of the means (wrong): c.", "Left out of the means (unsupported): d."} <= set(
        table.notes
    )


def test_failures_keep_their_reasons(tmp_path):
    table = tables.failures(made_up(tmp_path, SIZES))
    assert texts(table) == [
        ["c", "GCC 1.0", "wrong", "c failed"],
        ["d", "clang 1.0", "unsupported", "d failed"],
    ]


@pytest.mark.parametrize("make", [tables.means, tables.overview, tables.by_benchmark, tables.failures])
def test_every_form_names_its_origin(tmp_path, make):
    made_up(tmp_path, SIZES)
    table = make(with_times(tmp_path, lambda row: 20.0 * row["sass_instructions"]))
    for text in (table.markdown(), table.latex().replace("\\_", "_"), table.html()):
        assert all(fact in text for fact in ("GCC 1.0", "clang 1.0", "ptxas 1.0", "sm_90", "Simulated"))
    assert all(fact in table.csv() for fact in ("GCC 1.0", "clang 1.0", "ptxas 1.0", "sm_90", "gpu"))


def test_times_have_intervals_and_verdicts(tmp_path):
    made_up(tmp_path, {"a": {"clang": 10, "gcc": 20}, "b": {"clang": 10, "gcc": 10}})
    lab = with_times(tmp_path, lambda row: 20.0 * row["sass_instructions"])
    (_, _, slow), (_, _, alike) = texts(tables.by_benchmark(lab))
    assert "(2.00× ±" in slow and alike.endswith("%)~")
    assert texts(tables.means(subset(lab, benchmark="a")))[0][2].endswith("] slower")


def test_a_fallback_is_marked_and_enters_a_mean_only_on_request(tmp_path):
    lab = made_up(tmp_path, SIZES)
    lab.variants.loc[3, "aggregates_effective"] = "copy"
    assert texts(tables.by_benchmark(lab))[1][2] == "80 (8.00×)*"
    assert [texts(tables.means(own))[0][2] for own in (lab, with_fallbacks(lab))] == ["2.00×", "4.00×"]


def test_names_stay_text(tmp_path):
    table = tables.by_benchmark(made_up(tmp_path, dict.fromkeys(AWKWARD, SIZES["a"])))
    names = {line["benchmark"] for line in csv.DictReader(io.StringIO(table.csv()))}
    assert names == {f"'{name}" if name[0] in "=-@+" else name for name in AWKWARD}
    assert "<script" not in table.html() + table.markdown()
    lines = [line for line in table.markdown().splitlines() if line.startswith("|")]
    assert {line.replace("\\|", "").count("|") for line in lines} == {4}
    assert markdown("_a_b* & <c>") == r"\_a_b\* &amp; &lt;c&gt;"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_latex_compiles_and_fits_the_page(tmp_path):
    wide = {f"compiler_{n}": 1000 + n for n in range(12)} | {"clang": 10, "gcc": "wrong"}
    lab = made_up(tmp_path / "r", dict.fromkeys([*AWKWARD, *map(str, range(60))], wide))
    makers = (tables.by_benchmark, tables.means, tables.overview, tables.failures)
    parts = [make(lab).latex() for make in makers] + [tables.failures(subset(lab, status="ok")).latex()]
    body = "\n".join(
        [r"\documentclass{article}\usepackage{booktabs}\begin{document}", *parts, r"\end{document}"]
    )
    (tmp_path / "paper.tex").write_text(body)
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"],
        cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, errors="replace", check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull" not in done.stdout and "too large" not in done.stdout


def test_saving_goes_by_the_suffix(tmp_path):
    table = tables.from_frame(made_up(tmp_path, SIZES), "Mine", pd.DataFrame({"x": [1234.5, None]}))
    table.save(tmp_path / "mine.md")
    assert "| 1,234 |\n| – |" in (tmp_path / "mine.md").read_text()
    with pytest.raises(UsageError, match="kind of table"):
        table.save(tmp_path / "mine.xlsx")


def test_rounding_never_narrows_an_interval_or_hides_a_direction():
    assert captions.interval(1.0009, 1.0011) == "1.000–1.002"
    assert [captions.exact_ratio(r) for r in (0.996, 1.0, 0.0123, 250)] == [
        "0.996×",
        "1.00×",
        "0.012×",
        "250×",
    ]
