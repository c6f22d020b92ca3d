"""The notebooks and the README against the published results, and their answers under made-up times."""

import shutil

import nbformat
import pytest

from ptxlab.analysis import captions
from ptxlab.analysis.subset import with_rows
from ptxlab.errors import UsageError
from scripts import results
from scripts.studies import aggregates, call_abi, compilers, history, readme, registers
from scripts.studies.prose import OUTDATED, Question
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
    assert not any(
        trace in text for trace in (f"{results.ROOT}/", "/tmp/", "/home/", "stderr", "Simulated", OUTDATED)
    )
    assert sentences(results.executed(path)) == sentences(committed), STALE


def test_each_study_has_a_notebook(labs):
    assert {path.stem for path in NOTEBOOKS} == {*labs, "tour"}


def test_the_readme_says_what_the_results_say(labs):
    text = (results.ROOT / "README.md").read_text()
    assert readme.rewritten(text, readme.parts(labs)) == text, STALE


def test_only_what_is_between_the_markers_is_rewritten():
    text = "a\n<!-- results:x -->\nold\n<!-- /results:x -->\nb"
    assert readme.rewritten(text, {"x": r"\1"}) == text.replace("old", r"\1")
    with pytest.raises(UsageError, match="results:y"):
        readme.rewritten(text, {"y": ""})


def test_an_answer_that_new_times_contradict_is_marked_and_not_published(timed, tmp_path):
    lab = timed("aggregates", lambda row: 50 if row["aggregates"] == "byref" else 100)
    finding = aggregates.finding(lab)
    assert f"{OUTDATED} ~~**Reading" in finding and "would take 0.50× its present time" in finding
    with pytest.raises(UsageError, match=r"do not bear out a sentence.*Reading a kernel's struct"):
        results.publish(tmp_path / "README.md", finding)
    assert not (tmp_path / "README.md").exists()
    assert aggregates.losses(lab).data.empty


def test_losses_follow_the_times(timed):
    lab = timed(
        "aggregates", lambda row: 200 if (row["benchmark"], row["aggregates"]) == ("dct", "byref") else 100
    )
    assert set(aggregates.losses(lab).data["benchmark"]) == {"dct"}


@pytest.mark.parametrize(
    ("name", "study"), [("aggregates", aggregates), ("compilers", compilers), ("call-abi", call_abi)]
)
def test_without_times_nothing_is_claimed_about_speed(timed, name, study):
    lab = timed(name, None, only=())
    assert str(study.answer(lab)) == str(study.figure(lab)) == f"{OUTDATED} {captions.NOT_TIMED}"


def test_the_regression_would_be_refuted_by_other_results(labs):
    lab = labs["llvm-history"]
    flat = with_rows(lab, lab.variants.assign(sass_instructions=100))
    assert str(history.answer(flat, labs["aggregates"])).startswith(OUTDATED)
    assert history.finding(flat, labs["aggregates"]).startswith(OUTDATED)


@pytest.mark.parametrize(
    ("sizes", "lower", "sway"),
    [
        ([*[100] * 27, 90, 90, 90, 10], False, ", or 0.99× without `k30`"),
        ([*[80] * 30, 10], True, ", or 0.80× without `k30`"),
        ([996] * 31, False, ""),
    ],
    ids=["one kernel decides", "it holds without that one", "too small to matter"],
)
def test_a_direction_must_hold_without_its_strongest_kernel(tmp_path, sizes, lower, sway):
    base = 100 if max(sizes) <= 100 else 1000
    lab = made_up(tmp_path, {f"k{n}": {"clang": base, "gcc": size} for n, size in enumerate(sizes)})
    effect = Question(lab).of("sass_instructions")
    assert (effect.is_lower, effect.is_higher, effect.sway) == (lower, False, sway)


def test_liveness_is_preferred_only_where_it_is_the_better_guide(labs):
    lab = labs["registers"]
    exact = with_rows(lab, lab.variants.assign(max_live_words=lab.variants["registers"]))
    assert all(text.startswith("+") for text in registers.kinds(exact).data["difference"])
    assert f"{OUTDATED} ~~These" in str(registers.answer(exact))
