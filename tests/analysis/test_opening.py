"""A page opens with who won, and offers its reader the baselines that make sense."""

import re

import pytest
from msgspec.structs import replace

from ptxlab.analysis.compare import SIZE, Comparer, default_baseline
from ptxlab.analysis.report import views
from ptxlab.analysis.report.opening import opening
from ptxlab.analysis.tables.compared import Layout
from ptxlab.results.frames import Lab
from tests.analysis.simulated import made_up, with_times
from tests.analysis.test_predictions import predicted


def said(lab):
    found = opening(Layout(lab), Comparer(lab), default_baseline(lab), "clang")
    answers = [f"{headline} {re.sub('<.*?>', '', evidence)}" for headline, evidence in found.answers]
    return " ".join([*answers, *found.notes])


def timed(path, sizes, workloads=(), **options):
    """Each row takes as long as its code is."""
    made_up(path, sizes, "aggregates=copy")
    folder = with_times(path, lambda row: 20.0 * row[SIZE], **options).folder
    for name in workloads:
        folder.benchmarks[name] = replace(folder.benchmarks[name], tags=("workload",))
    return Lab(folder)


def test_defaults_are_set_against_each_other_whatever_the_studys_baseline(tmp_path):
    sizes = {
        name: {"gcc copy": 90, "gcc": size, "clang copy": 20, "clang": 10}
        for name, size in zip("ab", (20, 45), strict=True)
    }
    text = said(timed(tmp_path, sizes))
    assert text.startswith(
        "clang 1.0 wins against GCC 1.0. Over 2 benchmarks, the code from GCC 1.0 was measured"
    )
    assert "take 3.00× as long" in text and "at worst 4.50× on b" in text and "default mode" in text


@pytest.mark.parametrize(
    ("sizes", "headline"),
    [
        ((5, 6, 7), "GCC 1.0 wins against clang"),
        ((5, 10, 30), "There is no clear winner"),
        ((10,) * 3, "GCC 1.0 and clang 1.0 tie"),
    ],
)
def test_the_headline_follows_the_verdict(tmp_path, sizes, headline):
    assert said(
        timed(tmp_path, {str(n): {"gcc": size, "clang": 10} for n, size in enumerate(sizes)})
    ).startswith(headline)


@pytest.mark.parametrize(("count", "scope"), [(5, "Over 5 workloads"), (2, "Over 12 benchmarks")])
def test_workloads_lead_unless_they_are_few(tmp_path, count, scope):
    sizes = {f"k{n}": {"gcc": 20 if n < count else 5, "clang": 10} for n in range(12)}
    text = said(timed(tmp_path, sizes, list(sizes)[:count]))
    assert scope in text and text.startswith("clang 1.0 wins" if count == 5 else "GCC 1.0 wins")


def test_each_label_gets_an_answer_and_shares_no_mean(tmp_path):
    sizes = {
        f"k{n}@{label}": {"clang": 100, "gcc": size} for n in range(3) for label, size in ((1, 50), (2, 400))
    }
    folder = timed(tmp_path, sizes | {"k0@3": {"gcc": 100}}).folder
    assert "Over 6 versions of 3 benchmarks" in said(Lab(folder))  # as the points of a sweep
    folder.benchmarks.update({name: replace(own, defines={}) for name, own in folder.benchmarks.items()})
    text = said(Lab(folder))
    assert re.search(
        r"^1: GCC 1.0 wins against clang 1.0\. Over 3 benchmarks.* 0\.50× .* 2: clang.* 4\.0.× ", text
    )
    assert "3: " not in text


def test_failures_and_untimed_rows_are_named_beside_the_mean(tmp_path):
    sizes = {name: {"gcc": 20, "clang": 10} for name in "ab"} | {"c": {"gcc": 1, "clang": "wrong"}}
    text = said(timed(tmp_path, sizes, only="a"))
    assert "On a, the only benchmark that can be compared" in text
    assert "clang 1.0 failed on c (wrong)" in text and "b and c (not timed)" in text


@pytest.mark.parametrize(("copied", "means"), [("abc", ["4.00×", "4.00×"]), ("a", [])])
def test_a_compilers_lines_cover_the_same_benchmarks(tmp_path, copied, means):
    gcc = {"a": 20, "b": 80, "c": 10}
    sizes = {name: {"gcc": gcc[name], "clang": 10} for name in "ab"} | {"c": {}}
    for name in copied:
        sizes[name] |= {"gcc copy": gcc[name], "clang copy": 10}
    lab = made_up(tmp_path, sizes)
    lines = opening(Layout(lab), Comparer(lab), {}, "clang").lines
    assert [score.mean.split()[0] for *_, (score,) in lines] == means


def test_a_prediction_is_called_one_in_each_sentence(tmp_path):
    text = said(predicted(tmp_path, {"a": 200, "b": 300}))
    assert all("redicted" in sentence for sentence in text.split(". ")[:3]) and "was measured" not in text


@pytest.mark.parametrize(
    ("sizes", "start"),
    [
        ({"clang": 3, "gcc": 6}, "clang 1.0 makes smaller code than GCC 1.0."),
        ({"clang": 3, "gcc": "fault"}, "GCC 1.0 cannot be compared with clang 1.0."),
        ({"clang": 3, "clang copy": 6}, "“clang 1.0, default” makes smaller code than “clang 1.0, copy”."),
        ({"clang": 3}, "There is nothing to compare"),
    ],
)
def test_results_without_speeds_or_rivals_claim_no_more_than_they_show(tmp_path, sizes, start):
    assert said(made_up(tmp_path, {"a": sizes})).startswith(start)


def test_each_working_variant_is_offered_as_a_baseline_as_far_as_there_is_room(tmp_path, monkeypatch):
    sizes = {"a": {"gcc copy": 9, "gcc": 3, "clang copy": 2, "clang": 1, "old": "unsupported"}}
    layout, own = Layout(made_up(tmp_path, sizes)), {"aggregates": "copy"}
    offers = views.Offers(layout, SIZE, own, was_named=False)
    assert sum(offer.group == views.ONE for offer in offers.all) == 4 and not offers.is_cut
    assert offers.first.name == "toolchain=clang,opt=O2,aggregates=default,passes=none"
    monkeypatch.setattr(views, "_ROWS_IN_ALL_VIEWS", 1)
    offers = views.Offers(layout, SIZE, own, was_named=True)
    assert offers.first.baseline == own and offers.first in offers.all and offers.is_cut
