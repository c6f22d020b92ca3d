"""The pipeline, the cache and the results folder, with the real compilers."""

import json
import os
import shutil
import signal

import pandas as pd
import pytest

import ptxlab
from ptxlab import passes, paths
from ptxlab.pipeline import api
from ptxlab.pipeline.runner import LocalRunner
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
def jobs(monkeypatch):
    """Each job that a build gives its runner."""
    given = []

    class Counting(LocalRunner):
        def __call__(self, function, jobs):
            given.extend(jobs)
            return super().__call__(function, jobs)

    monkeypatch.setattr(api, "LocalRunner", Counting)
    return given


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
    assert ptxlab.load(moved).folder.benchmark("my bench").case(5, 0).threads == 5
    stored = "".join(file.read_text() for file in moved.rglob("*") if file.is_file())
    assert str(tmp_path) not in stored and str(paths.DATA) not in stored


def test_only_what_changed_is_built_again(bench, tmp_path, jobs):
    ptxlab.build(bench, out=tmp_path / "out", **ONE)
    before, jobs[:] = (tmp_path / "out" / "ptxlab.json").read_bytes(), []
    for name in ("kernel.c", "case.py"):
        saved = (bench / name).read_text().rstrip().replace("\n", "\r\n")
        (bench / name).write_bytes(saved.encode("utf-8-sig"))
    ptxlab.build(bench, out=tmp_path / "out", **ONE)
    assert not jobs and (tmp_path / "out" / "ptxlab.json").read_bytes() == before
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
        (KERNEL, CASE.replace("rng.", "rgn."), "compile-error", "bad/case.py, line 6: NameError"),
        (KERNEL, "return (", "compile-error", "bad/case.py: SyntaxError"),
        (KERNEL, "raise SystemExit(3)", "compile-error", "SystemExit"),
        (KERNEL, "import os; os._exit(1)", "compile-error", "died"),
        (KERNEL, CASE.replace("n=n)", "m=n)"), "compile-error", "unknown argument 'm'"),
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
    assert rows["status"].tolist() == ["ok", "ok"] and rows["checked_on"].isna().all()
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
