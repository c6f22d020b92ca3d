"""`ptxlab run` and `build` as a shell sees them."""

import os
import signal
import subprocess
import sys
import time

import pytest

import ptxlab
from ptxlab.cli import main
from tests.support import heed_ctrl_c, write_benchmark


def call(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code, *capsys.readouterr()


def test_the_default_study_prints_the_comparison(capsys, tmp_path):
    status, out, _ = call(capsys, "run", "-o", tmp_path)
    rows = ptxlab.load(tmp_path).variants
    assert status == 0 and len(rows) and (rows["status"] == "ok").all()
    assert max(map(len, out.splitlines()[:-1])) <= 100 and "geometric mean" in out
    assert rows["time_us"].notna().all() or "No times" in out
    size = rows.pivot(index=["toolchain", "benchmark"], columns="aggregates", values="sass_instructions")
    assert rows["time_us"].notna().all() or out.startswith("Predicted cost")
    line = next(
        line for line in out.partition("Code size")[2].splitlines() if line.startswith("runtime_index")
    )
    copy, base = size.loc[("gcc", "runtime_index"), "copy"], size.loc[("clang", "runtime_index"), "default"]
    assert f"{copy} {copy / base:.2f}×" in line


def test_code_that_was_not_run_is_marked(capsys, tmp_path):
    status, out, _ = call(capsys, "build", "saxpy", "--no-check", "--aggregates", "BYREF", "-o", tmp_path)
    assert status == 0 and "×?" in out and "has not been run" in out


def test_a_failure_exits_with_1_unless_the_study_expects_it(capsys, tmp_path):
    write_benchmark(tmp_path / "[red]", "KERNEL void k(int *p) { *p = 1 }")
    study = tmp_path / "study.toml"
    study.write_text('benchmarks = ["[red]", "saxpy"]\naggregates = "default"\n')
    status, out, err = call(capsys, "build", "--study", study, "-o", tmp_path / "out")
    assert status == 1 and "kernel.c:2" in err and "[red]" in out and "2 ok" in out
    study.write_text(study.read_text() + '[[expect]]\nbenchmark = "[red]"\nstatus = "compile-error"')
    assert call(capsys, "build", "--study", study, "-o", tmp_path / "out")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--toolchain", "gcc,clnag"], "did you mean 'clang'"),
        (["run", "saxpi"], "did you mean 'saxpy'"),
        (["run", "--study", "nowhere.toml"], "nowhere.toml"),
        (["biuld"], "did you mean 'build'"),
    ],
)
def test_a_wrong_call_exits_with_2_and_writes_nothing(capsys, tmp_path, arguments, words):
    status, _, err = call(capsys, *arguments, "-o", tmp_path / "out")
    assert status == 2 and words in err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_loads_and_resumes(tmp_path, interruption):
    environment = os.environ | {"PTXLAB_CACHE": str(tmp_path / "cache")}
    command = [
        sys.executable,
        "-m",
        "ptxlab",
        "build",
        "tag:core",
        "--toolchain",
        "gcc",
        "--aggregates",
        "byref",
    ]
    command += ["-o", tmp_path / "out"]
    with subprocess.Popen(
        command, env=environment, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("cache/built/compile-*/[!.]*")):
            time.sleep(0.01)
        process.send_signal(interruption)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode and ptxlab.load(tmp_path / "out").variants.empty
    twins = [subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [twin.wait() for twin in twins] == [0, 0]
    assert ptxlab.load(tmp_path / "out").variants["status"].unique().tolist() == ["ok"]
