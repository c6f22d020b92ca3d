"""The passes that `extended` adds to `all`."""

import numpy as np
import pytest

import ptxlab
from ptxlab import passes, ptx
from ptxlab.ptx.flow.blocks import basic_blocks
from ptxlab.ptx.flow.loops import loop_bodies
from tests.cpu.support import kernel, launch
from tests.passes.support import WHOLE, callees, mnemonics, outputs, reasons, rewrite, rewrite_c

FRAME = ".local .align 16 .b8 f[64]; mov.u64 %d0, f;"
FILLED = FRAME + "".join(f"add.u32 %r1, %t, {k * k}; st.local.u32 [%d0+{4 * k}], %r1;" for k in range(16))


def counted(rounds, work="mad.lo.u32 %v, %v, 3, %t;", label="again", counter="%r2"):
    return f"""mov.u32 {counter}, 0; {label}: {work}
    add.u32 {counter}, {counter}, 1; setp.lt.u32 %p, {counter}, {rounds}; @%p bra {label};"""


def has_loop(outcome):
    return bool(loop_bodies(basic_blocks(ptx.Body.of(outcome.module.kernels[0]))))


def test_extended_runs_all_in_its_order():
    assert [name for name in passes.expand("extended") if name in passes.ALL] == list(passes.ALL)


@pytest.mark.parametrize(
    ("body", "sites"),
    [
        (counted(5), 1),
        # An inner loop whose length is the outer one's counter.
        (counted(4, counted("%r2", label="inner", counter="%r3")), 2),
        # A way out that depends on the data, after which the counter is read.
        (counted(6, "setp.eq.u32 %q, %r2, %t; @%q bra out_;") + "out_: mov.u32 %v, %r2;", 1),
        # A pointer that runs up to an end which is only known relative to it.
        (
            """add.u64 %d1, %o, 64; add.u64 %d2, %d1, 12; again: ld.u32 %r2, [%d1]; add.u32 %v, %v, %r2;
            add.u64 %d1, %d1, 4; setp.ne.u64 %p, %d1, %d2; @%p bra again;""",
            1,
        ),
        # A counter that wraps around, and a guarded assignment of a number that is otherwise known.
        (
            """mov.u16 %h0, 65534; setp.lt.u32 %q, %t, 3; again: mov.u32 %r3, 5; @%q mov.u32 %r3, 7;
            mad.lo.u32 %v, %v, 3, %r3; add.u16 %h0, %h0, 1; setp.ne.u16 %p, %h0, 2; @%p bra again;""",
            1,
        ),
    ],
)
def test_counted_loops_are_written_out(body, sites):
    outcome = rewrite("unroll", body)
    assert (outcome.sites, has_loop(outcome)) == (sites, False)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (counted("%t"), "not known to end"),
        (counted(100), "not known to end"),
        (counted(60, "mad.lo.u32 %v, %v, %v, %t;" * 6), "too long"),
        (counted(4, '.pragma "nounroll"; add.u32 %v, %v, %t;'), "nounroll"),
        (counted(2, counted("%t", label="inner", counter="%r3")), "holds a loop that stays"),
        # x < x + 3 fails where the sum wraps around.
        (
            """sub.u32 %r2, -1, %t; add.u32 %r3, %r2, 3; again: setp.lt.u32 %p, %r2, %r3; add.u32 %v, %v, 1;
            add.u32 %r2, %r2, 1; @%p bra again;""",
            "not known to end",
        ),
        (
            "mov.u32 %r2, 0; setp.eq.u32 %q, %t, 1; @%q bra in_;" + counted(3, "add.u32 %v, %v, 1; in_:"),
            "two ways in",
        ),
    ],
)
def test_other_loops_stay(body, reason):
    outcome = rewrite("unroll", body)
    assert outcome.sites == 0
    assert reason in reasons(outcome)


def test_a_long_loop_is_written_out_where_that_frees_a_frame():
    work = """and.b32 %r3, %r2, 15;
    mul.wide.u32 %d1, %r3, 4; add.u64 %d1, %d1, %d0; ld.local.u32 %r4, [%d1]; st.local.u32 [%d1], %v;"""
    outcome = rewrite("unroll+promote-frame", FILLED + counted(60, work + "mad.lo.u32 %v, %v, %r4, %t;" * 6))
    assert ".local" not in str(outcome.module)


def test_a_frames_address_is_followed_through_terms_that_cancel():
    work = """shl.b64 %d3, %d1, 2; add.u64 %d3, %d3, %d1; add.u64 %d3, %d3, %d2; ld.u32 %r4, [%d3];
    mad.lo.u32 %v, %v, 3, %r4; add.u64 %d1, %d1, 4;"""
    start = "cvta.local.u64 %d1, f; neg.s64 %d2, %d1; shl.b64 %d2, %d2, 2;"
    assert ".local" not in str(rewrite("unroll+promote-frame", FILLED + start + counted(4, work)).module)


def test_each_round_has_its_own_call_and_a_table_of_labels_survives():
    callee = """.func (.param .u32 r) g(.param .u32 a) {
    .reg .u32 %x; ld.param.u32 %x, [a]; st.param.u32 [r], %x; ret; }"""
    call = """{ .param .u32 a; .param .u32 r; st.param.u32 [a], %r2; call (r), g, (a);
    ld.param.u32 %r3, [r]; } mad.lo.u32 %v, %v, 3, %r3;"""
    jump = "mov.u32 %r2, 0; and.b32 %r1, %t, 1; table: .branchtargets first, last; brx.idx %r1, table; first:"
    outcome = rewrite("unroll+reg-args", jump + counted(3, call) + "last:", callee)
    assert callees(outcome) == ["g"] * 3
    assert "st.param.u32" not in mnemonics(outcome)


def indexed(mask, access):
    return f"and.b32 %r2, %t, {mask}; mul.wide.u32 %d3, %r2, 4; add.u64 %d1, %d3, %d0; {access}"


@pytest.mark.parametrize(
    "access",
    [
        "st.local.u32 [%d1+32], %v;",
        "ld.local.u32 %r5, [%d1+32]; add.u32 %v, %v, %r5;",
        "st.local.u8 [%d1+33], %v;",
        "cvta.local.u64 %d2, %d1; st.u32 [%d2+32], %v;",
    ],
)
def test_a_moved_slot_sees_the_indexed_accesses_that_reach_it(access):
    """Threads 6 and 7 index the very slots that the loop keeps its state in."""
    work = "ld.local.v2.u32 {%r3, %r4}, [%d0+56]; mad.lo.u32 %v, %r3, 5, %r4; st.local.u32 [%d0+56], %v;"
    body = FILLED + counted(3, indexed(7, access) + counted(2, work, "inner", "%r6"), counter="%r7")
    outcome = rewrite("split-frame+promote-frame", body)
    assert outcome.reports[0].changed == 1
    assert "ld.local.v2.u32" not in mnemonics(outcome)


def test_a_small_array_becomes_a_choice_among_registers():
    source = """KERNEL void k(unsigned *out) {
      unsigned i = global_id(), counts[4] = {0};
      for (unsigned x = out[i + 8]; x; x >>= 2) counts[x & 3]++;
      out[i] = counts[0] + 20 * counts[1] + 400 * counts[2] + 8000 * counts[3];
    }"""
    assert "st.local.u32" in mnemonics(rewrite_c("all", source))
    assert not any(
        name.startswith(("ld.local", "st.local")) for name in mnemonics(rewrite_c("extended", source))
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (indexed(15, "ld.local.u32 %v, [%d1];"), "no slot is read at a fixed place"),
        (
            counted(4, indexed(15, "st.local.u32 [%d1], %t;"), counter="%r7") + "ld.local.u32 %v, [%d0];",
            "cost more",
        ),
        (indexed(15, "ld.local.u32 %v, [%d1]; st.local.u64 [%d0+8], %d0;"), "stored in memory"),
        (
            indexed(15, "setp.lt.u32 %q, %t, 3; @%q st.local.u32 [%d1], %t; ld.local.u32 %v, [%d0];"),
            "guarded",
        ),
    ],
)
def test_other_frames_stay_whole(body, reason):
    outcome = passes.apply(ptx.parse(kernel(FILLED + body)), "split-frame", WHOLE)
    assert outcome.sites == 0
    assert reason in reasons(outcome)


@pytest.mark.parametrize(
    ("type", "divisor"),
    [*(("u16", d) for d in (2, 7, 13, 65535)), *(("s16", d) for d in (2, 7, -13, -32768))],
)
def test_every_short_dividend(type, divisor):
    body = f"""cvt.u16.u32 %h0, %i; div.{type} %h1, %h0, {divisor}; rem.{type} %h2, %h0, {divisor};
    mov.b32 %v, {{%h1, %h2}};"""
    outcome, found = rewrite("divide-short", body), np.zeros(1 << 16, np.uint32)
    assert outcome.sites == 2
    launch(str(outcome.module), found, grid=64, block=1024)
    dividends = np.arange(1 << 16).astype(np.uint16 if type == "u16" else np.int16).astype(int)
    quotients = np.trunc(dividends / divisor).astype(int)
    assert (found == (quotients & 0xFFFF | (dividends - quotients * divisor & 0xFFFF) << 16)).all()


def test_a_routine_of_one_instruction_is_no_call_and_the_others_stay():
    source = """NOINLINE float half(float x) { return x / 2; }
    KERNEL void k(float *out) { out[global_id()] = fmaxf(half(global_id()), 2) + expf(global_id()); }"""
    before, after = (set(callees(rewrite_c(chain, source))) for chain in ("none", "inline-builtins"))
    assert before - after == {"fmaxf"}
    assert "half" in after


def test_a_function_that_takes_a_lambda_is_inlined_unless_it_is_marked(tmp_path):
    (source := tmp_path / "apply.cu").write_text("""
    template <class F> __device__ int twice(F f, int x) { return f(f(x)); }
    template <class F> __device__ __noinline__ int once(F f, int x) { return f(x); }
    __global__ void k(int *a) { auto f = [=](int x) { return a[x]; }; *a = twice(f, 1) + once(f, 2); }""")
    lab = ptxlab.build(
        source, toolchains="gcc", opt="O0", aggregates="byref", passes=["inline", "inline-cxx"]
    )
    before, after = (str(lab.ptx(row)) for row in lab.variants.index)
    assert ("_Z5twice" in before, "_Z5twice" in after, "_Z4once" in after) == (True, False, True)


def test_the_code_is_right_after_every_loop_and_frame():
    inner = counted("%r7", indexed(1, "st.local.u32 [%d1], %v; ld.local.u32 %v, [%d0+4];"), "inner", "%r6")
    module = ptx.parse(kernel(FILLED + counted(3, inner, counter="%r7") + counted(4, label="last")))
    whole = passes.apply(module, "unroll+split-frame", WHOLE)
    assert [report.changed for report in whole.reports] == [3, 1]
    for limit in range(whole.sites):
        part = passes.apply(module, "unroll+split-frame", WHOLE, limit)
        assert (part.sites, outputs(part.module)) == (limit, outputs(module))
