"""Counts at full size from a sample of blocks, held to those of the whole launch."""

from types import SimpleNamespace

import numpy as np
import pytest

import ptxlab
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.simd import with_simd
from ptxlab.benchmarks.sources import Sources
from ptxlab.cpu import CpuDevice, launching
from ptxlab.errors import UsageError
from ptxlab.hosting import running
from ptxlab.pipeline import study
from ptxlab.pipeline.programs import sampling
from tests.cli.test_run import call

# Block b of 500 goes round `laps` times, reading its own row of 1 KB and the next.
KERNEL = """
.version 7.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 data) {{
  .reg .pred %p; .reg .u32 %b, %t, %n, %v; .reg .u64 %a, %o;
  ld.param.u64 %a, [data];
  mov.u32 %b, %ctaid.x;
  mov.u32 %t, %tid.x;
  {laps}
  mad.lo.u32 %t, %b, 256, %t;
  mul.wide.u32 %o, %t, 4;
  add.u64 %a, %a, %o;
LAP:
  ld.global.u32 %v, [%a];
  ld.global.u32 %v, [%a+1024];
  sub.u32 %n, %n, 1;
  setp.gt.s32 %p, %n, 0;
  @%p bra LAP;
  ret;
}}
"""
LAPS = {
    "even": "mov.u32 %n, 4;",
    "triangular": "shr.u32 %n, %b, 4;",
    "heavy in the middle": "sub.u32 %n, %b, 200; setp.lt.u32 %p, %n, 100; selp.u32 %n, 20, 1, %p;",
    # The first block to come takes all the work there is.
    "a queue": "atom.global.exch.b32 %n, [%a+513024], 0;",
    # Each block waits for the one before it.
    "a chain": "WAIT: ld.volatile.global.u32 %n, [%a+513028]; setp.lt.u32 %p, %n, %b; @%p bra WAIT;"
    "bar.sync 0; add.u32 %n, %b, 1; st.volatile.global.u32 [%a+513028], %n; mov.u32 %n, 4;",
}
# The first argument is the size. The second kernel works as long as the first says, if there is a second.
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int n = atoi(argv[1]), *laps = malloc(4 * n), *out = malloc(4 * n), chained = argc > 2;
#pragma omp target data map(alloc: laps[0:n]) map(from: out[0:n])
  {
#pragma omp target teams distribute parallel for simd num_teams(100)
    for (int i = 0; i < n; i++) laps[i] = 50;
#pragma omp target teams distribute parallel for simd num_teams(100)
    for (int i = 0; i < n; i++) {
      unsigned x = i;
      for (int k = chained ? laps[i] : 1; k > 0; k--) x = x * 5 + 1;
      out[i] = x;
    }
  }
  printf("%d\\n", out[n - 1]);
  return out[n - 1] == -1;
}
"""


def launched(laps, **options):
    device = CpuDevice(hazards_fault=False, **options)
    words = np.zeros(501 * 256 + 2, np.uint32)
    words[-2] = 3000
    device.write(address := device.allocate(words.nbytes), words.view(np.uint8))
    kernel = device.load(KERNEL.format(laps=laps)).kernel("k")
    return kernel.launch((500, 1, 1), (256, 1, 1), 0, [address.to_bytes(8, "little")])


@pytest.mark.parametrize("shape", LAPS)
def test_a_sample_stands_for_the_whole_launch(shape):
    sample = launched(LAPS[shape], sample_steps=1)
    # With steps to spare, every block runs, one at a time.
    whole = launched(LAPS[shape], sample_steps=10**12)
    assert whole.share == 1 and (sample.share < 0.5) == (shape != "a queue")
    assert sample.instructions == pytest.approx(whole.instructions, rel=0.05)
    assert sample.counters.global_load_sectors == pytest.approx(whole.counters.global_load_sectors, rel=0.05)
    assert sample.counters.unique_bytes_read == pytest.approx(whole.counters.unique_bytes_read, rel=0.01)


def test_a_sample_of_every_block_counts_what_a_plain_launch_does():
    plain, sample = launched(LAPS["triangular"]), launched(LAPS["triangular"], sample_steps=10**12)
    assert (sample.instructions, sample.counters) == (plain.instructions, plain.counters)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    (path := tmp_path_factory.mktemp("sampled") / "chain.c").write_text(PROGRAM)
    return path


def row(program, **options):
    (found,) = ptxlab.build(program, toolchains="gcc", jobs=1, **options).variants.itertuples()
    return found


def test_a_program_is_checked_small_and_counted_at_full_size(program, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_STEPS", 1)
    whole, sampled = row(program, args="300000"), row(program, args="1000", time_args="300000")
    assert (sampled.status, sampled.counted_args, whole.counted_share) == ("ok", "300000", 1)
    assert sampled.counted_share < 0.1
    for column in ("inst_executed", "total_runtime_instructions", "cost"):
        assert getattr(sampled, column) == pytest.approx(getattr(whole, column), rel=0.03), column


def test_work_that_depends_on_earlier_results_gets_no_cost_and_says_why(program, tmp_path, capsys):
    options = "--toolchain", "gcc", "--args", "1000 chained", "--time-args", "300000 chained", "-j", "1"
    status, said, _ = call(capsys, "build", program, *options, "-o", tmp_path)
    (found,) = ptxlab.load(tmp_path).variants.itertuples()
    assert (status, found.status, found.hazards) == (0, "ok", "")
    assert np.isnan(found.cost) and np.isnan(found.inst_executed)
    assert "depends on what its kernels compute" in " ".join(said.split())


def test_a_race_that_only_the_full_size_has_is_shown_and_costs_the_row_its_cost(tmp_path):
    (path := tmp_path / "racy.c").write_text(PROGRAM.replace("laps[i] = 50", "laps[i % 2000] = i"))
    found = row(path, args="1000", time_args="300000")
    assert found.status == "ok" and "racy.c:10" in found.hazards
    assert np.isnan(found.cost) and "the check was too small" in found.detail


def test_a_program_too_large_to_check_is_still_counted(program, monkeypatch):
    monkeypatch.setattr("ptxlab.hosting.running._Foresight.check", _never_in_time)
    monkeypatch.setattr(sampling, "SAMPLE_STEPS", 1)
    found = row(program, args="200000")
    assert (found.status, found.why_unchecked) == (
        "unchecked",
        "cannot-run",
    ) and "--time-args" in found.detail
    assert found.cost > 0 and found.counted_share < 1


def _never_in_time(foresight):
    raise running.TooLarge("too slow")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#pragma omp target teams distribute parallel for map(a)", "for simd map(a)"),
        ("  # pragma omp target \\\r\n teams distribute parallel \\\n for", "\\\n for simd"),
        ("!$OMP END TARGET TEAMS DISTRIBUTE PARALLEL DO", "DO simd"),
        ("#pragma omp parallel for \\\n simd", "for \\\n simd"),
        ('puts("#pragma omp parallel for");', 'for");'),
    ],
)
def test_simd_is_added_to_directives_alone_and_once(before, after):
    changed = with_simd(Benchmark("p", "p", Sources({"p.c": before.encode()}, "p.c")))
    assert changed.sources.files["p.c"].decode().endswith(after) and with_simd(changed) == changed


def test_a_study_builds_a_program_under_several_labels(tmp_path):
    def load(*tables):
        (path := tmp_path / "s.toml").write_text("\n[[variants]]\n".join(['benchmarks = ["triad"]', *tables]))
        return study.load(path, {}).benchmarks

    found = load('label = "a"\nsimd = true', 'label = "b"\nargs = "7"\nflags = "-DX"')
    a, b = found["triad@a"], found["triad@b"]
    assert b"for simd" in a.sources.files["triad.c"] and b"simd" not in b.sources.files["triad.c"]
    assert (b.flags, b.program.args, b.program.time_args) == (("-DX",), ("7",), ("7",))
    with pytest.raises(UsageError, match="need a `label`"):
        load('args = "7"')
    with pytest.raises(UsageError, match="two different settings"):
        load('label = "a"\nargs = "7"', 'label = "a"\nargs = "8"')


def test_neither_a_busy_machine_nor_compiling_the_engine_sets_a_launchs_pace(monkeypatch):
    """By these clocks the engine takes 5 s to compile, and the machine stalls for 5 s once it has."""
    wall, cpu, engine = [0.0], [0.0], launching.engine

    def slow_engine():
        wall[0], cpu[0] = (10.0 if cpu[0] else 5.0), 5.0
        return engine()

    monkeypatch.setattr(launching, "engine", slow_engine)
    monkeypatch.setattr(
        running, "time", SimpleNamespace(monotonic=lambda: wall[0], process_time=lambda: cpu[0])
    )
    lab = ptxlab.build("triad", toolchains="gcc", args="4099", jobs=1)
    assert lab.variants["status"].tolist() == ["ok"]


def test_a_launch_is_given_up_only_where_its_pace_rules_out_an_end_in_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(
        running, "time", SimpleNamespace(monotonic=lambda: now[0], process_time=lambda: now[0])
    )
    foresight = running._Foresight(60)
    for now[0], done, reached in [(1, 0, 0.01), (2, 0.01, 0.02), (20, 0.3, 0.4), (50, 0.9, 1), (50, 0, 0.1)]:
        foresight.progress(done, reached)
        foresight.check()
    now[0] = 53
    with pytest.raises(running.TooLarge, match="over 30 s"):
        foresight.check()
