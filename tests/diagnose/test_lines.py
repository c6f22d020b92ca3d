"""Source lines from the real compilers, through linking and the passes."""

import subprocess

import pytest

import ptxlab
from ptxlab import toolchains
from ptxlab.cli import main
from ptxlab.diagnose.lines.listing import of_row
from ptxlab.pipeline.lines.locations import Place, places
from tests.analysis.test_report import packs
from tests.support import write_benchmark

KERNEL = """\
    #include <string.h>
    #include "façade.h"
    struct Table { int v[24]; };
    KERNEL void pick(struct Table table, const char *in, char *copy, int *out, int size) {
      int i = global_id();
      memcpy(copy + 40 * i, in + 40 * i, size);
      table.v[i % 24] += 1; // <b>
      out[i] = seventh(table.v[(i + size) % 24]);
    }
"""
HEADER = "static inline int seventh(int x) {\r\n  return x / 7;\r\n}\r\n"
CASE = """
    v, data, i = np.arange(24, dtype=np.int32) * 9, rng.integers(1, 99, 40 * n, np.int8), np.arange(n)
    arguments = dict(table=dict(v=v), copy=np.zeros_like(data), out=np.zeros(n, np.int32), size=40)
    expect = dict(copy=data, out=v[(i + 40) % 24] // 7)
    return Case(threads=n, args={**arguments, "in": data}, expect=expect)
"""
DEFINITION, INDEX, COPY, UPDATE = 5, 6, 7, 8


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("lines")
    folder = write_benchmark(home / "pick", KERNEL, CASE)
    (folder / "façade.h").write_bytes(HEADER.encode())
    options = {"toolchains": "gcc,clang,nvrtc", "aggregates": "copy", "passes": "none,all"}
    return ptxlab.build(folder, **options, out=home / "out")


@pytest.mark.parametrize("chain", ["none", "all"])
@pytest.mark.parametrize("toolchain", ["gcc", "clang", "nvrtc"])
def test_the_lines_add_up_to_the_row_and_are_the_users(lab, toolchain, chain):
    row = lab.variants.query("toolchain == @toolchain and passes == @chain").iloc[0]
    frame = ptxlab.lines(lab, int(row.name))
    assert not frame.attrs["lack"]
    for column in ("dyn_instructions", "dyn_local_bytes", "cost"):
        assert frame[column].sum() == pytest.approx(row[column], rel=1e-3)
    assert set(frame["file"].dropna()) == {"kernel.c", "façade.h"}
    assert frame[frame["file"].isna()]["dyn_instructions"].sum() == 0
    own = frame.query("file == 'kernel.c'").set_index("line")
    assert own["dyn_instructions"].idxmax() == COPY
    assert own.loc[DEFINITION, "dyn_local_bytes"] == 96
    assert own.loc[UPDATE, "dyn_local_bytes"] == 8

    groups = of_row(lab.folder, int(row.name)).groups()
    assert any("%ctaid.x" in text for text in groups[Place("kernel.c", INDEX)].ptx)
    assert any("SR_TID.X" in text for text in groups[Place("kernel.c", INDEX)].sass)
    assert sum(len(group.sass) for group in groups.values()) >= row["sass_instructions"]


def test_the_commands_show_source_ptx_and_sass_and_change_nothing(lab, capsys):
    before = {path: path.read_bytes() for path in lab.path.rglob("*") if path.is_file()}
    for arguments in (["lines", "--code"], ["explain"], ["diff", "clang", "--source", "--all"]):
        with pytest.raises(SystemExit) as ending:
            main([arguments[0], str(lab.path), "pick/gcc", *arguments[1:]])
        shown = capsys.readouterr().out
        assert not ending.value.code
        assert "kernel.c:6  int i = global_id();" in shown and "%tid.x" in shown and "SR_TID.X" in shown
        assert "/tmp" not in shown
    assert before == {path: path.read_bytes() for path in lab.path.rglob("*") if path.is_file()}


def test_the_page_has_the_source_and_runs_compilers_only_when_asked(lab, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(toolchains, "resolve", None)
        (plain,) = packs(ptxlab.report(lab, tmp_path / "plain", metrics="registers").page)
    assert [name for name, *_ in plain["source"]["files"]] == ["kernel.c", "façade.h"]
    assert all(row["byLine"] is None for row in plain["rows"].values())
    (lined,) = packs(ptxlab.report(lab, tmp_path / "lined", metrics="registers", lines=True).page)
    for row in lined["rows"].values():
        titles = [title for title, *_ in row["byLine"]["groups"]]
        assert "façade.h:2  return x / 7;" in titles


def build_with(tmp_path, script):
    """A row from a clang that is wrapped in a shell script, and the study that defines it."""
    wrapper = tmp_path / "clang"
    wrapper.write_text(f'#!/bin/sh\n{script}\nexec {toolchains.resolve("clang").program} "$@" $more\n')
    wrapper.chmod(0o755)
    write_benchmark(tmp_path / "k", "#ifndef N\n#define N 3\n#endif\nKERNEL void k(int *p) { *p *= N; }\n")
    study = tmp_path / "study.toml"
    study.write_text(
        'benchmarks = ["./k"]\ntoolchain = "own"\n[toolchains.own]\nkind = "clang"\npath = "./clang"\n'
    )
    return ptxlab.build(study=study, aggregates="default", out=tmp_path / "out"), study


def test_there_are_no_lines_where_they_would_change_the_code(tmp_path):
    lab, study = build_with(tmp_path, 'case "$*" in *-gline*) more=-DN=5;; esac')
    source = of_row(lab.folder, 0, study).source
    assert not source.places and "line information changes the machine code" in source.lack
    assert "--study" in of_row(lab.folder, 0).source.lack


def test_there_are_no_lines_from_a_compiler_that_has_changed(tmp_path):
    lab, study = build_with(tmp_path, "")
    assert of_row(lab.folder, 0, study).source.places
    subprocess.run(["sed", "-i", "2s/^/more=-DN=5/", tmp_path / "clang"], check=True)
    source = of_row(lab.folder, 0, study).source
    assert not source.places and "Build the row again" in source.lack


def test_a_hazard_gets_its_source_line(tmp_path):
    kernel = "KERNEL void k(int *p) {\n  p[1] = global_id() % 2;\n  p[0] = 1;\n}\n"
    case = "return Case(threads=n, args=dict(p=np.full(2, 7, np.int32)), expect=dict(p=[1, 1]))"
    folder = write_benchmark(tmp_path / "k", kernel, case)
    lab = ptxlab.build(folder, toolchains="clang", aggregates="default", out=tmp_path / "out")
    hazard = lab.folder.rows[0].result.hazards[0]
    assert of_row(lab.folder, 0).source.annotated(hazard).count("(kernel.c:3)") == 2


def test_gccs_runtime_is_charged_to_the_region(tmp_path):
    lab = ptxlab.build("dot", toolchains="gcc", args="4096", out=tmp_path)
    frame, row = ptxlab.lines(lab, "dot/gcc"), lab.variants.iloc[0]
    assert frame["cost"].sum() == pytest.approx(row["cost"], rel=1e-3)
    assert frame[frame["file"].isna()]["thread_inst_executed"].sum() == 0
    assert frame.loc[frame["thread_inst_executed"].idxmax(), "source"].startswith("#pragma omp target")


def test_a_region_whose_body_has_no_line_is_charged_to_its_directive():
    frame = ptxlab.lines(ptxlab.build("conjugate_gradient", toolchains="gcc", args="8 1"), 0)
    assert frame["thread_inst_executed"].iloc[-1] == 0
    assert frame["source"].str.startswith("#pragma omp target teams").sum() == 3


def test_a_file_of_the_same_name_elsewhere_is_not_the_users(tmp_path):
    (other := tmp_path / "k.h").write_text("")
    module = ptxlab.ptx.parse(
        f'.version 7.8\n.target sm_80\n.file 1 "/gone/src" "k.c"\n.file 2 "{other}"\n.file 3 "../k.h"\n'
        ".entry k()\n{\n.loc 1 2 0\nret;\n.loc 2 1 0\nret;\n.loc 3 1 0\nret;\n.loc 1 99 0\nret;\n}\n"
    )
    found = places(module, {"src/k.c": ["", "x"], "k.h": ["y"]}, "src")
    shown = [str(found[instruction.line]) for instruction in module.function("k").instructions()]
    assert shown == ["src/k.c:2", "src/k.c:2", "k.h:1", "k.h:1"]


def test_each_file_of_a_cuda_program_keeps_its_own_lines(tmp_path):
    kernel = "static __device__ int by = {0};\nstatic __global__ void scale(int *p) {{\n  *p *= by;\n}}\n"
    launch = "void run{0}(int *p) {{ scale<<<1, 1>>>(p); }}\n"
    main = "void run3(int *);\nint main() { int *p; cudaMalloc(&p, 4); run2(p); run3(p); }\n"
    (program := tmp_path / "two").mkdir()
    (program / "main.cu").write_text((kernel + launch).format(2) + main)
    (program / "other.cu").write_text("\n" + (kernel + launch).format(3))
    lab = ptxlab.build(program, toolchains="clang", check=False, out=tmp_path / "out")
    code = of_row(lab.folder, 0)
    stores = [
        str(place) for place, group in code.groups().items() if any("STG" in text for text in group.sass)
    ]
    assert not code.source.lack and stores == ["main.cu:3", "other.cu:4"]
