"""The notebooks and the README against the published results, and their answers under made-up times."""

import shutil

import nbformat
import pytest

import ptxlab
from ptxlab.analysis import captions
from ptxlab.analysis.subset import with_rows
from ptxlab.errors import UsageError
from scripts import results
from scripts.studies import aggregates, call_abi, compilers, history, proposals, readme
from scripts.studies.prose import Question
from tests.analysis.simulated import made_up, with_times

NOTEBOOKS = sorted(results.ROOT.glob("notebooks/*.ipynb"))
LARGEST_BYTES = 700_000
STALE = "the results have changed: run `make results`"


def sentences(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.data["text/markdown"] for output in outputs if "text/markdown" in output.get("data", {})]


@pytest.fixture(scope="module")
def labs():
    return results.published()


@pytest.fixture
def timed(tmp_path, labs):
    """A study's rows with simulated times in place of any real ones."""

    def make(name, true_us, **options):
        folder = tmp_path / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        shutil.copy(labs[name].path / "ptxlab.json", folder)
        return with_times(folder, true_us, **options)

    return make


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_says_what_is_committed(path):
    committed, text = nbformat.read(path, as_version=4), path.read_text()
    assert all(cell.execution_count for cell in committed.cells if cell.cell_type == "code")
    assert len(text.encode()) < LARGEST_BYTES
    assert not any(trace in text for trace in (f"{results.ROOT}/", "/tmp/", "/home/", "stderr", "Simulated"))
    assert sentences(results.executed(path)) == sentences(committed), STALE


def test_each_study_has_a_notebook(labs):
    assert {path.stem for path in NOTEBOOKS} == {*labs, "tour"}


def test_the_readme_says_what_the_results_say(labs):
    text = (results.ROOT / "README.md").read_text()
    assert readme.rewritten(text, {"findings": readme.findings(labs), "table": readme.table(labs)}) == text, (
        STALE
    )


def test_only_what_is_between_the_markers_is_rewritten():
    text = "a\n<!-- results:x -->\nold\n<!-- /results:x -->\nb"
    assert readme.rewritten(text, {"x": r"\1"}) == text.replace("old", r"\1")
    with pytest.raises(UsageError, match="results:y"):
        readme.rewritten(text, {"y": ""})


@pytest.mark.parametrize(("factor", "word", "never"), [(0.5, "faster", "slower"), (2, "slower", "faster")])
def test_words_of_direction_follow_the_times(timed, factor, word, never):
    lab = timed("aggregates", lambda row: 100 * factor ** (row["aggregates"] == "byref"))
    for text in (str(aggregates.answer(lab)), aggregates.finding(lab)):
        assert f"runs {word} ({factor:.2f}× over" in text and f"runs {never}" not in text
    assert (aggregates.losses(lab).data["in"] == "time").any() == (word == "slower")


def test_without_times_nothing_is_claimed_about_speed(timed):
    studies = {
        "aggregates": aggregates,
        "compilers": compilers,
        "gcc-proposals": proposals,
        "call-abi": call_abi,
    }
    for name, study in studies.items():
        text = str(study.answer(timed(name, None, only=())))
        assert captions.NOT_TIMED in text
        assert not any(word in text.lower() for word in ("fast", "slow", "code runs"))


def test_passes_are_ranked_by_time_where_there_is_any(timed, labs):
    true_us = {"predicate": 50, "all": 104}
    lab = timed("gcc-proposals", lambda row: true_us.get(row["passes"], 100), only=("bucketize", "spmv"))
    best = proposals.ranked(lab)[0]
    assert (best.name, best.advice) == ("predicate", "implement")
    assert "the code runs faster (0.50× over 2 kernels" in best.sentence()
    assert {found.name: found.advice for found in proposals.ranked(lab)}["param-aggregates"].startswith(
        "not timed"
    )
    assert proposals.reached(lab)[-1].outcome == "met"
    answer = str(proposals.answer(lab))
    assert "rows that work" in answer and "`transpose`" in answer and "(not timed)" in answer
    assert "next to no difference in time" in proposals.finding(lab)
    assert "Simulated" in readme.findings(labs | {"gcc-proposals": lab})


def test_never_fired_is_told_from_fired_to_no_effect(labs):
    lab = labs["gcc-proposals"]
    lab = with_rows(lab, lab.variants.assign(sass_hash="same"))
    lab.passes = lab.passes.assign(changed=(lab.passes["pass"] == "predicate").astype(int))
    advice = {found.name: found.advice for found in proposals.ranked(lab)}
    assert advice["predicate"] == "skip: no effect after ptxas"
    assert advice["reg-args"] == "no evidence: it never fired"


def test_the_regression_would_be_refuted_by_other_results(labs):
    lab = labs["llvm-history"]
    flat = with_rows(lab, lab.variants.assign(sass_instructions=100))
    assert str(history.answer(flat)).startswith("**Refuted")
    assert "No regression" in history.finding(flat, labs["aggregates"])


def test_a_direction_that_one_kernel_decides_is_not_claimed(timed):
    def true_us(row):
        return 1 if (row["benchmark"], row["aggregates"]) == ("aes_round", "byref") else 100

    finding = aggregates.finding(timed("aggregates", true_us))
    assert "no consistent difference in time" in finding and "without `aes_round`" in finding
    assert "faster" not in finding


def test_a_verdict_that_needs_its_strongest_kernel_is_not_claimed(tmp_path):
    sizes = [*[100] * 27, 90, 90, 90, 10]
    lab = made_up(tmp_path, {f"k{n}": {"clang": 100, "gcc": size} for n, size in enumerate(sizes)})
    assert "is smaller" not in Question(lab).brief() and "not certain without `k30`" in Question(lab).brief()


def test_a_studys_sentences_rest_on_the_means_of_compare(labs):
    means = ptxlab.compare(labs["gcc-proposals"], metric="sass_instructions").means
    means = means[means["toolchain"] == proposals.GCC].set_index("passes")
    for proposal in proposals.ranked(labs["gcc-proposals"]):
        assert proposal.size.mean.ratio == pytest.approx(means["ratio"][proposal.name])
        assert proposal.size.mean.benchmarks == means["benchmarks"][proposal.name]
