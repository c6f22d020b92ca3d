"""Whole CUDA programs through the real compilers."""

import re
import shutil
from pathlib import Path

import pytest

import ptxlab
from ptxlab import passes, paths, ptx
from ptxlab.hosting.cudart import Runtime
from tests.cli.test_run import call
from tests.gpu.support import standin

__all__ = ["standin"]

HERE = Path(__file__).parent
MOODY = HERE / "moody.cu"


def spoil(module):
    """Makes GCC's kernels wrong, and leaves clang's alone."""
    text = str(module)
    return module if "LLVM" in text else ptx.parse(text.replace(", 77;", ", 78;"))


def moody(mood, **options):
    passes.register("spoil_gcc", spoil)
    return ptxlab.build(MOODY, args=mood, jobs=1, **options)


def test_the_runtime_serves_each_family_of_calls_in_each_aggregate_mode():
    lab = ptxlab.build(HERE / "calls", aggregates="default,byref")
    assert [(row.result.status, row.result.printed) for row in lab.folder.rows] == 4 * [
        ("ok", "0 failures\n")
    ]
    kernels = lab.kernels.query("toolchain == 'gcc' and aggregates == 'default'").set_index("kernel")
    assert {"kinds", "add(int*, int)", "add(float*)", "more/other.cu:scale"} < set(kernels.index)
    assert kernels.loc[["main.cu:scale", "kinds"], "launches"].tolist() == [2, 1]
    assert (kernels["sass_instructions"] > 0).all() and kernels.at["kinds", "total_threads"] == 2
    assert "blocks of (2000, 1, 1) was refused" in lab.variants["detail"].iloc[0]
    assert len({lab.folder.attachment(row, "binary") for row in lab.folder.rows}) == 1


def test_a_rows_ptx_stands_as_a_toolchain_though_it_has_two_files_in_it(tmp_path):
    lab = ptxlab.build(HERE / "calls", toolchains="gcc")
    (tmp_path / "edited.ptx").write_text(lab.folder.ptx(lab.folder.rows[0]))
    rows = ptxlab.build(HERE / "calls", toolchains=["clang", str(tmp_path / "edited.ptx")]).variants
    assert rows["status"].tolist() == ["ok", "ok"] and rows["compiler"].iloc[1] == "GCC PTX file"


def test_the_header_declares_what_the_runtime_serves():
    header = (paths.INCLUDE / "cuda/cuda_runtime_api.h").read_text()
    declared = set(re.findall(r"^cudaError_t (\w+)\(", header, re.MULTILINE))
    clangs = {"cudaSetupArgument", "cudaLaunch", "cudaPtxlabManage"}
    assert {name for name in Runtime.entry_points() if name[0] != "_"} == declared | clangs


@pytest.mark.parametrize(
    ("mood", "complaint"),
    [
        ("copy", r"in copy 1 from the device, out\[0\] is \S+, expected \S+ \(8 of 8 differ\)"),
        ("leave", r"in what is left in allocation 1, out\[0\] is"),
        ("managed", r"in allocation 4 after launch 1, out\[0\] is 79, expected 76"),
        ("structs", r"in copy 1 from the device, \(out \+ 1\)\[0\].x is 79.0, expected 76.0"),
        ("variable", "in what is left in result, the word at byte 0 of result is 0x0000004f"),
        ("Variable", "in copy 1 from the device, the word at byte 0 of result"),
        ("print", "it printed '79' in place of '76'"),
    ],
)
def test_wrong_kernels_show_though_the_program_prints_only_a_time(mood, complaint):
    rows = moody(mood, passes="none,spoil_gcc").variants
    assert rows["status"].tolist() == ["ok", "wrong", "ok", "ok"]
    assert re.match(complaint, rows["detail"].iloc[1])


def test_two_compilers_that_disagree_are_both_unchecked_and_one_needs_expect_exit():
    rows = moody("leave", passes="spoil_gcc").variants
    assert (
        set(rows["why_unchecked"]) == {"no-agreement"} and "the compilers disagree" in rows["detail"].iloc[0]
    )
    assert moody("leave", toolchains="clang").variants["status"].tolist() == ["unchecked"]
    assert moody("leave", toolchains="clang", expect="exit").variants["status"].tolist() == ["ok"]


@pytest.mark.parametrize(
    ("mood", "status", "said"),
    [
        ("write", "fault", "in kernel fill: .*store at byte 32 of allocation 1 is out of bounds"),
        ("Read-and-write", "fault", "load at byte -4 of allocation 1 is out of bounds"),
        ("big", "error", "none of its launches took place.*blocks of .4096, 1, 1. was refused"),
        ("nothing", "error", "launched no kernel; does it need --args"),
        ("", "error", "exited with status 2.*usage: moody MOOD"),
    ],
)
def test_a_run_that_goes_wrong_says_how(mood, status, said):
    (row,) = moody(mood, toolchains="clang").variants.itertuples()
    assert row.status == status and re.search(said, row.detail, re.DOTALL)


def test_a_stray_read_whose_value_is_dropped_is_a_hazard():
    rows = moody("read").variants
    assert rows["status"].tolist() == ["ok", "ok"]
    assert rows["hazards"].str.contains("load at byte -4 of allocation 1 is out of bounds").all()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#include <cublas_v2.h>", r"p.cu:1: ptxlab has no cuBLAS \(cublas_v2.h\): write"),
        ("#include <mma.h>", "mma.h belongs to NVIDIA's libraries"),
        ("texture<float, 2> image;", "p.cu:1: ptxlab has no textures"),
        ("int a = cudaMemcpyPeer(0, 0, 0, 0, 0);", "p.cu:1: ptxlab's CUDA runtime has no cudaMemcpyPeer: "),
        ("int a = cuInit(0);", "p.cu:1: .* cuInit is the driver's"),
        (
            "__global__ void a() {}\n__global__ void b() { a<<<1, 1>>>(); }",
            "p.cu:2: .* no dynamic parallelism",
        ),
    ],
)
def test_what_is_lacking_gets_one_line_with_the_cure(text, said, tmp_path):
    (tmp_path / "p.cu").write_text(f"{text}\n__global__ void k() {{}}\nint main() {{ k<<<1, 1>>>(); }}\n")
    (row,) = ptxlab.build(tmp_path / "p.cu", toolchains="gcc").variants.itertuples()
    assert row.status == "unsupported" and re.match(said, row.detail) and "\n" not in row.detail


def test_the_command_builds_a_program_in_the_style_of_polybench(capsys, tmp_path):
    arguments = "cuda_gram", "--toolchain", "gcc,nvrtc", "--flags=-DDATA_TYPE=double", "-o", tmp_path
    status, out, err = call(capsys, "build", *arguments)
    assert status == 0 and "2 ok" in out + err
    lab = ptxlab.load(tmp_path)
    assert set(lab.kernels["kernel"]) == {"mean_kernel", "centre_kernel", "gram_kernel"}
    assert lab.folder.rows[0].result.printed.endswith("from the CPU's: 0\n")


def test_a_gpu_holds_rows_to_one_another_and_times_them_with_no_compiler(standin, tmp_path, monkeypatch):
    folder = tmp_path / "moody"
    folder.mkdir()
    shutil.copy(MOODY, folder)
    (folder / "program.toml").write_text('time_args = "leave"\n')
    passes.register("spoil_gcc", spoil)
    ptxlab.build(folder, passes="none,spoil_gcc", check=False, jobs=1, out=tmp_path / "out")
    standin()
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    lab = ptxlab.measure(tmp_path / "out")
    rows = lab.variants
    assert rows["status"].tolist() == ["ok", "wrong", "ok", "ok"]
    assert "in what is left in allocation 1, out[0] is" in rows["detail"].iloc[1]
    assert rows["time_us"].notna().tolist() == [True, False, True, True]
    assert list(lab.times.kernels[0]) == ["fill"]
