import random
import re

import pytest

import ptxlab
from ptxlab import toolchains
from ptxlab.diagnose.diff import ptx_diff, sass_diff
from ptxlab.diagnose.diff.result import Change
from ptxlab.display import align
from ptxlab.display.names import source_name
from ptxlab.errors import UsageError
from tests.ptx.sampled import HEADER, NAMES, kernel, sample


def changed(diff):
    return [tuple(side and side.strip() for side in row) for row in diff.rows if row[0] != row[1]]


def longest_common(old, new):
    row = [0] * (len(new) + 1)
    for item in old:
        above = row[:]
        for j, other in enumerate(new):
            row[j + 1] = above[j] + 1 if item == other else max(above[j + 1], row[j])
    return row[-1]


def test_the_alignment_is_a_longest_one():
    rng = random.Random(0)
    for _ in range(300):
        old, new = (rng.choices("abcd", k=rng.randrange(25)) for _ in range(2))
        pairs = align.common(old, new)
        assert all(old[i] == new[j] for i, j in pairs)
        assert all(side == tuple(sorted(set(side))) for side in zip(*pairs, strict=True))
        assert len(pairs) == longest_common(old, new)


def test_listings_too_long_for_one_table_are_still_aligned(monkeypatch):
    monkeypatch.setattr(align, "MAX_CELLS", 100)
    old = list(range(100))
    assert align.common(old, [-1, *old[1:-1], -1]) == [(i, i) for i in range(1, 99)]


@pytest.mark.parametrize("name", NAMES)
def test_names_comments_and_spacing_are_no_difference(name):
    text = sample(name).read_text()
    renamed = re.sub(r"%(rd|r|p|f)(?=[\d<])", r"%other\1", re.sub("//.*", "", text)).replace("$L", "$Label")
    assert ptxlab.diff(text, renamed.replace("_param_", "_argument_").expandtabs()).same


def test_one_new_instruction_is_one_line_though_every_register_is_renumbered():
    def chain(first, start):
        steps = "".join(f"add.u32 %r{n + 1}, %r{n}, {n - start};" for n in range(start, start + 20))
        return kernel(f".reg .u32 %r<30>; {first} mov.u32 %r{start}, 0; {steps} ret;")

    assert changed(ptx_diff(chain("", 1), chain("mov.u32 %r1, %tid.x;", 2))) == [
        (None, "mov.u32 %r21, %tid.x;")
    ]


def test_a_different_flow_of_values_is_a_difference():
    code = ".reg .u32 a, b; mov.u32 a, 1; mov.u32 b, 2; st.u32 [0], a; st.u32 [4], b; sub.u32 a, {}; ret;"
    rows = changed(ptx_diff(kernel(code.format("a, b")), kernel(code.format("b, a"))))
    assert rows == [("sub.u32 %r0, %r0, %r1;", "sub.u32 %r0, %r1, %r0;")]


def test_parameters_globals_and_branch_targets_keep_their_identity():
    def module(parameter="x", symbol="g", target="A"):
        code = f"""{{ .reg .u32 add; .reg .pred p; ld.param.u32 add, [{parameter}]; A: add.u32 add, add, 1;
            B: st.global.u32 [{symbol}], add; @p bra A; @p bra B; @p bra {target}; }}"""
        return kernel(code, ".param .u32 x, .param .u32 y", ".global .u32 g, h;")

    assert changed(ptx_diff(module(), module("y", "h", "B"))) == [
        ("ld.param.u32 %r0, [param0];", "ld.param.u32 %r0, [param1];"),
        ("st.global.u32 [g], %r0;", "st.global.u32 [h], %r0;"),
        ("@%p0 bra $L0;", "@%p0 bra $L1;"),
    ]
    assert "add.u32 %r0, %r0, 1;" in ptx_diff(module(), module(), context=None).text()


def test_functions_pair_up_by_their_names_in_the_source():
    names = ["_Z5twice4Pair", "twice$isra$0", "_ZN2ns5twiceEi", "_ZL5twicei"]
    assert {source_name(name) for name in names} == {"twice"}
    diff = ptxlab.diff(sample("clang"), sample("nvcc"))
    assert diff.remarks == []
    assert Change("lookup", "ptx_local_bytes", 88, 68) in diff.metrics
    assert Change("twice", "ptx_instructions", 7, 9) in diff.metrics
    assert diff.abi == []


def test_a_function_on_one_side_only():
    diff = ptxlab.diff(kernel("ret;"), kernel("ret;", before=".func extra() { ret; }"))
    assert diff.remarks == ["Only new defines extra."]
    assert changed(diff.code) == [(None, ".func extra"), (None, "ret;")]


def test_clang_underaligns_a_returned_pair_of_doubles(tmp_path):
    (tmp_path / "kernel.c").write_text(
        """#include <ptxlab.h>
        struct __attribute__((aligned(16))) Pair { double x, y; };
        NOINLINE struct Pair make(double x) { return (struct Pair){x, -x}; }
        KERNEL void k(struct Pair *out, double x) { *out = make(x); }"""
    )
    clang = toolchains.resolve("clang").compile(toolchains.Source(tmp_path / "kernel.c")).module
    nvcc = HEADER + ".extern .func (.param .align 16 .b8 func_retval0[16]) make(.param .b64 make_param_0);"
    assert ptxlab.diff(clang, nvcc).abi == ["make: result: 16 bytes with .align 8 → 16 bytes with .align 16"]


def test_numba_flattens_a_struct_that_cpp_passes_as_bytes():
    caller = HEADER + ".extern .func (.param .b64 r) chars(.param .align 1 .b8 s[3]);"
    (difference,) = ptxlab.diff(caller, sample("numba_c_abi")).abi
    assert "takes 1 parameter [3 bytes with .align 1] → 3 parameters" in difference
    assert "flattened" in difference


def test_numbas_own_convention_against_the_c_one():
    caller = HEADER + ".extern .func (.param .b64 r) mean(.param .b32 a, .param .b32 b);"
    result, parameters = ptxlab.diff(caller, sample("numba")).abi
    assert result == "mean: result: .b64 → .b32"
    assert "Numba's ABI returns a status" in parameters


def test_gccs_convention_against_clangs():
    said = "\n".join(ptxlab.diff(sample("clang"), sample("gcc")).abi)
    assert "hidden first pointer, as GCC returns aggregates" in said
    assert "flattened" not in said
    assert "lookup: parameter 0: 68 bytes with .align 4 → .u64" in said


def test_an_alignment_moves_a_kernels_parameters():
    old, new = (kernel("ret;", f".param .u8 c, .param .align {n} .b8 s[16], .param .u64 p") for n in (8, 16))
    assert ptxlab.diff(old, new).abi[-1] == "k: offsets of the parameters: 0, 8, 24 → 0, 16, 32"


def test_sass_registers_and_labels_are_normalised():
    old = "entry:\n\tMOV R4, 0x1;\n.L0:\n\tIADD3 R2, R4.reuse, R4, RZ;\n\t@P0 BRA .L0;\n\tS2R R0, SR_TID.X;\n"
    new = "entry:\n\tMOV R9, 0x1;\n.L3:\n\tIADD3 R5, R9, R9, RZ;\n\t@P2 BRA .L3;\n\tS2R R1, SR_TID.Y;\n"
    assert changed(sass_diff(old, new)) == [("S2R r2, SR_TID.X;", "S2R r2, SR_TID.Y;")]


def test_the_sass_of_two_files():
    diff = ptxlab.diff(sample("clang"), sample("nvcc"), sass=True, arch="sm_80")
    assert Change("lookup, sm_80", "stack_bytes", 88, 0) in diff.metrics
    assert "STL" in str(diff)
    padded = kernel(".reg .u32 unused; mov.u32 unused, 1; ret;")
    assert ptxlab.diff(kernel("ret;"), padded, sass=True).remarks == ["The machine code is identical."]
    with pytest.raises(UsageError, match="only kernels have SASS"):
        ptxlab.diff(sample("gcc"), sample("clang"), sass=True)


def test_equal_lines_fold_and_the_page_is_escaped():
    lines = "".join(f"bar.sync {n};" for n in range(16))
    diff = ptx_diff(kernel(lines + "ret;"), kernel(lines + '.pragma "<b>"; ret;'), ("<i>", "new"))
    assert "18 equal lines" in diff.text()
    assert "bar.sync 12" not in diff.text()
    assert "bar.sync 13" in diff.text()
    assert not re.search("<[bi]>", diff.html())
    assert "&lt;b&gt;" in diff.html()
