"""Kernels with no reference, and benchmarks that are drafted from a user's file."""

import pytest

import ptxlab
from tests.cli.test_run import call
from tests.support import write_benchmark

DOT = """
KERNEL void dot(const float *a, const float *b, float *out, int n) {
  float sum = BIAS;
  for (int k = 0; k < n; k++) sum += a[(global_id() + k) % n] * b[k];
  out[global_id()] = sum;
}
"""
CASE = """
a, b = rng.normal(size=(2, n)).astype(np.float32)
return Case(64, dict(a=a, b=b, out=np.empty(64, np.float32), n=n))
"""
# GCC alone gets another value.
ODD_GCC = (
    "#if defined __clang__ || defined __CUDACC_RTC__\n#define BIAS 0\n#else\n#define BIAS 0.1f\n#endif\n"
)


def statuses(benchmark, toolchains, **options):
    rows = ptxlab.build(benchmark, toolchains=toolchains, aggregates="default", **options).variants
    return rows["status"].tolist(), rows["detail"].tolist()


def test_compilers_that_round_differently_agree(tmp_path):
    folder = write_benchmark(tmp_path / "dot", "#define BIAS 0" + DOT, CASE)
    study = tmp_path / "study.toml"
    study.write_text('[toolchains.unfused]\nkind = "clang"\nflags = "-ffp-contract=off"')
    assert statuses(folder, "nvrtc,unfused", study=study)[0] == ["ok", "ok"]
    write_benchmark(folder, "#define BIAS 0" + DOT, CASE.replace("n=n))", "n=n), rtol=0)"))
    assert statuses(folder, "nvrtc,unfused", study=study)[0] == ["unchecked", "unchecked"]


def test_a_dissenter_is_wrong_once_two_compilers_agree(tmp_path):
    folder, out = write_benchmark(tmp_path / "dot", ODD_GCC + DOT, CASE), tmp_path / "out"
    found, details = statuses(folder, "clang", opt="O1,O2", out=out)
    assert found == ["unchecked"] * 2 and "no compiler but clang" in details[0]
    found, details = statuses(folder, "gcc", out=out)
    assert found == ["unchecked"] * 3 and "disagree" in details[0] and "out[0]" in details[0]
    found, details = statuses(folder, "nvrtc", out=out)
    assert found == ["ok", "ok", "wrong", "ok"] and "out[0] is" in details[2]


@pytest.mark.parametrize(
    ("body", "words"), [("", "no row writes out"), ("a[0] = 1;", "no row writes out"), (None, "any buffer")]
)
def test_agreeing_on_nothing_is_not_ok(tmp_path, body, words):
    kernel = f"KERNEL void k(float *a, float *b, float *out, int n) {{ {body or ''} }}"
    folder = write_benchmark(
        tmp_path / "idle", kernel, CASE if body is not None else CASE.replace("empty", "zeros")
    )
    found, details = statuses(folder, "gcc,clang")
    assert found == ["unchecked"] * 2 and words in details[0]


def test_arguments_may_go_by_position(tmp_path):
    kernel = "KERNEL void k(int *out, int x) { *out = 7 * x; }"
    folder = write_benchmark(tmp_path / "k", kernel, "return Case(1, [np.empty(1, np.int32), 6], {0: 42})")
    assert statuses(folder, "gcc,clang")[0] == ["ok", "ok"]


def test_a_drafted_case_runs_as_it_is(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/body.h").write_text("struct Body { float at[3]; short kind; const double *mass; };")
    (tmp_path / "my.c").write_text("""
    #include <ptxlab.h>
    #include <body.h>
    KERNEL void clear(float *x) { x[global_id()] = 0; }
    KERNEL void rows(struct Body b, const int *pick, const float *m, float *out, int n) {
      for (int k = 0; k < n; k++) out[global_id()] += m[global_id() * n + k] * b.at[k % 3] * b.mass[pick[k]];
    }""")
    status, _, err = call(capsys, "new", "--from", "my.c", "--flags", "-I inc")
    assert status == 2 and "clear, rows" in err and not (tmp_path / "my").exists()
    status, out, _ = call(capsys, "new", "--from", "my.c", "--flags", "-I inc", "--kernel", "rows")
    assert status == 0 and "ptxlab run ./my --flags '-I inc'" in out
    assert 'add expect={"out": ...}' in (tmp_path / "my/case.py").read_text()
    assert statuses("./my", "gcc,clang", flags="-I inc")[0] == ["ok", "ok"]


def test_a_case_fills_constant_memory(tmp_path):
    case = """
    weights = np.float32([2, 5])
    symbols = dict(weights=weights, gain=np.int32(3))
    return Case(2, [np.empty(2, np.float32)], {0: 3 * weights}, symbols=symbols)
    """
    folder = write_benchmark(tmp_path / "filter", "", case)
    (folder / "kernel.c").unlink()
    (folder / "kernel.cu").write_text(
        "__constant__ float weights[2];\n__device__ int gain;\n"
        "__global__ void k(float *out) { out[threadIdx.x] = gain * weights[threadIdx.x]; }"
    )
    found, details = statuses(folder, "gcc,clang,nvrtc")
    assert found == ["ok"] * 3, details
