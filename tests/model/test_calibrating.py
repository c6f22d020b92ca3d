"""Costs and calibrations through the commands. The times here are made up, and stay in scratch folders."""

import json
import shutil
from dataclasses import replace

import pytest
from msgspec import structs

import ptxlab
from ptxlab.cli import main
from ptxlab.errors import UsageError
from ptxlab.model import calibration
from tests.analysis import simulated

FAMILIES = ["select", "bucketize", "pair_twice", "const_index"]
CLOCK_MHZ = 1500


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    printed = capsys.readouterr()
    return ending.value.code, " ".join((printed.out + printed.err).split())


def build(out, **options):
    return ptxlab.build(FAMILIES, toolchains="clang,gcc", aggregates="default,copy", out=out, **options)


@pytest.fixture(autouse=True)
def own_cards(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("built"))


def timed(built, path, true_us, monkeypatch, **options):
    card = replace(simulated.CARD, multiprocessors=132, l2_bytes=50 << 20, memory_clock_mhz=2000)
    monkeypatch.setattr(simulated, "CARD", card)
    return simulated.with_times(shutil.copytree(built.path, path), true_us, size=1 << 23, **options)


def test_the_shipped_model_has_at_most_25_parameters():
    (ours,) = calibration.shipped()
    assert len(structs.fields(ours.speeds)) + len(("multiprocessors", "l2_bytes", "overlap")) <= 25


def test_a_build_predicts_each_row_and_kernel_and_no_time(built):
    rows = built.variants.set_index(["benchmark", "toolchain", "aggregates"]).sort_index()
    assert (rows["cost"] > 0).all() and rows["time_us"].isna().all()
    assert list(built.kernels["cost"]) == list(built.variants["cost"])
    assert rows["bottleneck"]["bucketize", "clang", "default"] == "constant"
    copied, plain = (rows["cost"]["const_index", "gcc", mode] for mode in ("copy", "default"))
    assert copied > 5 * plain


def test_a_row_that_was_not_run_has_no_cost(tmp_path):
    lab = ptxlab.build("const_index", toolchains="clang", check=False, out=tmp_path)
    assert lab.variants["cost"].isna().all()
    assert ptxlab.compare(lab).metric == "sass_instructions"


def test_a_calibration_learns_a_card_and_later_builds_use_it(built, tmp_path, monkeypatch, capsys):
    (ours,) = calibration.shipped()
    slow = structs.replace(ours.speeds, constant_replay_rate=ours.speeds.constant_replay_rate / 4)
    structs.replace(ours, speeds=slow).save(tmp_path / "truth.json")
    with monkeypatch.context() as patch:
        patch.setenv("PTXLAB_CARD", str(tmp_path / "truth.json"))
        truth = build(tmp_path / "truth")
    lab = timed(truth, tmp_path / "timed", lambda row: row["cost"] / CLOCK_MHZ, monkeypatch)

    code, text = command(capsys, "calibrate", lab.path, lab.path)
    assert code == 0 and "in 4 families" in text and "Builds for sm_90 use it" in text
    mine = calibration.for_arch("sm_90a")
    assert mine.card.name == "Simulated" and mine.error >= ours.error
    assert mine.speeds.constant_replay_rate < ours.speeds.constant_replay_rate / 2.5
    assert set(build(tmp_path / "later").variants["cost_card"]) == {"Simulated"}
    assert calibration.for_arch("sm_80") == ours
    monkeypatch.setenv("PTXLAB_CARD", ours.card.name)
    assert calibration.for_arch("sm_90") == ours


def test_a_familys_times_have_no_say_in_its_own_score(built, tmp_path, monkeypatch):
    def costs(name, factor):
        def true_us(row):
            return (
                row["cost"]
                / CLOCK_MHZ
                * (factor if row["benchmark"] == "select" and row["stack_bytes"] else 1)
            )

        rows = ptxlab.calibrate(timed(built, tmp_path / name, true_us, monkeypatch, noise=0), save=False).rows
        return rows["cost"][rows["family"] == "select"], rows["cost"][rows["family"] != "select"]

    (own, others), (own_again, others_again) = costs("plain", 1), costs("skewed", 3)
    assert list(own) == pytest.approx(list(own_again), rel=0.01)
    assert list(others) != pytest.approx(list(others_again), rel=0.01)
    assert not calibration.users_folder().exists()


def test_results_that_cannot_be_fitted_are_refused(built, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="no times"):
        ptxlab.calibrate(built)
    with pytest.raises(UsageError, match="at least two families"):
        ptxlab.calibrate(timed(built, tmp_path / "one", lambda row: 50, monkeypatch, only=["select"]))
    with pytest.raises(UsageError, match="--card"):
        ptxlab.calibrate(
            timed(built, tmp_path / "two", lambda row: 50, monkeypatch, cards={"select": "Other"})
        )


@pytest.mark.parametrize(
    "damage", [{"format": 0}, {"error": 0.5}, {"speeds": {}}, {"card": {"name": "x", "arch": "fast"}}]
)
def test_a_damaged_calibration_is_named(damage):
    path = calibration.users_folder() / "mine.json"
    calibration.shipped()[0].save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(UsageError, match=r"mine\.json is no calibration"):
        calibration.for_arch("sm_90")
