"""Measuring results folders, from Python and from the command line."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import ptxlab
from ptxlab.cli import main
from ptxlab.errors import Error, UsageError
from ptxlab.gpu import NoGpu
from ptxlab.results import times
from ptxlab.results.records import Failure, Unchecked
from tests.gpu import folders, support
from tests.gpu.support import RIGHT, SLOW
from tests.support import heed_ctrl_c

pytestmark = pytest.mark.gpu

PAIR = {"clang": RIGHT, "gcc": SLOW}


def cli(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def ids(path):
    return {name: run["id"] for name, run in ptxlab.load(path).times.runs.items()}


@pytest.fixture
def folder(tmp_path):
    return folders.build(tmp_path / "results", {"a": PAIR, "b": PAIR})


def test_a_moved_folder_is_checked_timed_and_compared(device, tmp_path, capsys):
    table = {"a": PAIR | {"twin": RIGHT, "wrong": support.WRONG, "lazy": support.LAZY}}
    built = folders.build(tmp_path / "built", table, size=1 << 23 if support.has_real_gpu() else 64)
    path = shutil.move(built, tmp_path / "elsewhere")
    assert cli("measure", path) == 1
    assert "y[5] was never written" in capsys.readouterr().err

    lab = ptxlab.load(path)
    rows = lab.variants
    assert rows["status"].tolist() == ["ok", "ok", "ok", "wrong", "wrong"]
    assert rows["time_us"].notna().tolist() == [True, True, True, False, False]
    assert (rows["checked_on"] == "gpu").all() and (rows["jit_ms"] > 0).all()
    timed = rows[:3]
    assert ((timed["time_lo_us"] < timed["time_us"]) & (timed["time_us"] < timed["time_hi_us"])).all()
    by_row = lab.samples[~lab.samples["throttled"]].groupby("row")["time_us"]
    assert by_row.size().tolist() == timed["samples"].tolist()
    assert by_row.median().tolist() == pytest.approx(timed["median_us"].tolist(), abs=0.001)

    ratios = ptxlab.compare(path).ratios
    assert ratios["verdict"].tolist() == ["slower", "same"] and ratios["identical_code"].tolist() == [
        False,
        True,
    ]
    assert cli("compare", path, "--fail-on", "slower") == 1
    printed = capsys.readouterr()
    assert (
        "identical code" in printed.out and "Noise floor" in printed.out and "a, gcc: slower" in printed.err
    )
    assert cli("compare", path, path, "--fail-on", "slower", "--json") == 0
    assert [row["ratio"] for row in json.loads(capsys.readouterr().out)["ratios"]] == [1, 1, 1]


def test_a_rebuild_drops_only_stale_times_and_their_benchmark_is_timed_whole(standin, folder):
    standin()
    first = ptxlab.measure(folder).variants
    folders.build(folder, {"a": PAIR, "b": PAIR | {"gcc": RIGHT + "// changed"}})
    lab, before = ptxlab.load(folder), ids(folder)
    assert lab.variants["time_us"][:3].equals(first["time_us"][:3]) and lab.variants["time_us"].count() == 3
    assert set(lab.samples["row"]) == {0, 1, 2}
    rows = ptxlab.measure(folder).variants
    assert ids(folder)["a"] == before["a"] and ids(folder)["b"] != before["b"]
    assert rows["time_us"].count() == 4 and rows["timing_id"].nunique() == 2


def test_a_budget_stops_between_benchmarks_and_the_next_call_goes_on(standin, folder, tmp_path, capsys):
    standin()
    second = folders.build(tmp_path / "second", {"c": PAIR})
    assert cli("measure", folder, second, "--budget", 0.001) == 0
    assert "left 1 benchmark;" in capsys.readouterr().out
    first = ids(folder)
    assert list(first) == ["a"] and not ids(second)
    assert cli("measure", folder, second) == 0
    assert ids(folder)["a"] == first["a"] and list(ids(folder)) == ["a", "b"] and list(ids(second)) == ["c"]


def test_another_models_times_are_replaced_only_when_told(standin, folder, tmp_path):
    standin(name="Old")
    ptxlab.measure(folder)
    before = contents(folder)
    standin(name="New")
    with pytest.raises(UsageError, match=r"times from Old.*--replace"):
        ptxlab.measure(folder, again=True)
    copy = ptxlab.measure(folder, out=tmp_path / "copy", l2="HOT", size=32)
    assert contents(folder) == before
    assert copy.variants[["gpu", "l2", "time_size"]].drop_duplicates().to_numpy().tolist() == [
        ["New", "hot", 32]
    ]
    assert ptxlab.measure(copy.path).variants["timing_id"].equals(copy.variants["timing_id"])
    assert set(ptxlab.measure(folder, replace=True).variants["gpu"]) == {"New"}


def test_a_run_that_fails_to_time_a_timed_row_keeps_the_stored_times(standin, tmp_path):
    table = {"clang": RIGHT, "gcc": RIGHT + "// flaky"}
    standin()
    path = ptxlab.measure(folders.build(tmp_path, {"a": table})).path
    folders.build(path, {"a": table | {"nvrtc": SLOW}})
    before = contents(path)
    standin(flaky="// flaky")
    for options in ({}, {"again": True}):
        with pytest.raises(Error, match=r"--replace is given:\s+a/gcc/O2/default/none is now fault"):
            ptxlab.measure(path, **options)
    assert contents(path) == before
    assert ptxlab.measure(path, replace=True).variants["status"].tolist() == ["ok", "fault", "ok"]


def test_a_copy_keeps_its_times_when_the_source_has_changed(standin, folder, tmp_path):
    standin()
    copy = ptxlab.measure(folder, out=tmp_path / "copy").path
    folders.build(folder, {"a": PAIR, "b": PAIR | {"gcc": RIGHT}})
    before = contents(copy)
    with pytest.raises(UsageError, match=r"such as b/gcc.*--replace"):
        ptxlab.measure(folder, out=copy)
    assert contents(copy) == before
    assert ptxlab.measure(folder, out=copy, replace=True).variants["time_us"].count() == 4


# Any factor gives the right zeros in the second launch, so only a check after the first can tell.
TWO_LAUNCHES = (
    folders.CASE.replace("def case(", "def first(")
    + """
def case(n, rng):
    one, x = first(n, rng), np.zeros(n, np.uint32)
    return [one, Case(threads=n, args=dict(x=x, y=one.args["y"], n=n), expect=dict(y=x))]
"""
)


def test_the_gpu_checks_what_the_cpu_could_not(device, tmp_path):
    table = {"a": {"clang": RIGHT, "gcc": support.WRONG}, "twice": {"clang": RIGHT, "gcc": support.WRONG}}
    failure = Failure.unchecked(Unchecked.CANNOT_RUN, "not run on the CPU")
    path = folders.build(tmp_path, table, cases={"twice": TWO_LAUNCHES}, failure=failure)
    rows = ptxlab.measure(path).variants
    assert rows["status"].tolist() == ["ok", "wrong"] * 2 and (rows["checked_on"] == "gpu").all()
    assert rows["time_us"].notna().tolist() == [True, False] * 2
    assert rows["detail"][0] == "" and rows["why_unchecked"].isna().all()


def test_rows_that_a_driver_refused_are_tried_again_with_another(standin, tmp_path):
    path = folders.build(tmp_path, {"a": {"gcc": RIGHT, "nvrtc": RIGHT.replace("7.0", "9.0")}, "b": PAIR})
    standin(cuda=12080)
    rows, first = ptxlab.measure(path).variants, ids(path)
    assert rows["status"][1] == "unsupported" and "a later CUDA than 12.8" in rows["detail"][1]
    ptxlab.measure(path)
    assert ids(path) == first
    standin(cuda=13000)
    assert ptxlab.measure(path).variants["time_us"].count() == 4 and ids(path)["b"] == first["b"]


def test_a_dead_worker_is_an_error_of_the_row_and_is_tried_again(standin, tmp_path):
    path = folders.build(tmp_path, {"a": {"clang": RIGHT, "gcc": RIGHT + "// deadly"}})
    standin(deadly="// deadly")
    rows = ptxlab.measure(path).variants
    assert rows["status"].tolist() == ["ok", "error"] and "worker died" in rows["detail"][1]
    standin()
    assert ptxlab.measure(path).variants["time_us"].count() == 2


def test_a_copy_never_overwrites_other_results(folder, tmp_path):
    other = folders.build(tmp_path / "other", {"a": {"nvrtc": RIGHT}})
    with pytest.raises(UsageError, match="holds other results, such as a/nvrtc"):
        ptxlab.measure(folder, out=other)


def test_a_full_disk_leaves_a_folder_that_loads_and_resumes(standin, folder, monkeypatch):
    def half(path, content):
        path.write_text("{")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    standin()
    before = contents(folder)
    with monkeypatch.context() as patch, pytest.raises(Error, match=r"a\.json: No space left"):
        patch.setattr(type(folder), "write_bytes", half)
        ptxlab.measure(folder)
    assert contents(folder) == before
    assert ptxlab.measure(folder).variants["time_us"].count() == 4


def test_without_a_gpu_nothing_changes(standin, folder, tmp_path, capsys):
    standin(init=100)
    before = contents(tmp_path)
    with pytest.raises(NoGpu):
        ptxlab.measure(folder)
    assert cli("measure", folder, "-o", tmp_path / "copy") == 2
    assert "no GPU" in capsys.readouterr().err and contents(tmp_path) == before


def test_a_case_too_big_for_the_card_or_broken_at_size_costs_only_itself(standin, tmp_path):
    standin(memory=200_000)
    cases = {
        "big": folders.CASE.replace("    x =", "    n = 1 << 16; x ="),
        "broken": folders.CASE + "1 / 0\n",
        "crashing": "import os; os._exit(3)\n",
    }
    path = folders.build(tmp_path, dict.fromkeys(["big", "broken", "crashing", "fine"], PAIR), cases=cases)
    with pytest.raises(Error, match=r"big: .*OUT_OF_MEMORY"):
        ptxlab.measure(path)
    rows = ptxlab.load(path).variants
    assert rows["status"].tolist()[::2] == ["ok", "error", "error", "ok"]
    assert "case.py, line 8: ZeroDivisionError" in rows["detail"][2] and rows["time_us"].count() == 2


def test_the_drivers_figures_are_set_beside_ptxass(standin, tmp_path):
    standin(registers=40)

    def mismatch(**columns):
        path = folders.build(tmp_path / "results", {"a": {"gcc": RIGHT}}, **columns)
        return ptxlab.measure(path).variants["driver_mismatch"].fillna("")[0]

    assert mismatch(registers=40) == ""
    assert mismatch(registers=32) == "registers: driver 40, ptxas 32"
    assert mismatch(registers=40, arch="sm_80") == "assembled for sm_80, run on sm_90"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loads_and_resumes(standin, tmp_path, how):
    standin()
    marker = tmp_path / "reached"
    stall = f"import os, time\nm = {str(marker)!r}\nif not os.path.exists(m): os.mkdir(m); time.sleep(60)\n"
    path = folders.build(tmp_path / "results", {"a": PAIR, "b": PAIR}, cases={"b": stall + folders.CASE})
    command = [sys.executable, "-m", "ptxlab", "measure", path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c
    ) as process:
        while not marker.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    first = ids(path)
    assert list(first) == ["a"]
    assert ptxlab.measure(path).variants["time_us"].count() == 4 and ids(path)["a"] == first["a"]


def test_a_damaged_file_of_times_is_named(folder):
    path = times.path_of(folder, "a")
    path.parent.mkdir()
    for text in ('{"format": 1, "ro', "[]", '{"format": 1}'):
        path.write_text(text)
        with pytest.raises(Error, match=r"a\.json cannot be read.*delete it"):
            ptxlab.load(folder)


@pytest.mark.parametrize("option", [{"l2": "warm"}, {"budget": -1}, {"size": 0}, {"min_clock": 75}])
def test_wrong_options_are_refused(folder, option):
    with pytest.raises(UsageError):
        ptxlab.measure(folder, **option)


def test_rows_without_a_reference_are_held_to_one_another(standin, tmp_path):
    standin()
    table = {"agreed": PAIR | {"nvrtc": support.WRONG}, "split": {"clang": RIGHT, "gcc": support.WRONG}}
    cases = dict.fromkeys(table, folders.CASE.replace(", expect=dict(y=2 * x)", ""))
    failure = Failure.unchecked(Unchecked.NOT_ASKED, "not run")
    path = folders.build(tmp_path / "results", table, cases=cases, failure=failure, lacks_reference=True)
    rows = ptxlab.measure(path).variants
    assert rows["status"].tolist() == ["ok", "ok", "wrong", "unchecked", "unchecked"]
    assert rows["time_us"].notna().tolist() == [True, True, False, True, True]
    assert "the compilers disagree" in rows["detail"].iloc[-1]
