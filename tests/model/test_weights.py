"""Machine instructions weighed by what ran, on kernels whose answers are known."""

import re
from collections import Counter

import numpy as np
import pytest

from ptxlab import cpu
from ptxlab.arguments import Blob, Launch
from ptxlab.model import bottleneck, calibration, work
from ptxlab.model.demands import Demand
from ptxlab.pipeline.stages.predicting import code_of
from ptxlab.toolchains import tools
from ptxlab.toolchains.sass import assembler, cubin, listing, origins, sections
from tests.cpu.support import kernel
from tests.ptx.sampled import sample

BLOCK, WARPS = 64, 2
# Each is a kernel's body. `out[0]` holds the number of laps, so that ptxas cannot know it.
LAPS = "ld.global.u32 %r2, [%out+4096];\nmov.u32 %r3, 0;\ncvt.rn.f32.u32 %f0, %t;\n"
LATCH = "add.u32 %r3, %r3, 1;\nsetp.lt.s32 %p, %r3, {};\n@%p bra again;\nmov.b32 %v, %f0;"
LOOP = "again:\nfma.rn.f32 %f0, %f0, %f0, 0f3e000000;\n"
ARRAY = ".local .align 16 .b32 a[16];\n" + "".join(f"st.local.u32 [a+{4 * n}], %t;\n" for n in range(16))
TWICE = """.func (.param .b32 r) twice(.param .b32 a)
{
.reg .f32 %x;
ld.param.f32 %x, [a];
div.rn.f32 %x, 0f40400000, %x;
st.param.f32 [r], %x;
ret;
}"""
CALL = """{
.param .b32 a; .param .b32 r;
st.param.f32 [a], %f0;
call (r), twice, (a);
ld.param.f32 %f0, [r];
}
"""
BODIES = {
    "unrolled": kernel(LAPS + LOOP + LATCH.format("%r2")),
    "flattened": kernel(LAPS + LOOP + LATCH.format(8)),
    "divergent": kernel(
        LAPS + "setp.ne.u32 %q, %t, 3;\n@%q bra end;\n" + LOOP + LATCH.format("%r2") + "\nend:"
    ),
    "removed": kernel(ARRAY + "ld.local.u32 %v, [a+8];").replace("st.u32", "st.global.u32"),
    "indexed": kernel(
        LAPS
        + ARRAY
        + "mov.u64 %d0, a;\nand.b32 %r2, %r2, 15;\nmad.wide.u32 %d0, %r2, 4, %d0;\nld.local.u32 %v, [%d0];"
    ),
    "spilling": kernel(
        ".reg .b32 %s<48>;\n"
        + "".join(f"ld.volatile.global.u32 %s{n}, [%out+{4100 + 4 * n}];\n" for n in range(48))
        + "".join(f"st.volatile.global.u32 [%o], %s{n};\n" for n in reversed(range(48)))
    ).replace(")\n{", ") .maxnreg 24\n{"),
    "calling": kernel(LAPS + CALL + "again:\n" + CALL + LATCH.format("%r2"), TWICE),
}


def profile(text, laps=1000, threads=2 * BLOCK):
    data = np.full(2048, laps, np.uint32).view(np.uint8)
    launch = Launch(
        "k", [Blob.pointing_to(Blob("out", data))], (-(-threads // BLOCK), 1, 1), (BLOCK, 1, 1), 0
    )
    return cpu.run(text, [launch])[0].profile


@pytest.fixture(scope="module")
def code():
    assembled = {name: assembler.assemble(text, "k", "sm_90") for name, text in BODIES.items()}
    listings = listing.of_code([own.code for own in assembled.values()], "sm_90")
    return {
        name: code_of("k", assembled[name], text, "sm_90")
        for name, text in zip(BODIES, listings, strict=True)
    }


def for_a_warp(code, ran):
    counts = Counter()
    for instruction, times in work.issued(code, [ran]):
        counts[instruction.opcode] += times / WARPS
    return counts


def works(code, name, growth=100_000):
    return work.works({"k": code[name]}, [work.Launched(profile(BODIES[name]))], growth)


def test_an_unrolled_loop_does_each_lap_once_and_few_branches(code):
    assert code["unrolled"].sections[0].listing.count("FFMA") > 4
    counts = for_a_warp(code["unrolled"], profile(BODIES["unrolled"]))
    assert counts["FFMA"] == pytest.approx(1000, rel=0.01)
    assert counts["BRA"] < 270 and counts["ST"] == pytest.approx(1)


def test_a_loop_that_ptxas_flattened_runs_each_instruction_once(code):
    issued = work.issued(code["flattened"], [profile(BODIES["flattened"])])
    assert {times for _, times in issued[:-1]} == {WARPS}
    assert sum(instruction.opcode == "FFMA" for instruction, _ in issued) == 8


def test_one_lane_in_a_loop_costs_its_whole_warp_and_no_other(code):
    counts = for_a_warp(code["divergent"], profile(BODIES["divergent"]))
    assert counts["FFMA"] * WARPS == pytest.approx(1000, rel=0.01)
    assert counts["ST"] == pytest.approx(1)


def test_local_memory_costs_what_ptxas_left_of_it(code):
    stored = {name: works(code, name)[0].demands[:, Demand.LOCAL_STORED].sum() for name in BODIES}
    assert stored["removed"] == 0
    assert stored["indexed"] == pytest.approx(BLOCK * 64 / 32)
    spilled = assembler.assemble(BODIES["spilling"], "k", "sm_90").resources.spill_bytes
    assert spilled and stored["spilling"] == pytest.approx(BLOCK * spilled / 32)


def test_a_callee_runs_for_each_call_and_the_slow_path_of_a_division_never(code):
    assert "slowpath" in code["calling"].sections[0].listing
    assert for_a_warp(code["calling"], profile(BODIES["calling"], 10))["MUFU"] == pytest.approx(11)


def test_relocatable_code_is_weighed_across_its_sections(tmp_path):
    (tmp_path / "k.ptx").write_text(BODIES["calling"])
    tools.run([tools.find("ptxas"), "-c", "-lineinfo", "-arch=sm_90", "k.ptx", "-o", "k.o"], tmp_path)
    ran = profile("\n" * 100 + BODIES["calling"], 10)
    found = sections.executed([((tmp_path / "k.o").read_bytes(), 101)], ran.lines()["line"], "sm_90")
    assert {section.name: section.is_kernel for section in found}.items() >= {
        "k": True,
        "twice": False,
    }.items()
    counts = for_a_warp(work.Code("k", found, 32, 0, 0, "sm_90"), ran)
    assert (counts["MUFU"], counts["CALL"]) == pytest.approx((11, 11))


def test_the_lines_share_the_cost_and_the_guilty_ones_have_most(code):
    (ours,) = calibration.shipped()
    for name, guilty in (("indexed", "st.local"), ("unrolled", "fma")):
        found, text = works(code, name), ["", *BODIES[name].split("\n")]
        lines = bottleneck.by_line(found, ours.card, ours.speeds)
        cost = sum(bottleneck.shares(found, ours.card, ours.speeds).values())
        assert sum(lines.values()) == pytest.approx(cost)
        assert sum(own for line, own in lines.items() if text[line].startswith(guilty)) > cost / 2


@pytest.mark.parametrize("arch", ["sm_80", "sm_120"])
def test_the_lines_are_nvdisasms_and_asking_for_them_changes_no_code(arch, tmp_path):
    text = sample("features").read_text()
    binary = assembler.run_ptxas(text, arch)[0]
    (tmp_path / "k.ptx").write_text(text), (tmp_path / "lines.cubin").write_bytes(binary)
    tools.run([tools.find("ptxas"), f"-arch={arch}", "k.ptx", "-o", "plain.cubin"], tmp_path)
    assert cubin.machine_code(binary) == cubin.machine_code((tmp_path / "plain.cubin").read_bytes())
    listed, line = [], 0
    for printed in tools.run(
        [tools.find("nvdisasm"), "-c", "-gp", "lines.cubin"], tmp_path
    ).stdout.splitlines():
        if named := re.search(r"//## File .*line (\d+)", printed):
            line = int(named[1])
        elif re.match(r"\s*/\*\w+\*/", printed):
            listed.append(line)
    assert origins.ptx_lines(binary) == {"corners": tuple(listed)}
