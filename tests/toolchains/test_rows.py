"""What a user's compilers come to in a results folder."""

import subprocess

import ptxlab
from tests.toolchains.support import wrapper

TWO_COMPILERS = """
benchmarks = ["saxpy"]
toolchain = ["clang", "mine"]
aggregates = ["default"]
toolchains.mine = { kind = "clang", path = "./cc" }
"""


def test_a_compiler_rebuilt_in_place_is_run_again_and_its_crash_costs_one_row(tmp_path):
    (tmp_path / "study.toml").write_text(TWO_COMPILERS)
    wrapper(tmp_path / "cc")
    assert list(ptxlab.build(study="study.toml").variants.status) == ["ok", "ok"]
    wrapper(tmp_path / "cc", 'case "$*" in *kernel.c*) grep -c KERNEL kernel.c >&2; kill -ABRT $$;; esac')
    rows = ptxlab.build(study="study.toml").variants.set_index("toolchain")
    assert dict(rows.status) == {"clang": "ok", "mine": "compile-error"}
    output, _, command = rows.detail["mine"].partition("command: ")
    assert output == "cc failed (Aborted)\n1\n"
    assert subprocess.run(command, shell=True, capture_output=True, text=True).stderr.startswith("1\n")


def test_the_union_miscompile_is_wrong_and_can_be_expected(get, tmp_path):
    get("clang@14"), get("clang@19")
    (tmp_path / "study.toml").write_text("""
    benchmarks = ["union_bytes"]
    toolchain = ["clang@14", "clang@19", "clang"]
    aggregates = ["default"]
    expect = [{ toolchain = "clang@19", status = "wrong" }]
    """)
    rows = ptxlab.build(study="study.toml").variants.set_index("toolchain")
    assert dict(rows.status) == {"clang@14": "wrong", "clang@19": "wrong", "clang": "ok"}
    assert dict(rows.expected) == {"clang@14": False, "clang@19": True, "clang": True}


def test_rows_name_the_libraries_that_served():
    names = ["black_scholes", "numba_scalar@c", "numba_scalar@numba"]
    rows = ptxlab.build(names, toolchains="gcc", aggregates="default").variants.set_index("benchmark")
    assert set(rows.status) == {"ok"}
    assert "expf (libdevice 13." in rows.libraries["black_scholes"]
    assert rows.libraries["numba_scalar@numba"].endswith("numba ABI)")
    assert rows.dyn_local_bytes["numba_scalar@numba"] > rows.dyn_local_bytes["numba_scalar@c"] == 0
