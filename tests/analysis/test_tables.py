"""Tables say what the results say, and names stay text in every format."""

import csv
import io
import math
import shutil
import subprocess

import pandas as pd
import pytest

from ptxlab.analysis import captions, tables
from ptxlab.analysis.subset import subset
from ptxlab.analysis.summary import summary
from ptxlab.display.markup import markdown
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
        ["d", "unsupported", "7^"],
    ]
    assert table.data["value"][table.data["status"] == "wrong"].isna().all()


def test_a_column_of_ratios_is_ordered_by_them_alone(tmp_path):
    _, base, own = zip(*tables.by_benchmark(made_up(tmp_path, SIZES)).rows, strict=True)
    assert [cell.value for cell in base] == pytest.approx([10, 10, 10, math.nan], nan_ok=True)
    assert [cell.value for cell in own] == pytest.approx([2, 8, math.nan, math.nan], nan_ok=True)


def test_ratios_to_different_baselines_name_them(tmp_path):
    sizes = {"a": {"gcc copy": 100, "gcc byref": 20, "clang copy": 10, "clang byref": 5}}
    lab = made_up(tmp_path, sizes, baseline="copy")
    for table in (tables.means(lab), tables.overview(lab)):
        assert table.header[1] == "against" and captions.EACH_AGAINST_ITSELF in table.notes
        assert [line[1] for line in texts(table)] == ["GCC 1.0, copy", "clang 1.0, copy"]
    table = tables.by_benchmark(lab)
    assert table.header[2].endswith("against itself with copy") and "against" not in table.header[1]
    assert table.notes[0] == captions.EACH_AGAINST_ITSELF and "against itself" in summary(lab)
    assert captions.SEVERAL_BASELINES in tables.means(lab, baseline="clang").notes
    assert "against" not in tables.means(lab, baseline="clang,copy").markdown()


def test_means_name_what_they_leave_out(tmp_path):
    table = tables.means(made_up(tmp_path, SIZES))
    mean = "4.00×\n[2.00–8.00] larger;\n8.00× without a (+1 more)"
    assert texts(table) == [["GCC 1.0", "2", mean, "2.00×–8.00×", "0", "0", "2"]]
    assert {"Left out of the means (wrong): c.", "Left out of the means (unsupported): d."} <= set(
        table.notes
    )


def test_programs_are_compared_by_all_that_they_execute_and_not_by_thread(tmp_path):
    lab = made_up(tmp_path, {"a": SIZES["a"]})
    lab.variants = lab.variants.assign(dyn_instructions=[10, 40], inst_executed=[800, 200])
    assert texts(tables.overview(lab))[0][2].startswith("4.00×")
    lab.variants["program"] = True
    assert texts(tables.overview(lab))[0][2].startswith("0.25×")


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


def test_a_fallback_is_marked_and_stays_out_of_the_mean(tmp_path):
    lab = made_up(tmp_path, SIZES)
    lab.variants.loc[3, "aggregates_effective"] = "copy"
    assert texts(tables.by_benchmark(lab))[1][2] == "80 (8.00×)*"
    assert texts(tables.means(lab))[0][1:3] == ["1", "2.00×\nlarger"]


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


def test_a_pivot_keeps_its_index_and_its_levels_in_every_form(tmp_path):
    lab = made_up(tmp_path, {"saxpy": {"clang": 10, "gcc copy": 20}, "=x": {"clang": 30}})
    pivot = lab.variants.pivot(
        index="benchmark", columns=["toolchain", "aggregates"], values="sass_instructions"
    )
    table = tables.from_frame(lab, "Mine", pivot, {"copy": "{:.1f}".format})
    assert "| benchmark | clang default | gcc copy |" in table.markdown()
    assert "| saxpy | 10 | 20.0 |" in table.markdown() and "saxpy & 10 & 20.0" in table.latex()
    assert "gcc<br>copy" in table.html() and ">saxpy<" in table.html()
    lines = [line[:3] for line in csv.reader(io.StringIO(table.csv()))]
    assert lines == [["benchmark", "clang default", "gcc copy"], ["'=x", "30", ""], ["saxpy", "10", "20"]]
    assert texts(tables.from_frame(lab, "Turned", pivot.T))[1] == ["gcc", "copy", "–", "20"]


@pytest.mark.parametrize(
    ("frame", "lines"),
    [
        (pd.Series([3], ["a"], name="n"), [["", "n"], ["a", "3"]]),
        (pd.DataFrame({64: [1]}, [256]), [["", "64"], ["256", "1"]]),
        (pd.DataFrame([[1, 2]], columns=["origin"] * 2), [["origin", "origin"], ["1", "2"]]),
        (pd.DataFrame({"a": [[1, 2]]}, pd.Index([0], name="a")), [["a", "a"], ["0", "[1, 2]"]]),
        (pd.DataFrame({"a": []}), [["a"]]),
    ],
)
def test_any_frame_becomes_a_table(tmp_path, frame, lines):
    table = tables.from_frame(made_up(tmp_path, SIZES), "Mine", frame)
    assert [table.header, *texts(table)] == lines
    assert [line[:-1] for line in csv.reader(io.StringIO(table.csv()))] == lines
    assert "Mine" in table.latex() and "Mine" in table.html()


def test_each_part_of_a_wide_table_repeats_its_whole_index(tmp_path):
    frame = pd.DataFrame([range(1000, 1040)], pd.MultiIndex.from_tuples([("first", "second")]))
    latex = tables.from_frame(made_up(tmp_path, SIZES), "Wide", frame).latex()
    assert latex.count("first & second & 1,0") == latex.count(r"\toprule") > 1


def test_rounding_never_narrows_an_interval_or_hides_a_direction():
    assert captions.interval(1.0009, 1.0011) == "1.000–1.002"
    assert [captions.exact_ratio(r) for r in (0.996, 1.0, 0.0123, 250)] == [
        "0.996×",
        "1.00×",
        "0.012×",
        "250×",
    ]
