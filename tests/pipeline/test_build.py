"""The pipeline, the cache and the results folder, with the real compilers."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ptxlab
from ptxlab import passes, paths
from ptxlab.pipeline.stages import compiling, rewriting
from ptxlab.runners import LocalRunner
from tests.support import write_benchmark

KERNEL = """
#include "../factor.h"
struct T { int c[8]; };
KERNEL void k(struct T t, int *out, int n) { int i = global_id(); if (i < n) out[i] = FACTOR * t.c[i & 7]; }
"""
CASE = """
c = rng.integers(0, 100, 8, dtype=np.int32)
return Case(threads=n, args=dict(t=dict(c=c), out=np.empty(n, np.int32), n=n),
            expect=dict(out=3 * c[np.arange(n) & 7]))
"""
ONE = dict(toolchains="gcc", aggregates="byref")


@pytest.fixture
def bench(tmp_path):
    folder = write_benchmark(tmp_path / "mes données" / "my bench", KERNEL, CASE)
    (folder.parent / "factor.h").write_text("#define FACTOR 3\n")
    return folder


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A function that gives the stages that have done new work since it was last called."""
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    seen = set()

    def since():
        new = {(file, file.stat().st_mtime_ns) for file in (tmp_path / "cache").glob("built/*/*")} - seen
        seen.update(new)
        return {file.parent.name.partition("-")[0] for file, _ in new}

    return since


def statuses(lab):
    return lab.variants["status"].tolist()


def test_a_build_has_every_row_and_column(bench, tmp_path):
    lab = ptxlab.build(bench, out=tmp_path / "out")
    rows = lab.variants
    assert statuses(lab) == ["ok"] * 6
    assert (rows["checked_on"] == "cpu").all() and (rows["benchmark"] == "my bench").all()
    counts = """ptx_instructions ptx_local_bytes generic_accesses loops virtual_regs max_live_regs
        sass_instructions sass_hash registers stack_bytes spill_bytes dyn_instructions dyn_local_bytes"""
    assert rows[counts.split()].notna().all(axis=None)
    assert rows[["gpu", "jit_ms", "time_us", "time_lo_us", "time_hi_us"]].isna().all(axis=None)
    assert lab.samples.empty
    assert ".entry k" in lab.ptx(rows.iloc[0]) and "EXIT" in lab.sass(0)
    shutil.rmtree(bench.parent)
    moved = shutil.move(tmp_path / "out", tmp_path / "elsewhere")
    pd.testing.assert_frame_equal(ptxlab.load(moved).variants, rows)
    assert ptxlab.load(moved).folder.benchmark("my bench").cases(5, 0)[0].threads == 5
    stored = "".join(file.read_text() for file in moved.rglob("*") if file.is_file())
    assert str(tmp_path) not in stored and str(paths.DATA) not in stored


def test_only_what_changed_is_built_again(bench, tmp_path, work):
    ptxlab.build(bench, out=tmp_path / "out", **ONE)
    before = (tmp_path / "out" / "ptxlab.json").read_bytes()
    assert work() == {"compile", "count", "assemble", "check", "disassemble", "predict"}
    for name in ("kernel.c", "case.py"):
        saved = (bench / name).read_text().rstrip().replace("\n", "\r\n")
        (bench / name).write_bytes(saved.encode("utf-8-sig"))
    ptxlab.build(bench, out=tmp_path / "out", **ONE)
    assert not work() and (tmp_path / "out" / "ptxlab.json").read_bytes() == before
    write_benchmark(bench, KERNEL, CASE.replace("100", "50"))
    assert statuses(ptxlab.build(bench, **ONE)) == ["ok"] and work() - {"predict"} == {"check"}
    assert statuses(ptxlab.build(bench, passes="all", **ONE)) == ["ok"] and "compile" not in work()
    (bench.parent / "factor.h").write_text("#define FACTOR 4\n")
    assert statuses(ptxlab.build(bench, out=tmp_path / "out", **ONE)) == ["wrong"]


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_a_header_outside_the_benchmark_is_in_the_cache_key(bench, tmp_path, toolchain):
    header = tmp_path / "far.h"
    (bench.parent / "factor.h").write_text(f'#include "{header}"\n')
    for factor, status in (("3", "ok"), ("30", "wrong")):
        header.write_text(f"#define FACTOR {factor}\n")
        assert statuses(ptxlab.build(bench, toolchains=toolchain, aggregates="byref")) == [status]


def test_a_damaged_cache_is_only_slower(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    first = ptxlab.build(bench, **ONE).variants
    for entry in (tmp_path / "cache").glob("built/*/*"):
        entry.write_bytes(entry.read_bytes()[:-20])
    pd.testing.assert_frame_equal(ptxlab.build(bench, **ONE).variants, first)


def test_a_case_takes_its_data_and_modules_along(bench):
    (bench / "three.txt").write_text("3")
    (bench / "helper.py").write_text(
        "from pathlib import Path\nTHREE = int((Path(__file__).parent / 'three.txt').read_text())\n"
    )
    (bench / "notes.md").write_text("not an input")
    write_benchmark(bench, KERNEL, "import helper" + CASE.replace("3 *", "helper.THREE *"))
    lab = ptxlab.build(bench, **ONE)
    assert statuses(lab) == ["ok"] and not list(lab.path.rglob("notes.md"))
    (bench / "three.txt").write_text("4")
    assert statuses(ptxlab.build(bench, **ONE)) == ["wrong"]


@pytest.mark.parametrize(
    ("kernel", "case", "status", "words"),
    [
        (KERNEL.replace("= FACTOR", "= = FACTOR"), CASE, "compile-error", "kernel.c:5"),
        (KERNEL.replace("KERNEL", ""), CASE, "compile-error", "has no kernel"),
        (KERNEL, CASE.replace("rng.", "rgn."), "error", "bad/case.py, line 6: NameError"),
        (KERNEL, "return (", "error", "bad/case.py: SyntaxError"),
        (KERNEL, "raise SystemExit(3)", "error", "SystemExit"),
        (KERNEL, "import os; os._exit(1)", "error", "died"),
        (KERNEL, CASE.replace("n=n)", "m=n)"), "error", "unknown argument 'm'"),
        (KERNEL.replace("out[i]", "out[i + 1]"), CASE, "fault", "thread"),
        (KERNEL.replace("i < n", "i < n - 1"), CASE, "wrong", "out[511] was never written"),
    ],
)
def test_a_failure_is_a_row_and_spares_the_others(bench, kernel, case, status, words):
    lab = ptxlab.build([write_benchmark(bench.parent / "bad", kernel, case), bench], **ONE)
    assert statuses(lab) == [status, "ok"]
    assert words in lab.variants["detail"][0] and "Traceback" not in lab.variants["detail"][0]


def test_code_that_cannot_be_run_keeps_its_metrics_and_says_so(bench):
    (bench / "bare.c").write_text("#include <ptxlab.h>\nKERNEL void b(int *p) { *p = 1; }")
    write_benchmark(bench, KERNEL.replace("if (i", '__asm__ volatile("cp.async.commit_group;"); if (i'), CASE)
    rows = ptxlab.build([bench / "bare.c", bench], **ONE).variants
    assert rows["status"].tolist() == ["unchecked"] * 2 and rows["checked_on"].isna().all()
    assert rows["why_unchecked"].tolist() == ["no-case", "cannot-run"]
    assert rows["sass_instructions"].notna().all()
    assert "no case.py" in rows["detail"][0] and "cp.async" in rows["detail"][1]


def test_earlier_rows_and_other_files_stay(bench, tmp_path):
    out = tmp_path / "out"
    ptxlab.build(bench, out=out, **ONE)
    mine = [out / "notes.txt", out / "code" / "my bench" / "mine.ptx"]
    for path in mine:
        path.write_text("mine")
    assert len(ptxlab.build("saxpy", out=out, **ONE).variants) == 2
    with pytest.raises(ptxlab.Error, match=r"has rows for sm_90.*--fresh"):
        ptxlab.build("saxpy", out=out, arch="sm_80", **ONE)
    assert statuses(ptxlab.load(out)) == ["ok", "ok"]
    assert len(ptxlab.build("saxpy", out=out, fresh=True, **ONE).variants) == 1
    assert list((out / "code" / "my bench").iterdir()) == mine[1:] and mine[0].exists()


def test_rows_of_an_older_source_do_not_stay(bench, tmp_path):
    ptxlab.build(bench, out=tmp_path / "out", toolchains="gcc", aggregates="copy")
    write_benchmark(bench, KERNEL.replace("i & 7", "i % 8"))
    assert ptxlab.build(bench, out=tmp_path / "out", **ONE).variants["aggregates"].tolist() == ["byref"]


def test_one_name_never_stands_for_two_compilers(bench, tmp_path):
    study = tmp_path / "study.toml"
    text = 'toolchain = "mine"\naggregates = "byref"\n[toolchains.mine]\nkind = "clang"\n'
    study.write_text(text)
    ptxlab.build([bench, "saxpy"], study=study, out=tmp_path / "out")
    study.write_text(text + 'flags = "-fno-unroll-loops"')
    with pytest.raises(ptxlab.Error, match="another build of mine"):
        ptxlab.build(bench, study=study, out=tmp_path / "out")
    study.write_text(text + 'path = "gone/clang"')
    assert statuses(ptxlab.build(bench, study=study, out=tmp_path / "out")) == ["ok", "ok"]


def test_a_users_pass_is_never_served_from_the_cache(bench):
    passes.register("tinker", lambda module: module)
    assert statuses(ptxlab.build(bench, passes="tinker", **ONE)) == ["ok"]
    passes.register("tinker", lambda module: ptxlab.ptx.parse(str(module).replace("st.", "// st.")))
    assert statuses(ptxlab.build(bench, passes="tinker", **ONE)) == ["wrong"]


def test_a_folder_that_was_tampered_with_is_refused(bench, tmp_path):
    lab = ptxlab.build(bench, out=tmp_path / "out", **ONE)
    (lab.path / lab.variants["ptx_file"][0]).write_text("// edited")
    with pytest.raises(ptxlab.Error, match="edited after the build"):
        lab.ptx(0)
    assert ".entry" in ptxlab.build(bench, out=lab.path, **ONE).ptx(0)
    manifest = lab.path / "ptxlab.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(ptxlab.Error, match="upgrade ptxlab"):
        ptxlab.load(lab.path)
    manifest.write_text("{}")
    with pytest.raises(ptxlab.Error, match="not ptxlab's"):
        ptxlab.build(bench, out=lab.path, **ONE)
    assert manifest.read_text() == "{}"


def test_a_job_that_kills_its_worker_costs_only_itself():
    def work(job):
        return os.kill(os.getpid(), signal.SIGKILL) if job == 3 else job * job

    results = dict(LocalRunner(2)(work, range(8)))
    assert isinstance(results.pop(3), ptxlab.Error)
    assert results == {job: job * job for job in range(8) if job != 3}


def test_a_worker_that_swallows_its_interruption_still_goes_with_its_parent():
    script = """
import os, time
from ptxlab.runners import LocalRunner

def stubborn(parent):
    for turn in range(600):
        try:
            if not turn:
                os.kill(parent, 9)
            time.sleep(0.1)
        except BaseException:
            pass

list(LocalRunner(1)(stubborn, [os.getpid()]))
"""
    # The pipes close only once the worker has gone too.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30)
    assert done.returncode == -signal.SIGKILL


def test_editing_a_pass_does_not_outdate_the_compiled_code():
    def covered(cache):
        return {file for pattern in cache.code for file in paths.PACKAGE.glob(pattern)}

    a_pass, what_modes_use = paths.PACKAGE / "passes/inline.py", paths.PACKAGE / "passes/driver/aggregates.py"
    assert a_pass in covered(rewriting.CACHE) - covered(compiling.CACHE)
    assert what_modes_use in covered(compiling.CACHE)


@pytest.mark.parametrize("place", ["absolute path", "working folder", "PYTHONPATH", "environment"])
def test_an_edit_to_what_a_case_reads_from_elsewhere_is_seen(bench, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    factor = {
        "absolute path": f"int(open({str(tmp_path / 'factor.txt')!r}).read())",
        "working folder": "int(np.loadtxt('factor.txt'))",
        "PYTHONPATH": "__import__('far_factor').FACTOR",
        "environment": "int(__import__('os').environ['FACTOR'])",
    }[place]
    write_benchmark(bench, KERNEL, CASE.replace("3 *", f"{factor} *"))
    keys = set()
    for value, status in ((3, "ok"), (4, "wrong")):
        (tmp_path / "factor.txt").write_text(str(value))
        (tmp_path / "far_factor.py").write_text(f"FACTOR = {value}")
        monkeypatch.setenv("FACTOR", str(value))
        lab = ptxlab.build(bench, **ONE)
        assert statuses(lab) == [status]
        keys.add(lab.folder.rows[0].run_key)
    assert place == "environment" or len(keys) == 2


def test_files_in_subfolders_go_along(bench):
    (bench / "tools/deep").mkdir(parents=True)
    (bench / "tools/deep/scale.py").write_text("ONE = 1")
    (bench / "data").mkdir()
    for n in (512, 4096):
        np.save(bench / f"data/{n}.npy", np.int32(3))
    head = "from pathlib import Path\nfrom tools.deep.scale import ONE\n"
    factor = "ONE * np.load(Path(__file__).parent / 'data' / f'{n}.npy')"
    write_benchmark(bench, KERNEL, head + CASE.replace("3 *", f"{factor} *"))
    lab = ptxlab.build(bench, **ONE)
    assert statuses(lab) == ["ok"], lab.variants["detail"][0]
    np.save(bench / "data/512.npy", np.int32(4))
    assert statuses(ptxlab.build(bench, **ONE)) == ["wrong"]
    shutil.rmtree(bench)
    assert lab.folder.benchmark("my bench").cases(4096, 0)[0].threads == 4096


@pytest.mark.parametrize(("factor", "status"), [(3, "ok"), (4, "wrong")])
def test_skipping_the_check_keeps_a_verdict_on_the_same_code_alone(bench, tmp_path, factor, status):
    (bench.parent / "factor.h").write_text(f"#define FACTOR {factor}\n")
    checked = ptxlab.build(bench, out=tmp_path / "out", **ONE).variants
    again = ptxlab.build(bench, out=tmp_path / "out", check=False, **ONE)
    assert statuses(again) == [status]
    pd.testing.assert_frame_equal(again.variants, checked)
    (bench.parent / "factor.h").write_text("#define FACTOR 5\n")
    assert statuses(ptxlab.build(bench, out=tmp_path / "out", check=False, **ONE)) == ["unchecked"]


def test_a_missing_compiler_is_an_error_that_no_study_can_expect(bench, tmp_path):
    study = tmp_path / "study.toml"
    text = 'toolchain = "mine"\n[toolchains.mine]\nkind = "clang"\npath = "gone/cc"\n[[expect]]\nstatus = '
    study.write_text(text + '"compile-error"')
    rows = ptxlab.build(bench, study=study).variants
    assert set(rows["status"]) == {"error"} and not rows["expected"].any()
    study.write_text(text + '"error"')
    with pytest.raises(ptxlab.Error, match="cannot name `error`"):
        ptxlab.build(bench, study=study)


def test_several_kernels_run_in_sequence_and_each_has_its_figures(tmp_path):
    kernels = """
    KERNEL void square(const int *x, int *y) { y[global_id()] = x[global_id()] * x[global_id()]; }
    KERNEL void total(const int *y, int *sum) { atomic_add(sum, y[global_id()]); }
    """
    case = """
    x, y, sum = np.arange(n, dtype=np.int32), np.empty(n, np.int32), np.zeros(1, np.int32)
    return [
        Case(n, dict(x=x, y=y), kernel="square"),
        Case(n, dict(y=y, sum=sum), dict(sum=int(x @ x)), kernel="total"),
    ]
    """
    folder = write_benchmark(tmp_path / "norm", kernels, case)
    lab = ptxlab.load(ptxlab.build(folder, toolchains="gcc,clang", aggregates="default").path)
    assert statuses(lab) == ["ok", "ok"]
    assert lab.kernels["kernel"].tolist() == ["square", "total"] * 2
    assert lab.kernels["dyn_global_bytes"].notna().all()
    by_row = lab.kernels.groupby("row")
    assert by_row["sass_instructions"].sum().tolist() == lab.variants["sass_instructions"].tolist()
    assert by_row["registers"].max().tolist() == lab.variants["registers"].tolist()
    assert "// square" in lab.sass(0) and "// total" in lab.sass(0)


def test_one_variant_alone_gives_what_a_build_does(bench):
    result = ptxlab.evaluate(bench, ptxlab.Variant("GCC", "O2", "byref", "all"))
    lab = ptxlab.build(bench, passes="all", **ONE)
    assert result.status == "ok" and (result.ptx, result.sass) == (lab.ptx(0), lab.sass(0))
    assert result.figures == lab.folder.rows[0].result.figures
    assert lab.passes["changed"].sum() == sum(report.changed for report in result.reports) > 0
    write_benchmark(bench, KERNEL + "?")
    failure = ptxlab.evaluate(bench, ptxlab.Variant("clang")).failure
    assert (failure.stage, failure.status) == ("compile", "compile-error")


@pytest.mark.parametrize(
    ("memory", "status"), [("int *cell = out + 1", "ok"), ("SHARED(int, cell, 1)", "fault")]
)
def test_a_race_names_the_source_lines_of_both_accesses(tmp_path, memory, status):
    kernel = f"""KERNEL void k(int *out) {{
      {memory};
      if (thread_id() == 0) *cell = 7;
      if (thread_id() == 32) out[0] = 1 + (*cell == 99);
    }}"""
    case = "return Case(64, [np.zeros(2, np.int32)], {0: [1, 7]})"
    rows = ptxlab.build(write_benchmark(tmp_path / "racy", kernel, case), aggregates="default").variants
    assert rows["status"].tolist() == [status] * 2
    for message in rows["hazards" if status == "ok" else "detail"]:
        assert "(kernel.c:4)" in message and "(kernel.c:5)" in message
