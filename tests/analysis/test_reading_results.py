"""`new`, the diff of rows, the cell magic, and the commands that read PTX."""

import json

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import ptxlab
from ptxlab.cli import main
from ptxlab.diagnose.diff.result import Change
from ptxlab.diagnose.diff.selection import label, select
from ptxlab.errors import UsageError
from ptxlab.ptx.metrics import COLUMNS
from ptxlab.results.records import KEY
from tests.ptx.sampled import sample
from tests.support import write_benchmark

CELL = "struct T { float c[64]; };\nKERNEL void k(struct T t, int *i, float *out) { *out = t.c[*i]; }\n"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("reading")
    ptxlab.new(home / "mine")
    return ptxlab.build(home / "mine", out=home / "out", jobs=1)


@pytest.fixture
def command(capsys):
    def call(*words):
        with pytest.raises(SystemExit) as stopped:
            main([str(word) for word in words])
        captured = capsys.readouterr()
        return stopped.value.code, captured.out + captured.err

    return call


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")), user_ns={})
    shell.run_line_magic("load_ext", "ptxlab")
    return shell


def test_a_new_benchmark_works_in_every_variant(lab):
    assert list(lab.variants["status"]) == ["ok"] * 6
    assert set(lab.variants["checked_on"]) == {"cpu"}


def test_new_leaves_existing_files_alone(command, tmp_path):
    status, said = command("new", tmp_path / "my kernel")
    assert status == 0
    assert f"ptxlab run '{tmp_path}/my kernel'" in said
    (tmp_path / "my kernel" / "kernel.c").write_text("mine")
    assert command("new", tmp_path / "my kernel")[0] == 2
    assert command("new", tmp_path / "my kernel" / "kernel.c")[0] == 2
    assert (tmp_path / "my kernel" / "kernel.c").read_text() == "mine"


def test_selectors():
    rows = [
        dict(zip(KEY, (benchmark, toolchain, "O2", mode, passes), strict=True))
        for benchmark in ("copy", "fill@8")
        for toolchain in ("gcc", "clang@19")
        for mode in ("default", "copy")
        for passes in ("none", "a+b")
    ]
    assert label(select(rows, "GCC/fill@8")) == "fill@8/gcc/O2/default/none"
    assert label(select(rows, "copy/gcc/copy")) == "copy/gcc/O2/copy/none"
    assert label(select(rows, "aggregates=copy, a+b", like=rows[-4])) == "fill@8/clang@19/O2/copy/a+b"
    assert select(rows, "3") is select(rows, 3) is rows[3]
    for selector, message in [
        ("gcc", "add the benchmark: one of copy, fill@8"),
        ("fill@8/gc", "did you mean 'gcc'"),
        ("tolchain=gcc", "did you mean 'toolchain'"),
        (16, "the folder has 16"),
    ]:
        with pytest.raises(UsageError, match=message):
            select(rows, selector)
    with pytest.raises(UsageError, match="no row copy/gcc/copy"):
        select(rows[:2] + rows[4:], "copy/gcc/copy")


def test_two_rows(lab):
    diff = ptxlab.diff(lab, "mine/clang/copy", "byref")
    assert [label.split()[0] for label in diff.labels] == [
        "mine/clang/O2/copy/none",
        "mine/clang/O2/byref/none",
    ]
    assert Change("", "ptx_local_bytes", 68, 0) in diff.metrics
    assert diff.abi == []
    assert any(old and "st.local" in old and not new for old, new in diff.code.rows)
    assert "cost (predicted)" in str(diff)
    assert "68 bytes with .align 4" in ptxlab.diff(lab.path, "gcc", "clang").abi[0]
    assert "EXIT" in ptxlab.diff(lab, "gcc", "clang", sass=True, context=None)._repr_html_()


def test_one_row_in_two_folders(lab, tmp_path):
    ptxlab.new(tmp_path / "mine")
    kernel = tmp_path / "mine" / "kernel.c"
    kernel.write_text(kernel.read_text().replace("scale *", "scale +"))
    edited = ptxlab.build(tmp_path / "mine", toolchains="clang", aggregates="default", jobs=1)
    diff = ptxlab.diff(lab.path, edited.path, "clang")
    assert diff.code.changed == 1
    assert diff.remarks[0].startswith("The new row is wrong: ")
    assert ptxlab.diff(lab, lab, "clang").remarks == ["The machine code is identical."]


def test_a_fall_back_and_a_row_without_code_are_told(tmp_path):
    writes = "struct T { int c[8]; }; KERNEL void k(struct T t, int *o) { t.c[o[0]] = 1; *o = t.c[o[1]]; }"
    folders = [write_benchmark(tmp_path / "writes", writes), write_benchmark(tmp_path / "broken", "int;;(")]
    built = ptxlab.build([f / "kernel.c" for f in folders], toolchains="gcc", aggregates="copy,byref", jobs=1)
    assert (
        "new row is unchecked and was built as copy" in ptxlab.diff(built, "writes/copy", "byref").remarks[1]
    )
    with pytest.raises(UsageError, match="has no PTX: compile-error"):
        ptxlab.diff(built, "writes/copy", "broken")


def test_the_diff_command(command, lab, monkeypatch):
    monkeypatch.chdir(lab.path.parent)  # where `mine` is a folder as well as a benchmark
    status, said = command("diff", "out", "mine/gcc", "clang", "--exit-code")
    assert (status, "ptx_param_bytes" in said) == (1, True)
    assert "add the toolchain" in command("diff", "out", "mine", "clang")[1]
    assert command("diff", sample("gcc"), sample("gcc"), "--exit-code")[0] == 0
    assert command("diff", "out", "gcc")[0] == 2


def test_metrics_as_json(command):
    status, said = command("metrics", sample("clang"), sample("features"), "--json")
    twice, lookup, *others = json.loads(said)
    assert (status, [other["name"] for other in others]) == (0, ["plus", "once", "corners"])
    assert list(twice) == ["file", "name", "kind", *COLUMNS]
    assert (twice["file"], twice["kind"], lookup["kind"]) == (str(sample("clang")), "func", "entry")
    assert lookup["with_callees"]["ptx_instructions"] == lookup["ptx_instructions"] + 7


def test_metrics_as_a_table(command):
    _, said = command("metrics", sample("clang"), sample("numba"))
    assert max(len(line) for line in said.splitlines() if ".ptx" not in line) <= 100
    assert [line.split()[:2] for line in said.splitlines() if "callees" in line or "mean" in line] == [
        ["with", "callees"],
        ["mean", "10"],
    ]
    status, said = command("metrics", sample("clang").with_name("lookup.c"))
    assert (status, "lookup.c:1:1: expected a PTX directive" in said) == (2, True)


def test_the_explain_command(command):
    assert "read-only cache" in command("explain", "ld.global.nc.L2::128B.f32")[1]
    assert "%r1 = %r2 + 1" in command("explain", "add.u32", "%r1,", "%r2,", "1")[1]
    assert "These are for sm_80" in command("explain", sample("nvcc"), "--arch", "SM_80")[1]


def test_a_cell_shows_each_compiler_side_by_side(shell):
    shown = shell.run_cell_magic("ptxlab", "--aggregates copy --name kept", CELL)
    assert [row["toolchain"] for row in shown.rows] == ["gcc", "clang"]
    assert any(line.split() == ["ptx_local_bytes", "256", "256"] for line in str(shown).splitlines())
    assert any(line.count(".entry k") == 2 for line in str(shown).splitlines())
    assert "st.local" in shell.display_formatter.format(shown)[0]["text/html"]
    assert len(shell.user_ns["kept"].variants) == 2
    assert "EXIT" in str(shell.run_cell_magic("ptxlab", "--toolchain clang --sass", CELL))


def test_a_cell_shows_warnings_and_is_no_failure_for_being_unchecked(shell):
    shown = str(shell.run_cell_magic("ptxlab", "--toolchain clang", f"#warning mind the gap\n{CELL}"))
    assert "clang: warnings" in shown and "mind the gap" in shown and "clang: unchecked" not in shown


def test_mistakes_in_a_cell(shell, capsys):
    shown = str(shell.run_cell_magic("ptxlab", "", "\nKERNEL void k(int *p) { *p = q; }"))
    assert "gcc: compile-error" in shown
    assert shown.count("cell:3:") >= 2
    for line, message in [("--toolchain clnag", "did you mean 'clang'"), ("--fast", "usage: %%ptxlab")]:
        assert shell.run_cell_magic("ptxlab", line, CELL) is None
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "cell", "compiler"),
    [
        ("--toolchain clang --flags -DN=3", "__global__ void k(int *p) { p[threadIdx.x] = N; }", "clang"),
        ("--toolchain clang", "namespace a { KERNEL void k(int &x) { x = 3; } }", "clang"),
        ("--toolchain clang --language cpp", "KERNEL void k(int &x) { x = 3; }", "clang"),
        ("", "define ptx_kernel void @k(ptr %p) {\n store i32 3, ptr %p\n ret void\n}", "on IR file"),
        ("", ".version 7.8\n.target sm_80\n.address_size 64\n.entry k() { ret; }", "PTX file"),
    ],
)
def test_a_cell_may_be_in_any_language(shell, line, cell, compiler):
    (row,) = shell.run_cell_magic("ptxlab", line, cell).rows
    assert (row["status"], compiler in row["compiler"]) == ("unchecked", True)
