"""Timing whole programs, through the stand-in driver. Building them takes GCC; timing them must not."""

import shutil

import pytest

import ptxlab
from ptxlab import passes, ptx
from ptxlab.hosting import Outcome
from ptxlab.hosting.serving import NoLaunch
from ptxlab.pipeline.programs.timing import _Stored
from ptxlab.results.folder import Folder

# The second kernel runs twice, and `runs` tells whether the module's variables were put back.
SOURCE = """
#include <stdio.h>
#include <stdlib.h>
#pragma acc routine seq
__attribute__((noipa)) int scaled(int x) { return x > 4 ? 7 * x : x; }
int runs = 5;
#pragma acc declare copyin(runs)

int main(int count, char **words) {
  int n = atoi(words[1]), sum = 0;
#pragma acc serial copy(sum)
  for (int i = 0; i < n; i++) sum += scaled(i);
  for (int twice = 0; twice < 2; twice++) {
#pragma acc serial copy(sum)
    sum += runs++;
  }
  printf("%d\\n", sum);
}
"""


def spoil(module):
    """Wrong only at the size that is timed, where the CPU's check does not look."""
    text = str(module)
    assert ", 3;" in text
    return ptx.parse(
        "\n".join(line.replace(", 3;", ", 4;") if "shl" in line else line for line in text.split("\n"))
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("program") / "sums"
    folder.mkdir()
    (folder / "main.c").write_text(SOURCE)
    (folder / "program.toml").write_text('args = "3"\ntime_args = "12"\n')
    passes.register("spoil", spoil)
    lab = ptxlab.build(folder, toolchains="gcc", passes="none,inline,spoil", out=folder.parent / "out")
    assert lab.variants["status"].tolist() == ["ok", "ok", "ok"]
    return folder.parent / "out"


def test_a_program_is_checked_and_timed_by_kernel_with_no_compiler(built, standin, tmp_path, monkeypatch):
    standin()
    path = shutil.copytree(built, tmp_path / "moved")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    lab = ptxlab.measure(path)
    rows = lab.variants.set_index("passes")
    assert rows["status"].to_dict() == {"none": "ok", "inline": "ok", "spoil": "wrong"}
    assert "on the GPU: it printed" in rows.at["spoil", "detail"]
    assert rows["time_us"].notna().tolist() == [True, True, False]
    assert (rows["time_size"] == 0).all() and rows["timing_id"].nunique() == 1

    # The stand-in takes 20 µs for a launch, and 1 µs for each instruction of a thread.
    loop, repeated = (own["time_us"] for own in lab.times.kernels[0].values())
    assert list(lab.times.kernels[0]) == list(lab.folder.rows[0].result.entries)
    assert loop + repeated == pytest.approx(rows.at["none", "time_us"], rel=0.01)
    assert 40 < repeated < loop
    ratios = ptxlab.compare(lab, metric="time_us", baseline="passes=none").ratios
    assert ratios["verdict"].tolist() == ["same"]
    assert ptxlab.measure(path).times.runs["sums"]["id"] == rows.at["none", "timing_id"]


def test_a_rare_fault_finds_its_row_and_kernel(built, standin, tmp_path):
    standin(flaky="scaled", late_gates=1)
    rows = ptxlab.measure(built, out=tmp_path / "timed").variants
    assert rows["status"].tolist() == ["fault", "fault", "wrong"] and rows["time_us"].isna().all()
    assert f"in kernel {list(Folder.open(built).rows[0].result.entries)[1]}:" in rows["detail"][0]


def test_a_missing_runtime_is_an_error_that_says_what_to_install(built):
    folder = Folder.open(built)
    said = (
        "./a.out: error while loading shared libraries: libomptarget.so.19.1: cannot open shared object file"
    )
    error = _Stored.of(folder, folder.rows[0]).judge("sm_90", None, Outcome(127, "", said, [], NoLaunch("")))
    assert error.status == "error" and "liboffload-19" in str(error)
