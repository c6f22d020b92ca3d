"""The ranking of changes to GCC, on made-up rows with simulated times, and the page that it writes."""

import shutil

import pytest
from msgspec import structs

import ptxlab
from ptxlab import passes
from ptxlab.analysis import captions
from ptxlab.analysis.subset import with_rows
from ptxlab.results import times
from ptxlab.results.folder import Folder
from scripts.results import ROOT
from scripts.studies import proposals
from scripts.studies.proposals import changes
from scripts.studies.proposals.changes import Advice, Change, Proposal
from scripts.studies.proposals.trials import Trial, changed, left_out, variant
from scripts.studies.prose import OUTDATED
from tests.analysis.simulated import made_up, with_times

PUBLISHED = ROOT / "results" / "gcc-proposals"


def study(path, rows):
    """A Lab from `{benchmark: {chain: (code, cost, time)}}`.

    Rows with the same `code` have the same PTX, and a time of None is none. The chain `flag` is a toolchain,
    and benchmarks are workloads unless they are called `micro` or `held-out`.
    """
    made_up(path, {name: dict.fromkeys(own, 1) for name, own in rows.items()})
    folder, facts = Folder.open(path), [fact for own in rows.values() for fact in own.values()]
    for place, (row, (code, _, _)) in enumerate(zip(folder.rows, facts, strict=True)):
        name = row.variant.toolchain
        key = variant(toolchain=name) if name == "flag" else variant(name)
        folder.rows[place] = structs.replace(row, variant=key, run_key=code)
    for name, record in folder.benchmarks.items():
        tags = {"micro": (), "held-out": ("held-out",)}.get(name, ("workload",))
        folder.benchmarks[name] = structs.replace(record, tags=tags)
    folder.save()

    def true_us(benchmark, toolchain, chain):
        return rows[benchmark]["flag" if toolchain == "flag" else chain][2]

    with_times(path, lambda row: true_us(row["benchmark"], row["toolchain"], row["passes"]) or 1)
    for name in rows:
        run = times.read(path, name)
        run.rows = [entry for entry in run.rows if true_us(name, entry.toolchain, entry.passes)]
        times.write(path, name, run)
    lab = ptxlab.load(path)
    codes, costs, _ = zip(*facts, strict=True)
    model = {"cost_error": 1.3, "cost_card": "Simulated", "cost_arch": "sm_90", "calibration": "c"}
    return with_rows(lab, lab.variants.assign(sass_hash=codes, cost=costs, bottleneck="issue", **model))


def change(chain, **more):
    return Change(title=chain, passes=chain, today="", where="", **more)


def test_a_row_takes_a_time_only_from_the_same_code_of_the_same_benchmark(tmp_path):
    timed = {"none": ("plain", 100, 100), "all": ("whole", 50, 50)}
    lab = study(
        tmp_path,
        {
            "idle": timed | {"all-inline": ("whole", 50, None)},
            "undone": timed | {"all-inline": ("plain", 120, None)},
            "new": timed | {"all-inline": ("other", 400, None)},
            "untimed": {
                "none": ("plain", 9, None),
                "all": ("whole", 5, None),
                "all-inline": ("whole", 5, None),
            },
        },
    )
    trial = left_out(lab, "inline")
    assert dict(trial.measured.singles) == {"idle": 1, "undone": pytest.approx(2, rel=0.01)}
    assert changed(trial.measured) == 1 and not trial.was_timed
    assert (trial.kernels["new"].measured, trial.kernels["new"].predicted) == (None, 8)
    assert Trial(lab, variant("all"), variant()).was_timed
    assert lab.variants["time_us"].count() == 6


def test_measured_and_predicted_means_are_apart_and_over_the_workloads(tmp_path):
    lab = study(
        tmp_path,
        {
            "timed": {"none": ("a", 100, 100), "inline": ("b", 100, 50)},
            "untimed": {"none": ("a", 100, None), "inline": ("b", 4, None)},
            "micro": {"none": ("a", 100, 100), "inline": ("b", 900, 900)},
        },
    )
    trial = Trial(lab, variant("inline"), variant())
    assert (trial.measured.count, trial.measured.mean.ratio) == (1, pytest.approx(0.5, rel=0.01))
    assert (trial.predicted.count, trial.predicted.mean.ratio) == (2, pytest.approx(0.2))
    assert list(trial.kernels) == ["untimed", "timed", "micro"]


def test_changes_rank_by_what_is_sure_and_a_time_overrules_a_prediction(tmp_path, monkeypatch):
    same, hint = ("plain", 100, 100), ("hint", 80, None)
    tried = {  # on two workloads and a microbenchmark
        "refuted": (("x", 10, 100), hint, same),
        "narrow": (same, same, ("x", 100, 50)),
        "mixed": (("x", 100, 50), ("x", 200, None), same),
        "small": (("x", 95, 90), same, ("x", 100, 300)),
        "large": (same, ("x", 20, None), same),
        "elsewhere": (same, same, same),
    }
    names = ["first", "second", "micro"]
    outside = {"none": ("plain", 100, None), "elsewhere": ("x", 60, None)}
    held_out = study(tmp_path / "held-out", {"held-out": outside})
    lab = study(
        tmp_path / "own",
        {
            name: {"none": same} | {chain: own[n] for chain, own in tried.items()}
            for n, name in enumerate(names)
        },
    )
    monkeypatch.setattr(
        changes, "CATALOGUE", structs.replace(changes.CATALOGUE, changes=[*map(change, tried)])
    )
    assert [(p.change.title, p.advice) for p in changes.ranked(lab, held_out)] == [
        ("large", Advice.MAKE),
        ("elsewhere", Advice.MAKE),
        ("small", Advice.MAKE),
        ("mixed", Advice.MIXED),
        ("narrow", Advice.NARROW),
        ("refuted", Advice.SKIP),
    ]


def test_a_flags_share_is_of_the_saving_where_the_change_gains(tmp_path):
    lab = study(
        tmp_path,
        {
            "gains": {"none": ("a", 100, None), "inline": ("b", 20, None), "flag": ("c", 60, None)},
            "idle": {"none": ("a", 100, 100), "inline": ("a", 100, 100), "flag": ("c", 1, None)},
        },
    )
    own = change("inline", flag="flag")
    assert Proposal(own, lab, lab).flags_share == pytest.approx(0.5)


def test_the_catalogue_accounts_for_every_pass_that_the_study_tries():
    chains = set(ptxlab.load(PUBLISHED).variants["passes"])
    listed = {own.passes for own in changes.CATALOGUE.changes} | set(changes.CATALOGUE.unlisted)
    assert {chain for chain in chains if chain in passes.BUILT_IN} <= listed <= chains


def test_without_times_there_is_no_answer(tmp_path):
    shutil.copy(PUBLISHED / "ptxlab.json", tmp_path)
    lab = ptxlab.load(tmp_path)
    assert (
        str(proposals.answer(lab, lab)) == str(proposals.finding(lab)) == f"{OUTDATED} {captions.NOT_TIMED}"
    )


def test_results_that_contradict_the_finding_mark_it():
    lab = ptxlab.load(PUBLISHED)
    assert proposals.finding(with_rows(lab, lab.variants.assign(cost=1.0))).startswith(OUTDATED)


def test_the_page_says_what_the_results_say():
    others = (ptxlab.load(PUBLISHED.with_name(name)) for name in ("compilers", "held-out"))
    text = proposals.page(ptxlab.load(PUBLISHED), *others)
    assert OUTDATED not in text
    assert (ROOT / proposals.PAGE).read_text(encoding="utf-8") == text, "run `make results`"
