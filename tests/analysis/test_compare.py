"""Ratios, verdicts, means and gates. Times come from a simulated timer, through the real file format."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ptxlab.analysis.compare import compare
from ptxlab.errors import UsageError
from ptxlab.gpu.contest import Outcome, Settings, Timing
from ptxlab.gpu.records import Card
from ptxlab.results import times
from tests.gpu.simulation import Timer

CARD = Card("Simulated", "0", "sm_90", 1, 1, 1, 1500, 1, False, "13.0", None)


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


def timed(path, table, seed=0, cards=None, size=1000, **condition):
    """What `compare` reads of a Lab, for kernels whose true times in microseconds are in `table`."""
    rng, rows = np.random.default_rng(seed), []
    (path / times.DIRECTORY).mkdir(parents=True)
    for name, true in table.items():
        own = [row(name, variant, value) for variant, value in true.items()]
        samples = Timer([*true.values(), own[0]["sass_instructions"]], rng, **condition).samples(10)
        card = replace(CARD, name=(cards or {}).get(name, CARD.name))
        outcome = Outcome(card, timing=Timing(list(range(len(own))), samples, True, 0.032))
        times.path_of(path, name).write_text(json.dumps(times.record(own, outcome, Settings(), size)))
        rows += own
    joined = times.join(SimpleNamespace(path=path, rows=rows))
    return SimpleNamespace(variants=pd.DataFrame(map(dict.__or__, rows, joined.columns)), times=joined)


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
    assert mean["lo"] < 0.51 ** (1 / 3) < mean["hi"] and mean["verdict"] == "faster"
    assert found.level == 1 - 0.01 / 4 and found.notes[0].startswith("Noise floor")
    assert found.failures("slower")["benchmark"].tolist() == ["slow"] and found.failures("3%").empty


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
