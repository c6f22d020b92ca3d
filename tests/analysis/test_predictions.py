import json

import pytest
from msgspec import structs

import ptxlab
from ptxlab.analysis import tables
from ptxlab.analysis.summary import failures, summary
from ptxlab.cli import main
from ptxlab.errors import UsageError
from ptxlab.figures import Resources
from ptxlab.model.records import Prediction
from tests.analysis.simulated import made_up, with_times

pytestmark = pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
RACE = "threads 0 and 1 both store to byte 0 of <out>; one at k.c:3, the other at k.c:4"


def predicted(path, costs, size=10, calibration="one", arch="sm_90", hazards=None, alike=()):
    """`costs` has GCC's cost for each benchmark, where clang's is 100. Those `alike` have the same code."""
    folder = made_up(path, {name: {"clang": 10, "gcc": size} for name in costs}).folder
    for index, row in enumerate(folder.rows):
        is_gcc = row.variant.toolchain == "gcc"
        cost, limit = (costs[row.benchmark], "l2-write") if is_gcc else (100, "dram")
        figures = structs.replace(
            row.result.figures,
            resources=Resources(8, 0, 0, 0, "same" if row.benchmark in alike else f"{path}{index}"),
            predicted=Prediction(cost, limit, "Made Up", "sm_90", 1.25, calibration),
        )
        seen = None if hazards is None else hazards.get((row.benchmark, row.variant.toolchain), ())
        result = structs.replace(row.result, figures=figures, hazards=seen)
        folder.rows[index] = structs.replace(row, result=result, arch=arch)
    folder.save()
    return ptxlab.load(path)


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    printed = capsys.readouterr()
    return ending.value.code, " ".join((printed.out + printed.err).split())


def test_a_ratio_inside_the_error_has_no_verdict_and_identical_code_is_the_same(tmp_path):
    costs = {"up": 126, "near": 124, "down": 79, "under": 81, "equal": 100, "twin": 103}
    found = ptxlab.compare(predicted(tmp_path, costs, alike=["twin"]))
    assert found.metric == "cost"
    assert list(found.ratios["verdict"]) == [
        "slower",
        "undecided",
        "faster",
        "undecided",
        "undecided",
        "same",
    ]
    assert list(found.ratios["ratio"]) == [1.26, 1.24, 0.79, 0.81, 1, 1]
    assert json.loads(found.to_json())["ratios"][0]["bottleneck"] == "l2-write"


@pytest.mark.parametrize(("cost", "verdict"), [(120, "undecided"), (130, "slower"), (75, "faster")])
def test_many_benchmarks_do_not_shrink_the_error_of_a_mean(tmp_path, cost, verdict):
    lab = predicted(tmp_path, {f"b{n}": cost + n % 3 for n in range(30)})
    (mean,) = ptxlab.compare(lab).means.itertuples()
    assert mean.verdict == verdict
    assert mean.hi / mean.ratio == pytest.approx(1.25)


def test_every_output_leads_with_the_prediction_and_says_whose_it_is(tmp_path, capsys):
    lab = predicted(tmp_path, {"a": 200, "b": 300}, arch="sm_86")
    written = ptxlab.report(lab, metrics="cost")
    texts = [summary(lab), command(capsys, "compare", tmp_path)[1], written.page.read_text()]
    texts += [path.read_text() for path in written.tables if path.name in ("cost-means.md", "cost-means.csv")]
    for text in (" ".join(text.split()) for text in texts):
        assert "Predicted by a model of the Made Up" in text and "1.25×" in text
        assert "No card of sm_86 is calibrated" in text
        assert "µs" not in text
    assert summary(lab).startswith("Predicted cost") and "l2 3.00×" in summary(lab)
    assert tables.overview(lab).header[1] == "predicted cost"
    assert lab.variants["time_us"].isna().all()


def test_times_push_the_prediction_aside_even_where_some_rows_have_none(tmp_path):
    predicted(tmp_path, {"a": 200, "b": 300})
    lab = with_times(tmp_path, lambda row: 50, only=["a"])
    found = ptxlab.compare(lab)
    assert found.metric == "time_us" and list(found.means["benchmarks"]) == [1]
    assert found.means["ratio"][0] == pytest.approx(1, abs=0.01)
    assert "redicted" not in summary(lab) + str(tables.overview(lab))


def test_a_gate_judges_code_size_unless_it_names_the_cost(tmp_path, capsys):
    before, longer, dearer = (tmp_path / name for name in ("before", "longer", "dearer"))
    predicted(before, {"a": 100}), predicted(longer, {"a": 100}, size=11), predicted(dearer, {"a": 200})
    assert list(ptxlab.compare(before, longer).failures("5%")["reason"]) == ["larger"]
    assert command(capsys, "compare", before, longer, "--fail-on", "5%")[0] == 1
    assert command(capsys, "compare", before, dearer, "--fail-on", "5%")[0] == 0
    assert command(capsys, "compare", before, dearer, "--metric", "cost", "--fail-on", "slower")[0] == 1
    assert command(capsys, "compare", before, longer, "--metric", "cost", "--fail-on", "slower")[0] == 0


def test_costs_of_different_calibrations_are_not_compared(tmp_path):
    old, new = (
        predicted(tmp_path / "old", {"a": 100}),
        predicted(tmp_path / "new", {"a": 9}, calibration="two"),
    )
    assert ptxlab.compare(old, new).metric == "sass_instructions"
    assert set(ptxlab.compare(old, new, metric="cost").skipped["reason"]) == {
        "predicted by another calibration"
    }


def test_a_frame_without_the_models_error_has_no_costs_to_compare(tmp_path):
    rows = predicted(tmp_path, {"a": 200}).variants.drop(columns="cost_error")
    assert ptxlab.compare(rows, baseline="clang").metric == "sass_instructions"
    with pytest.raises(UsageError, match="cost_error"):
        ptxlab.compare(rows, baseline="clang", metric="cost")


def test_hazards_are_printed_and_gate_even_in_the_baseline(tmp_path, capsys):
    lab = predicted(tmp_path, {"a": 100, "b": 100}, hazards={("a", "clang"): (RACE, "another")})
    assert RACE in " ".join(failures(lab.variants).split())
    assert "! The CPU saw a hazard" in summary(lab)
    assert "&lt;out&gt;" in ptxlab.report(lab, metrics="registers").page.read_text()
    code, text = command(capsys, "compare", tmp_path)
    assert code == 0 and RACE in text
    assert command(capsys, "compare", tmp_path, "--fail-on", "broken")[0] == 0
    code, text = command(capsys, "compare", tmp_path, "--fail-on", "larger,hazard")
    assert code == 1 and f"a, clang: {RACE} a, clang: another" in text


def test_a_gate_on_hazards_needs_rows_that_were_searched(tmp_path):
    assert ptxlab.compare(predicted(tmp_path / "clean", {"a": 100}, hazards={})).failures("hazard").empty
    with pytest.raises(UsageError, match="no row was searched"):
        ptxlab.compare(predicted(tmp_path / "old", {"a": 100})).failures("hazard")
    alone = made_up(tmp_path / "alone", {"a": {"gcc": "fault"}, "b": {"gcc": (5, "cannot-run")}})
    assert list(ptxlab.compare(alone).failures("hazard")["reason"]) == ["fault", "unchecked"]
