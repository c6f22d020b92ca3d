import re

import pytest

from ptxlab.figures import SassMetrics
from ptxlab.toolchains import tools
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.sass.listing import metrics, of_code
from tests.ptx.sampled import kernel, sample

DIVIDE = kernel(
    """.reg .u64 p; .reg .f64 x, y; ld.param.u64 p, [out];
    ld.global.v2.f64 {x, y}, [p]; div.rn.f64 x, x, y; st.global.f64 [p], x; ret;""",
    ".param .u64 out",
)


def by_position(listing):
    """The instructions, with each label replaced by the number of the instruction that it stands before."""
    instructions, labels = [], {}
    for line in listing.splitlines():
        line = " ".join(re.sub(r"/\*\w+\*/|\(\*.*\*\)", "", line).split())
        if line.endswith(":"):
            labels[line[:-1]] = len(instructions)
        elif line.endswith(";"):
            instructions.append(re.sub(r"`\((.*)\)", r"\1", line[:-1].strip()))
    while instructions[-1] == "NOP":
        instructions.pop()
    return [[labels.get(word, word) for word in instruction.split()] for instruction in instructions]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100f", "sm_120"])
def test_a_batch_gives_what_nvdisasm_gives_for_each_cubin(arch, tmp_path):
    features = sample("features").read_text()
    batch = [(DIVIDE, "k"), (features, "corners"), (sample("clang").read_text(), "lookup"), (DIVIDE, "k")]
    codes = [assembler.assemble(text, name, arch).code for text, name in batch]
    listings = of_code(codes, arch)
    assert [code.length for code in codes] == [metrics(listing).sass_instructions for listing in listings]
    assert listings[0] == listings[3]
    for (text, _), listing in zip(batch[:3], listings, strict=False):
        (tmp_path / "k.cubin").write_bytes(assembler.run_ptxas(text, arch)[0])
        plain = by_position(tools.run([tools.find("nvdisasm"), "-c", tmp_path / "k.cubin"]).stdout)
        assert by_position(listing) == plain
        assert metrics(listing).sass_instructions == len(plain)
    assert "\ntwice:\n" in listings[2]


def test_a_listing_does_not_depend_on_its_neighbours():
    corners = assembler.assemble(sample("features").read_text(), "corners", "sm_90")
    (alone,) = of_code([corners.code], "sm_90")
    assert of_code([assembler.assemble(DIVIDE, "k", "sm_90").code, corners.code], "sm_90")[1] == alone
    assert of_code([], "sm_90") == []


def test_metrics_by_hand():
    listing = """entry:
\tLDC R1, c[0x0][0x28];
\tULDC.64 UR4, c[0x0][0x208];
\tSTL.128 [R1], R4;
\t@!P0 BRA .L0;
\tLDL R2, [R1+0x4];
\tLD.E R3, desc[UR4][R2.64];
\tCALL.REL.NOINC f;
.L0:
\t@UP0 LDG.E R4, desc[UR4][R2.64];
\tNOP;
\tSTS [R5], R0;
\tEXIT;
f:
\tREDG.E.ADD.F32.FTZ.RN.STRONG.GPU desc[UR4][R4.64], R7;
\tRET.REL.NODEC R2 entry;
.L1:
\tBRA .L1;
"""
    assert metrics(listing) == SassMetrics(14, 1, 1, 1, 1, 2, 1, 1, 1)
