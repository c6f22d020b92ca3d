"""`why` with the real compilers, and its commands as a user would run them."""

import shlex

import pytest

import ptxlab
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.sources import Sources
from ptxlab.cli import main
from ptxlab.diagnose.why import cures
from ptxlab.diagnose.why.edits import EDITS
from ptxlab.errors import UsageError
from ptxlab.toolchains.flags import Flags
from tests.analysis.simulated import with_times
from tests.support import write_benchmark

# Offload GCC 14 unrolls short loops at -O2, unlike GCC 12. The build turns that off, and clang asks for it.
KERNEL = """\
    #ifdef __clang__
    #define UNROLL _Pragma("unroll")
    #else
    #define UNROLL
    #endif
    struct Weights { float w[32][4]; int count; };
    #define square(x) ((x) * (x))
    KERNEL void weigh(struct Weights weights, const float *in, float *out) {
      int i = global_id();
      float sum = 0;
      for (int k = 0; k < weights.count; k++)
        UNROLL for (int f = 0; f < 4; f++) sum += square(in[4 * i + f] - weights.w[k][f]) * SCALE;
      out[i] = sum;
    }
"""
CASE = """
    w, data = rng.integers(1, 4, (32, 4)).astype(np.float32), rng.integers(1, 4, (n, 4)).astype(np.float32)
    arguments = {"weights": dict(w=w, count=32), "in": data, "out": np.zeros(n, np.float32)}
    return Case(threads=n, args=arguments, expect=dict(out=2 * ((data[:, None] - w) ** 2).sum(axis=(1, 2))))
"""
INNER_LOOP = 13


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("why")
    folder = write_benchmark(home / "weigh", KERNEL, CASE)
    return ptxlab.build(
        folder, aggregates="byref", flags=["-DSCALE=(1 + 1)", "-fno-unroll-loops"], out=home / "it's out"
    )


@pytest.fixture
def few_flags(monkeypatch):
    """The first of them makes the kernel cheap and wrong."""
    listed = Flags(cures=("-USCALE -DSCALE=0 -ffast-math", "-fno-tree-sink", "-funroll-loops"))
    monkeypatch.setattr(cures, "flags_of", lambda toolchain: listed)


def run(command):
    with pytest.raises(SystemExit) as ending:
        main(shlex.split(command)[1:])
    assert not ending.value.code


def test_a_flag_that_cures_is_found_and_its_command_runs(lab, few_flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = ptxlab.why(lab, "weigh/clang", "gcc")
    assert found.slower == "weigh/gcc/O2/byref/none" and not found.is_measured
    assert "not measured" in found.gap.verdict() and str(found.lines[0].place) == f"kernel.c:{INNER_LOOP}"
    assert any("loop" in text and f"kernel.c:{INNER_LOOP}" in text for text in found.patterns)
    (cure,) = (own for own in found.cures if not own.passes)
    assert cure.flags == ("-funroll-loops",) and cure.command.startswith("ptxlab build ")
    assert f"  {cure.command}" in found.text(40).splitlines()
    run(cure.command)
    cured = ptxlab.load("cured").variants.iloc[0]
    assert cured["status"] == "ok" and cured["cost"] == pytest.approx(found.gap.slow.cost / cure.gain)


def test_a_packed_folder_gets_a_command_too(lab, few_flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ptxlab.pack(lab.folder.copy_to(tmp_path / "a copy").path)
    cure = ptxlab.why("a copy", "weigh/gcc", "clang").cures[0]
    run(cure.command)
    kept = ptxlab.load("cured").variants
    assert set(kept["status"]) == {"ok"} and cure.result.figures.predicted.cost in set(kept["cost"])


def test_passes_that_help_only_together_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(cures, "flags_of", lambda toolchain: Flags())
    lab = ptxlab.build("complex_horner", toolchains="gcc", aggregates="default", passes="none,all")
    found = ptxlab.why(lab, "complex_horner/gcc", "all")
    assert len(found.cures[0].passes) == 2 and not found.others
    assert "local memory" in found.patterns[0]


def test_it_says_so_where_nothing_helps(lab, monkeypatch):
    monkeypatch.setattr(cures, "flags_of", lambda toolchain: Flags())
    monkeypatch.setattr(cures, "_PASSES", ("plain-adds",))
    monkeypatch.setattr(cures, "_CHAINS", [("plain-adds",)])
    found = ptxlab.why(lab, "weigh/gcc", "clang")
    assert not found.cures and "None of the passes and flags" in str(found)


@pytest.mark.parametrize(
    ("gcc_us", "words"),
    [(20, "clang/O2/byref/none is 5.0"), (100, "cannot be told apart"), (9000, "misses this case")],
)
def test_times_come_before_the_model(lab, tmp_path, gcc_us, words):
    path = lab.folder.copy_to(tmp_path).path
    timed = with_times(path, lambda row: gcc_us if row["toolchain"] == "gcc" else 100.2)
    found = ptxlab.why(timed, "weigh/gcc", "clang", cure=False)
    assert found.is_measured and words in found.gap.verdict() and "Simulated" in found.gap.verdict()
    assert bool(found.lines) == (gcc_us > 100)


def test_rows_that_do_not_compare_are_refused(lab):
    with pytest.raises(UsageError, match="both names mean"):
        ptxlab.why(lab, "weigh/gcc", "gcc")


@pytest.mark.parametrize("named", [(), ("weigh",), ("clang",), (0,)])
def test_rows_that_are_not_named_are_the_slowest_and_the_fastest(lab, named):
    found = ptxlab.why(lab, *named, cure=False)
    assert (found.slower, found.faster) == ("weigh/gcc/O2/byref/none", "weigh/clang/O2/byref/none")


def test_num_teams_is_dropped_from_directives_alone():
    source = b"#pragma omp target teams num_teams(MAX(f(n), 1)), \\\n  thread_limit(4)\nint num_teams(int);\n"
    benchmark = Benchmark("p", "p", Sources({"p.c": source}, "p.c"))
    edited = EDITS["any-teams"].apply(benchmark).sources.files["p.c"]
    assert edited == b"#pragma omp target teams  \\\n  thread_limit(4)\nint num_teams(int);\n"
    assert list(map(str, EDITS["any-teams"].places(benchmark))) == ["p.c:1"]


def test_simd_is_no_cure_where_gcc_miscompiles_it(monkeypatch):
    monkeypatch.setattr(cures, "flags_of", lambda toolchain: Flags())
    monkeypatch.setattr(cures, "_TOGETHER", ())
    program = ptxlab.build("median_filter", args="4096")
    found = ptxlab.why(program)
    assert not found.cures and "fails the check" in found.advice[0]


def test_a_program_is_told_where_to_add_simd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = ptxlab.build("triad", out="out", time_args="1000000")
    found = ptxlab.why(lab, keep="cured")
    (cure,) = found.cures
    assert (
        cure.edits == ("simd",)
        and not cure.passes
        and found.patterns[0].startswith("GCC has made no simd loop")
    )
    assert ("leaves the row" in str(found)) == (found.ratio / cure.gain > 1.1)
    (place,) = EDITS["simd"].places(found.gap.slow.subject.benchmark)
    assert "parallel for" in found.gap.slow.source.text(place) and str(place) in found.text(200)
    kept = ptxlab.load("cured").variants.set_index("benchmark").loc["triad-simd"]
    assert kept["status"] == "ok" and kept["cost"] == cure.result.figures.predicted.cost


def test_a_mode_is_offered_where_only_that_helps(monkeypatch):
    monkeypatch.setattr(cures, "flags_of", lambda toolchain: Flags())
    lab = ptxlab.build("stored_address", toolchains="clang", aggregates="default,byref")
    with pytest.raises(UsageError, match="two toolchains"):
        ptxlab.why(lab)
    monkeypatch.setattr(cures, "_PASSES", ())
    monkeypatch.setattr(cures, "_CHAINS", [()])
    found = ptxlab.why(lab, "stored_address/default", "byref")
    assert not found.cures and "--aggregates byref" in found.other_mode.command
    assert str(found.lines[0].source).startswith("KERNEL")
