"""The passes on what GCC makes of OpenMP, run under libgomp."""

import shutil
from pathlib import Path

import pytest

from ptxlab import hosting, passes, ptx
from ptxlab.passes.analyses.soft_stack import soft_stack_bytes
from ptxlab.ptx.reading import read_text
from ptxlab.toolchains.offload.image import DeviceImage
from tests.support import offload_binary

EVERY_PASS = "+".join(passes.BUILT_IN)


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    source = Path(__file__).with_name("offloaded.c")
    copies = {opt: Path(shutil.copy(source, tmp_path_factory.mktemp(opt))) for opt in ("O0", "O2")}
    return {opt: offload_binary(copy, f"-{opt}") for opt, copy in copies.items()}


def own(binary):
    return ptx.parse(DeviceImage.split(read_text(binary)).own)


@pytest.mark.parametrize(
    ("opt", "chain"),
    [("O2", "none"), ("O2", "all"), ("O0", "all"), ("O2", EVERY_PASS), ("O0", "reuse-regs+simplify+all")],
)
def test_the_program_stays_right(binaries, opt, chain):
    outcome = hosting.run([binaries[opt]], hosting.Hosting(passes=chain))
    assert (outcome.failure, outcome.status, len(outcome.launches)) == (None, 0, 3)


def test_only_slots_that_no_one_else_reaches_become_registers(binaries):
    before = own(binaries["O2"])
    outcome = passes.apply(before, "all")
    frames = {f.name: soft_stack_bytes(f) for f in outcome.module.functions}
    assert soft_stack_bytes(before.function("summed")) and "__nvptx_stacks" not in str(
        outcome.module.function("summed")
    )
    for name in frames.keys() - {"summed"}:
        assert frames[name] == soft_stack_bytes(before.function(name)), name
    (report,) = (report for report in outcome.reports if report.name == "promote-soft-stack")
    left = {(site.function, site.reason) for site in report.skipped}
    assert ("last_lane", "the lanes of a warp may store different values there") in left
    assert {"counted", "mixed"} < {function for function, _ in left}
    assert any("GOMP_parallel" in reason for _, reason in left)
    accesses = [
        ptx.function_metrics(m.function("mixed"))["generic_accesses"] for m in (before, outcome.module)
    ]
    assert accesses[1] < accesses[0]


@pytest.mark.parametrize("opt", ["O0", "O2"])
def test_every_loop_of_gccs_is_found(binaries, opt):
    module = own(binaries[opt])
    (report,) = (r for r in passes.apply(module, "all").reports if r.name == "native-atomics")
    assert report.changed == str(module).count("atom.cas") > 2


@pytest.mark.parametrize("levels", ["gang worker vector", "gang vector"])
def test_openaccs_reductions_get_their_verdict_through_neutered_code(tmp_path, levels):
    source = tmp_path / "acc.c"
    source.write_text(f"""int main(void) {{
      double sum = 1; float tiny = 0, large = 2;
      #pragma acc parallel loop {levels} num_gangs(3) reduction(+: sum, tiny, large)
      for (int i = 0; i < 200; i++) sum += i, tiny += 0x1p-140f, large += 1;
      return sum != 19901 || tiny != 200 * 0x1p-140f || large != 202;
    }}""")
    binary = offload_binary(source, "-fopenacc")
    module = own(binary)
    assert passes.apply(module, "native-atomics").sites == str(module).count(".cas.") >= 3
    outcome = hosting.run([binary], hosting.Hosting(passes=f"all+{EVERY_PASS}"))
    assert (outcome.failure, outcome.status) == (None, 0)
