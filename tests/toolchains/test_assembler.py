import pickle
import re

import pytest

from ptxlab.errors import CompileError
from ptxlab.toolchains.sass import assembler
from tests.ptx.sampled import kernel, sample

STORE = ".reg .u64 p; .reg .u32 v; ld.param.u64 p, [out]; {} st.global.u32 [p], v; ret;"


def storing(code, before="", name="k"):
    return kernel(STORE.format(code), ".param .u64 out", before, name)


def hash_of(text, name="k"):
    return assembler.assemble(text, name, "sm_90").resources.sass_hash


def test_columns_of_a_kernel_with_a_frame_and_a_callee():
    assembled = assembler.assemble(sample("clang").read_text(), "lookup", "sm_80")
    assert assembled.resources.stack_bytes == 88
    assert assembled.resources.spill_bytes == assembled.resources.shared_bytes == 0
    assert 8 <= assembled.resources.registers <= 40
    assert [name for _, name in assembled.code.callees] == ["twice"]
    assert assembled.command == "ptxas -v -lineinfo -arch=sm_80 kernel.ptx -o kernel.cubin"
    assert pickle.loads(pickle.dumps(assembled)) == assembled


def test_each_kernel_of_a_module_has_its_own_figures():
    tile = ".shared .u32 tile[64]; ld.volatile.shared.u32 v, [tile+4];"
    small = storing("mov.u32 v, 1;", name="small")
    both = storing(tile) + small[small.index(".visible") :]
    assert assembler.assemble(both, "k", "sm_80").resources.shared_bytes == 256
    assert assembler.assemble(both, "small", "sm_80") == assembler.assemble(small, "small", "sm_80")


def test_spills_are_counted():
    loads = "".join(f"ld.volatile.global.u32 %r{n}, [p+{4 * n}];" for n in range(64))
    stores = "".join(f"st.volatile.global.u32 [p+{4 * n}], %r{63 - n};" for n in range(64))
    text = storing(f".reg .u32 %r<64>; {loads} {stores} mov.u32 v, 0;").replace(") {", ") .maxnreg 24 {")
    resources = assembler.assemble(text, "k", "sm_90").resources
    assert resources.registers == 24
    assert resources.spill_bytes >= 4 * (64 - 24)


def test_a_warning_is_kept():
    text = storing("mov.u32 v, 0;")
    assert assembler.assemble(text, "k", "sm_90").warnings == ""
    warned = assembler.assemble(text.replace(") {", ") .maxnreg 3 {"), "k", "sm_90").warnings
    assert warned.startswith("ptxas warning :") and "register" in warned


def test_the_hash_ignores_names():
    def named(table, name):
        load = f"ld.global.u32 v, [{table}+4];"
        return hash_of(storing(load, f".global .u32 {table}[2] = {{1, 2}};", name), name)

    assert named("table", "k") == named("other", "a_longer_name")


def test_the_hash_sees_code_constants_and_which_variable_is_meant():
    lookup = ".reg .u64 a; mov.u64 a, table; add.u64 a, a, p; ld.const.u32 v, [a];"
    two = "ld.volatile.global.u32 v, [{}]; st.volatile.global.u32 [{}], v;"
    texts = [
        storing("mov.u32 v, 1;"),
        storing("mov.u32 v, 2;"),
        storing(lookup, ".const .u32 table[2] = {1, 2};"),
        storing(lookup, ".const .u32 table[2] = {1, 3};"),
        storing(two.format("a", "b"), ".global .u32 a = 1; .global .u32 b = 2;"),
        storing(two.format("b", "a"), ".global .u32 a = 1; .global .u32 b = 2;"),
    ]
    assert len({hash_of(text) for text in texts}) == len(texts)


def test_an_old_target_assembles_for_the_architecture_asked_for():
    old = storing("mov.u32 v, 1;").replace("sm_80", "sm_30").replace("7.8", "3.1")
    assert hash_of(old) == hash_of(storing("mov.u32 v, 1;"))
    assert hash_of(old) != assembler.assemble(old, "k", "sm_80").resources.sass_hash


def test_accents_in_comments_do_no_harm():
    assert hash_of(storing("mov.u32 v, 1; // café\n")) == hash_of(storing("mov.u32 v, 1;"))


def test_a_rejection_has_ptxas_words_and_the_line():
    with pytest.raises(CompileError, match=r"(?s)line 7: mov.u32 v, w;.*Unknown symbol 'w'"):
        assembler.assemble(storing("\nmov.u32 v, w;\n"), "k", "sm_90")
    with pytest.raises(CompileError, match="sm_12"):
        assembler.assemble(storing("mov.u32 v, 1;"), "k", "sm_12")
    with pytest.raises(CompileError, match="no kernel 'j'; it has k"):
        assembler.assemble(storing("mov.u32 v, 1;"), "j", "sm_90")


def test_fields_of_any_release():
    line = "Used 40 registers, used 0 barriers, 56 bytes cumulative stack size, 440 bytes cmem[0], 2 moons"
    found = assembler.fields(line)
    assert [found[f] for f in ("registers", "barriers", "cumulative stack size", "cmem[0]")] == [
        40,
        0,
        56,
        440,
    ]
    assert assembler.fields("Used 5 registers, 32+16 bytes smem")["smem"] == 48


def test_a_callees_report_belongs_to_the_kernel_before_it():
    log = """ptxas info    : Compiling entry function 'a' for 'sm_90'
ptxas info    : Function properties for a
    16 bytes stack frame, 4 bytes spill stores, 8 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 40 bytes cumulative stack size, 256 bytes smem
ptxas info    : Function properties for f
    24 bytes stack frame, 12 bytes spill stores, 12 bytes spill loads
ptxas info    : Compiling entry function 'b' for 'sm_90'
ptxas info    : Function properties for b
    8 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 8 registers
"""
    assert assembler.resources(log) == {
        "a": {"registers": 32, "stack_bytes": 40, "spill_bytes": 16, "shared_bytes": 256},
        "b": {"registers": 8, "stack_bytes": 8, "spill_bytes": 0, "shared_bytes": 0},
    }


def test_identity_names_both_releases():
    assert re.fullmatch(r"ptxas \d+\.\d+\.\d+, nvdisasm \d+\.\d+\.\d+", assembler.identity().label)
