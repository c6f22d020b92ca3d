"""Scopes, control flow, liveness and metrics, against values counted by hand."""

import pytest

from ptxlab import Error, ptx
from ptxlab.ptx import Body, parameter_offsets
from ptxlab.ptx.flow import blocks as flow
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.flow.liveness import Liveness
from ptxlab.ptx.flow.loops import loop_bodies
from tests.ptx.reassembly import machine_code
from tests.ptx.sampled import HEADER, kernel, sample

REGISTERS = ".reg .u32 a, b, c, d; .reg .u64 w; .reg .pred p;"


def body(code):
    return Body.of(ptx.parse(kernel(REGISTERS + code)).function("k"))


def metrics(code, params=""):
    return ptx.function_metrics(ptx.parse(kernel(code, params)).function("k"))


def test_a_shadowed_register_gets_a_name_of_its_own():
    flat = body("mov.u32 a, 1; { .reg .u32 a; mov.u32 a, 2; add.u32 b, a, a; } add.u32 c, a, b;")
    assert list(map(str, flat.code)) == [
        "mov.u32 a, 1;",
        "mov.u32 a_1, 2;",
        "add.u32 b, a_1, a_1;",
        "add.u32 c, a, b;",
    ]


def test_a_label_belongs_to_its_scope():
    flat = body("{ again: @p bra again; } { again: @p bra again; } ret;")
    assert len(loop_bodies(flow.basic_blocks(flat))) == 2


@pytest.mark.parametrize("name", ["features", "gcc", "clang", "triton"])
def test_flattening_scopes_keeps_the_machine_code(name):
    module = ptx.read(sample(name))
    flat = module.replacing(Body.of(function).function() for function in module.functions)
    assert machine_code(str(flat)) == machine_code(str(module))


def test_blocks_of_a_diamond():
    blocks = flow.basic_blocks(body("@p bra other; mov.u32 a, 1; bra join; other: mov.u32 a, 2; join: ret;"))
    assert [block.successors for block in blocks[:4]] == [[2, 1], [3], [3], []]
    assert blocks[3].predecessors == [1, 2]


@pytest.mark.parametrize(
    ("code", "loops"),
    [
        ("ret;", 0),
        ("top: @p bra top; ret;", 1),
        ("outer: mov.u32 a, 0; inner: @p bra inner; @p bra outer; ret;", 2),
        ("top: @p bra top; add.u32 a, a, 1; @p bra top; ret;", 1),
        ("bra late; early: ret; late: bra early;", 0),
        ("ret; dead: bra dead;", 0),
        ("top: mov.u32 a, 0; t: .branchtargets top, out; brx.idx a, t; out: ret;", 1),
    ],
)
def test_loops(code, loops):
    assert metrics(REGISTERS + code)["loops"] == loops


def test_a_branch_to_nowhere_is_an_error():
    with pytest.raises(Error, match="line 6: k has no label 'gone'"):
        metrics("bra gone;")


@pytest.mark.parametrize(
    ("code", "registers", "words"),
    [
        ("mov.u32 a, 1; add.u32 b, a, 1; add.u32 c, b, 1; st.u32 [8], c;", 1, 1),
        ("mov.u32 a, 1; mov.u32 b, 1; mov.u64 w, 8; add.u32 c, a, b; st.u32 [w], c;", 3, 4),
        ("mov.u32 a, 1; mov.u32 b, 1; st.u32 [8], a;", 1, 1),
        ("mov.u32 a, 1; setp.eq.u32 p, a, 0; @p st.u32 [8], a;", 2, 1),
        # b lives all the way round the loop, though its last use in the text comes before c.
        ("mov.u32 b, 1; top: st.u32 [8], b; mov.u32 c, 2; setp.eq.u32 p, c, 0; @p bra top;", 2, 2),
        # A guarded write keeps the old value alive, where there is one.
        ("mov.u32 a, 1; mov.u32 b, 1; setp.eq.u32 p, b, 0; @p mov.u32 a, 2; st.u32 [8], a;", 2, 2),
        ("mov.u32 b, 1; setp.eq.u32 p, b, 0; @p mov.u32 a, 2; st.u32 [8], a;", 1, 1),
        ("mov.u32 b, 1; setp.eq.u32 p, b, 0; @p bra x; mov.u32 a, 2; x: st.u32 [8], a;", 1, 1),
        ("ld.v4.u32 {a, b, c, d}, [8]; st.v2.u32 [8], {a, d};", 2, 2),
        ("mov.u32 a, 1; mov.u32 b, 1; bar.sync a, b;", 2, 2),
    ],
)
def test_most_live_at_once(code, registers, words):
    assert Liveness(body(code + " ret;")).pressure() == (registers, words)


def test_liveness_at_boundaries():
    liveness = Liveness(body("mov.u32 a, 0; top: add.u32 b, a, 1; setp.eq.u32 p, b, c; @p bra top; ret;"))
    assert liveness.live_in[1] == liveness.live_out[1] == liveness.bits(["a", "c"])


def test_register_results_and_arguments_are_live():
    text = (
        ".func (.reg .u32 r) f(.reg .u32 x) { .reg .u32 t; mov.u32 r, 1; mov.u32 t, 8; st.u32 [t], x; ret; }"
    )
    counts = ptx.function_metrics(ptx.parse(text).function("f"))
    assert (counts["virtual_regs"], counts["max_live_regs"]) == (3, 3)


def test_every_metric_of_a_small_kernel():
    counts = metrics(
        """.local .align 4 .b8 frame[24]; .reg .b32 %r<5>; .reg .b64 %rd<2>; .reg .pred p;
        ld.param.u64 %rd1, [out];
        ld.global.nc.v2.u32 {%r1, %r2}, [%rd1];
        top: st.local.u8 [frame], %r1;
        atom.shared::cta.add.u32 %r3, [%r2], 1;
        ld.u16 %r4, [%rd1];
        add.u32 %r1, %r3, %r4;
        setp.ne.u32 p, %r1, 0;
        @p bra top;
        { .local .u64 more; frob %r1; }
        bar.sync 0;
        ret;""",
        ".param .u8 flag, .param .u64 out",
    )
    assert {name: count for name, count in counts.items() if count} == {
        "ptx_instructions": 11, "ptx_arithmetic": 1, "ptx_compare": 1, "ptx_memory": 5, "ptx_control": 2,
        "ptx_sync": 1, "ptx_other": 1,
        "generic_accesses": 1, "global_accesses": 1, "shared_accesses": 1, "local_accesses": 1,
        "param_accesses": 1,
        "accesses_8bit": 1, "accesses_16bit": 1, "accesses_32bit": 1, "accesses_64bit": 2,
        "ptx_local_bytes": 32, "ptx_param_bytes": 16, "branches": 1, "loops": 1, "predicated": 1,
        "virtual_regs": 8, "max_live_regs": 4, "max_live_words": 5,
    }  # fmt: skip


def test_parameters_are_laid_out_by_their_alignment():
    text = kernel("ret;", ".param .u8 c, .param .align 16 .b8 pair[16], .param .u64 .ptr .align 64 p")
    assert parameter_offsets(ptx.parse(text).function("k").params) == ([0, 16, 32], 40)
    assert ptx.function_metrics(ptx.read(sample("isa1")).function("fill"))["ptx_param_bytes"] == 8


def test_a_kernel_counts_each_function_that_it_can_reach_once():
    module = ptx.parse(
        HEADER
        + """.func leaf() { .local .u32 x[3]; call leaf; ret; }
        .func by_table() { ret; }
        .func unused() { trap; }
        .func other_name();
        .alias other_name, leaf;
        .global .u64 table[1] = {by_table};
        .entry k() { .reg .u64 r; call other_name; call other_name; ld.global.u64 r, [table]; ret; }"""
    )
    assert "unused" not in symbols.reachable(symbols.references(module), ["k"])
    total = ptx.ModuleMetrics(module).with_callees("k")
    assert (total["ptx_instructions"], total["calls"], total["ptx_local_bytes"]) == (7, 3, 12)
