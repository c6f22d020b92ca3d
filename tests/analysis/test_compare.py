"""Ratios, verdicts, means and gates. Times come from a simulated timer, through the real file format."""

import json

import numpy as np
import pandas as pd
import pytest

from ptxlab.analysis.compare import compare
from ptxlab.errors import UsageError
from tests.analysis.simulated import made_up, with_times


def row(benchmark, variant, value=None, **more):
    toolchain, _, mode = variant.partition(" ")
    key = {
        "benchmark": benchmark,
        "toolchain": toolchain,
        "opt": "O2",
        "aggregates": mode or "default",
        "passes": "none",
    }
    return (
        key | {"status": "ok", "sass_instructions": value, "sass_hash": str(value), "run_key": "key"} | more
    )


def frame(table, *more):
    rows = [row(name, variant, value) for name, values in table.items() for variant, value in values.items()]
    return pd.DataFrame([*rows, *more])


def timed(path, table, **options):
    """A Lab of kernels whose true times in microseconds are in `table`."""
    made_up(path, {name: dict.fromkeys(own, 1) for name, own in table.items()})
    return with_times(path, lambda row: table[row["benchmark"]][row["toolchain"]], **options)


COUNTS = {
    "a": {"clang": 10, "gcc": 20, "clang copy": 40, "gcc copy": 40},
    "b": {"clang": 10, "gcc": 80, "clang copy": 10, "gcc copy": 5},
}


def means(found):
    return dict(zip(found.means["variant"], found.means["ratio"].round(9), strict=True))


def test_the_default_baseline_is_clang_as_it_is():
    found = compare(frame(COUNTS).iloc[::-1])
    assert found.metric == "sass_instructions" and found.level is None
    assert means(found) == {"gcc default": 4, "clang copy": 2, "gcc copy": round(2**0.5, 9)}
    assert set(found.ratios["baseline"]) == {"clang default"}


@pytest.mark.parametrize("baseline", ["toolchain=clang", "Clang", {"toolchain": "clang"}])
def test_a_partial_baseline_keeps_the_rest_of_the_key(baseline):
    found = compare(frame(COUNTS), baseline=baseline)
    assert found.ratios["ratio"].tolist() == [2, 1, 8, 0.5]
    assert found.ratios["verdict"].tolist() == ["larger", "same", "larger", "smaller"]
    assert found.ratios["identical_code"].tolist() == [False, True, False, False]


def test_means_cover_what_all_sides_ran_and_name_the_rest():
    rows = frame(COUNTS, *(row("c", variant, 7) for variant in ("clang", "gcc", "clang copy")))
    rows.loc[len(rows)] = row("c", "gcc copy", 1, status="wrong")
    found = compare(rows)
    assert means(found) == means(compare(frame(COUNTS)))
    assert found.means["left_out"].tolist() == [{"c": "gcc copy: wrong"}] * 3
    assert found.skipped[["benchmark", "reason", "broken"]].to_numpy().tolist() == [["c", "wrong", True]]
    assert compare(rows, pairwise=True).means["benchmarks"].tolist() == [3, 3, 2]


def test_a_variant_that_never_ran_does_not_empty_the_other_means():
    rows = frame(COUNTS, *(row(name, "numba", status="unsupported") for name in COUNTS))
    assert means(compare(rows)) == means(compare(frame(COUNTS)))


def test_means_by_mode_go_by_what_was_built():
    rows = frame({"a": {"gcc copy": 8, "gcc byref": 2}, "b": {"gcc copy": 8}})
    rows.loc[3] = row("b", "gcc byref", 8)
    rows["aggregates_effective"] = ["copy", "byref", "copy", "copy"]
    found = compare(rows, baseline="aggregates=copy")
    assert means(found) == {"byref": 0.25}
    assert found.ratios[["note", "in_mean"]].to_numpy().tolist() == [["", True], ["built as copy", False]]


def test_a_pair_that_fell_back_on_both_sides_counts():
    rows = frame(
        {name: {"clang byref": 8, "gcc byref": size} for name, size in zip("abc", (2, 8, 1), strict=True)}
    )
    rows["aggregates_effective"] = ["byref", "byref", "copy", "copy", "byref", "copy"]
    found = compare(rows)
    assert found.ratios["in_mean"].tolist() == [True, True, False] and means(found) == {"gcc": 0.5}


def test_zeros_stay_out_of_the_mean_but_in_the_counts_and_totals():
    pairs = {"both": (0, 0), "gained": (0, 9), "lost": (9, 0), "neither": (4, 8)}
    found = compare(frame({name: {"clang": base, "gcc": value} for name, (base, value) in pairs.items()}))
    assert found.ratios["ratio"].tolist() == [1, np.inf, 0, 2]
    mean = found.means.iloc[0]
    assert mean[["ratio", "benchmarks", "lower", "same", "higher", "total"]].tolist() == [2, 1, 1, 1, 2, 17]
    assert mean["left_out"] == {"both": "gcc: zero", "gained": "clang: zero", "lost": "gcc: zero"}
    assert json.loads(found.to_json())["ratios"][1]["ratio"] is None


def test_a_gate_between_two_builds():
    old = frame({name: {"gcc": 100} for name in "abcd"})
    new = frame({"a": {"gcc": 103}, "b": {"gcc": 90}, "e": {"gcc": 1}}, row("c", "gcc", 1, status="wrong"))
    found = compare(old, new)

    def failing(fail_on):
        return dict(found.failures(fail_on)[["benchmark", "reason"]].to_numpy().tolist())

    assert failing("larger") == failing("2%") == {"a": "larger", "c": "wrong"}
    assert failing("5%") == failing("broken") == {"c": "wrong"}
    assert failing("smaller") == {"b": "smaller"}
    assert compare(old, old).failures("larger,smaller").empty


@pytest.mark.parametrize(
    ("before", "after", "passes"),
    [
        (9, (9, "cannot-run"), False),
        (9, (9, "not-asked"), False),
        (9, (9, "no-case"), False),
        (9, "error", False),
        ("error", "error", False),
        ("unsupported", "error", False),
        ((9, "cannot-run"), (9, "cannot-run"), False),
        ((9, "no-case"), "compile-error", False),
        ((9, "no-case"), (9, "no-case"), True),
        ((9, "not-asked"), (9, "not-asked"), True),
        ((9, "cannot-run"), 9, True),
        ("error", 9, True),
    ],
)
def test_a_gate_passes_no_row_that_should_have_been_checked(tmp_path, before, after, passes):
    old, new = (
        made_up(tmp_path / side, {"a": {"gcc": 5}, "b": {"gcc": outcome}})
        for side, outcome in (("old", before), ("new", after))
    )
    for condition in ("broken", "5%"):
        assert compare(old, new).failures(condition)["benchmark"].tolist() == ([] if passes else ["b"])


@pytest.mark.parametrize("outcome", ["error", (9, "cannot-run")])
def test_within_one_folder_the_baseline_is_gated_too(tmp_path, outcome):
    lab = made_up(tmp_path, {"a": {"clang": 5, "gcc": 5}, "b": {"clang": outcome, "gcc": 9}})
    assert compare(lab).failures("broken")["benchmark"].tolist() == ["b"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rows: compare(rows, metric="sass_instrucions"), "did you mean 'sass_instructions'"),
        (lambda rows: compare(rows, metric="time"), "no times to compare"),
        (lambda rows: compare(rows, baseline="toolchain=gc"), "did you mean 'gcc'"),
        (lambda rows: compare(rows, baseline="gcc,clang"), "names toolchain twice"),
        (lambda rows: compare(rows.iloc[:0]), "no rows"),
        (lambda rows: compare(pd.concat([rows, rows])), "several rows"),
        (lambda rows: compare(rows).failures("slowre"), "did you mean 'slower'"),
        (lambda rows: compare(rows).failures("nan%"), "not a percentage"),
        (lambda rows: compare(rows.iloc[:1]).failures("larger"), "nothing to judge"),
        (lambda rows: compare(rows.assign(jit_ms=1.0), metric="jit_ms").failures("larger"), "read once"),
        (lambda rows: compare(rows.assign(time_us=1.0)), "pass the Lab"),
    ],
)
def test_wrong_calls_say_why(call, message):
    with pytest.raises(UsageError, match=message):
        call(frame(COUNTS))


def test_times_get_intervals_and_verdicts(tmp_path):
    true = {"equal": 1, "slow": 1.02, "fast": 0.5}
    lab = timed(
        tmp_path, {name: {"clang": 100, "gcc": 100 * ratio} for name, ratio in true.items()}, drift=0.03
    )
    found = compare(lab)
    ratios, mean = found.ratios, found.means.iloc[0]
    assert ratios["verdict"].tolist() == ["same", "slower", "faster"]
    assert ((ratios["lo"] < list(true.values())) & (ratios["hi"] > list(true.values()))).all()
    assert ratios["ratio"].tolist() == pytest.approx(ratios["value"] / ratios["baseline_value"])
    assert (ratios["hi"] / ratios["ratio"] < 1.01).all() and ratios["interleaved"].all()
    assert mean["noise_lo"] < 0.51 ** (1 / 3) < mean["noise_hi"] < 0.81
    assert mean["lo"] < 0.5 and mean["hi"] > 1.02 and mean["verdict"] == "undecided"
    assert found.level == 1 - 0.01 / 4 and found.notes[0].startswith("Noise floor")
    assert found.failures("slower")["benchmark"].tolist() == ["slow"] and found.failures("3%").empty


@pytest.mark.parametrize(("us", "verdict"), [(1006, "same"), (994, "same"), (1015, "slower")])
def test_a_certain_difference_of_under_one_percent_is_no_direction(tmp_path, us, verdict):
    found = compare(timed(tmp_path, {name: {"clang": 1000, "gcc": us} for name in "abc"}, noise=0.0002))
    for frame in (found.ratios, found.means):
        assert ((frame["lo"] > 1) | (frame["hi"] < 1)).all() and set(frame["verdict"]) == {verdict}
    assert len(found.failures("0%")) == (3 if us > 1000 else 0)


def test_a_filtered_lab_keeps_each_rows_own_samples(tmp_path):
    lab = timed(tmp_path, {"a": {"clang": 100, "gcc": 300}, "b": {"clang": 100, "gcc": 200}})
    lab.variants = lab.variants[lab.variants["benchmark"] == "b"]
    assert compare(lab).ratios["ratio"].tolist() == pytest.approx([2], rel=0.01)
    samples = lab.times.samples.groupby(["benchmark", "toolchain"], observed=True)["time_us"].median()
    assert samples["b", "gcc"] == pytest.approx(200, rel=0.01)


def test_times_of_separate_runs_are_flagged_and_given_more_room(tmp_path):
    table = {"a": {"gcc": 100}, "short": {"gcc": 5}}
    found = compare(timed(tmp_path / "old", table), timed(tmp_path / "new", table, seed=1))
    assert (
        not found.ratios["interleaved"].any() and (found.ratios["hi"] / found.ratios["ratio"] > 1.012).all()
    )
    assert "not interleaved" in found.notes[1] and found.notes[2].endswith(": short.")


def test_times_of_other_sizes_are_not_compared(tmp_path):
    table = {"a": {"gcc": 100}}
    found = compare(timed(tmp_path / "old", table), timed(tmp_path / "new", table, size=7))
    assert found.ratios.empty and found.skipped["reason"].tolist() == ["timed at another size"]


def test_gpu_models_are_never_pooled(tmp_path):
    table = {"a": {"clang": 100, "gcc": 200}, "b": {"clang": 100, "gcc": 400}}
    mixed = timed(tmp_path / "mixed", table, cards={"b": "Other"})
    found = compare(mixed)
    assert found.means["gpu"].tolist() == ["Simulated", "Other"]
    assert found.means["ratio"].tolist() == pytest.approx([2, 4], rel=0.01)
    with pytest.raises(UsageError, match="different GPU models"):
        compare(timed(tmp_path / "one", table), mixed).failures("slower")
