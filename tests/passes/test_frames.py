"""promote-frame and unroll-frame."""

import random

import pytest

from tests.passes.support import metric, mnemonics, reasons, rewrite, rewrite_c

FRAME = ".local .align 16 .b8 frame[32]; cvta.local.u64 %d0, frame;\n"
READER = """.func (.param .u32 r) reader(.param .u64 p) {
.reg .b64 %a; .reg .b32 %x; ld.param.u64 %a, [p]; ld.u32 %x, [%a+4]; st.param.u32 [r], %x; ret; }"""
CALL = """{ .param .u64 a; .param .u32 r; st.param.u64 [a], %d0;
call (r), reader, (a); ld.param.u32 %r1, [r]; }"""
_REGISTERS = {
    1: ["%h1", "%r1", "%d1"],
    2: ["%h1", "%r1", "%d1"],
    4: ["%r1", "%d1", "%f1"],
    8: ["%d1"],
}
_FOLD = {
    "%h1": "cvt.u32.u16 %r1, %h1;",
    "%r1": "",
    "%f1": "mov.b32 %r1, %f1;",
    "%d1": "mov.b64 {%r1, %r2}, %d1; xor.b32 %r1, %r1, %r2;",
}


def mixed_widths(seed):
    """Stores and loads of every width, sign and kind of register, some under a guard."""
    rng = random.Random(seed)
    lines = [FRAME, "setp.lt.u32 %p, %t, 3; ld.u64 %d2, [%out+64]; st.v2.u64 [%d0], {%d2, %d2};"]
    lines.append("st.u64 [%d0+16], %d2; st.u32 [%d0+24], -5; st.f32 [%d0+28], 0f3F801234;")
    for step in range(40):
        size = rng.choice([1, 2, 4, 8])
        offset, register = size * rng.randrange(32 // size), rng.choice(_REGISTERS[size])
        type = "f32" if register == "%f1" else f"{rng.choice('bus')}{8 * size}"
        guard = rng.choice(["", "", "@%p ", "@!%p "])
        lines.append(f"ld.u64 %d1, [%out+{128 + 8 * step}]; cvt.u32.u64 %r1, %d1;")
        lines.append("cvt.u16.u32 %h1, %r1; mov.b32 %f1, %r1;")
        if rng.random() < 0.5:
            lines.append(f"{guard}st.{type} [%d0+{offset}], {register};")
        else:
            lines.append(f"{guard}ld.{type} {register}, [%d0+{offset}]; {_FOLD[register]}")
            lines.append("mad.lo.u32 %v, %v, 31, %r1;")
    lines.append("ld.v4.u32 {%r1, %r2, %r3, %r4}, [%d0+16]; xor.b32 %v, %v, %r1; add.u32 %v, %v, %r4;")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("chain", ["promote-frame", "all"])
def test_accesses_of_mixed_widths_become_registers(chain, seed):
    assert metric(rewrite(chain, mixed_widths(seed)), "ptx_local_bytes") == 0


def test_a_callee_holds_back_only_the_bytes_that_it_touches():
    body = f"{FRAME} st.u32 [%d0+4], %t; st.u32 [%d0+8], %i; {CALL} ld.u32 %v, [%d0+8]; add.u32 %v, %v, %r1;"
    outcome = rewrite("promote-frame", body, READER)
    assert (outcome.sites, reasons(outcome)) == (2, "a callee uses the slot")


def test_a_wide_store_that_overlaps_a_held_slot_stays_with_its_other_half():
    body = f"{FRAME} st.u64 [%d0], 0x500000007; {CALL} ld.u32 %v, [%d0]; add.u32 %v, %v, %r1;"
    assert rewrite("promote-frame", body, READER).sites == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("mad.wide.u32 %d1, %t, 8, %out; st.u64 [%d1+512], %d0; ld.u64 %d2, [%d1+512]; st.u64 [%d1+512], 0;"
         "st.u32 [%d2+4], 9;", "stored in memory"),
        ("mov.b64 {%r1, %r2}, %d0; mov.b64 %d1, {%r1, %r2}; st.u32 [%d1+4], 9;", "cut to 32 bits"),
        ("and.b32 %r1, %t, 1; mad.wide.u32 %d1, %r1, 4, %d0; st.u32 [%d1], 9;", "indexed at run time"),
        ("setp.eq.u32 %p, %t, 1; selp.b64 %d1, %d0, %out, %p; st.u32 [%d1+4], 1;", "run time"),
        ("xor.b64 %d1, %d0, 4; st.u32 [%d1], 9;", "taken apart"),
    ],
)  # fmt: skip
def test_what_may_change_a_slot_unseen_keeps_it_in_memory(change, reason):
    outcome = rewrite("promote-frame", f"{FRAME} st.u32 [%d0+4], %t; {change} ld.u32 %v, [%d0+4];")
    assert outcome.sites == 0
    assert reason in reasons(outcome)


def test_a_frame_is_freed_once_the_slot_that_held_its_address_is_a_register():
    body = f"""{FRAME} .local .align 8 .b8 holder[8]; st.local.u64 [holder], %d0;
    ld.local.u64 %d1, [holder]; st.u32 [%d1+4], %t; ld.u32 %v, [%d0+4];"""
    assert metric(rewrite("promote-frame", body), "ptx_local_bytes") == 0


def test_each_level_of_a_recursion_keeps_its_own_slots():
    source = """
    struct P { int a, b; };
    NOINLINE int down(struct P *above, int n) {
      struct P here = {above->a + n, above->b * 3};
      if (n) { above->b = down(&here, n - 1); }
      return here.a + here.b;
    }
    KERNEL void k(int *out) { struct P p = {global_id(), 2}; out[p.a] = down(&p, p.a % 4) + p.b; }"""
    assert "callee uses the slot" in reasons(rewrite_c("all", source))


MATRIX = """KERNEL void k(unsigned *out) {
  unsigned m[4][4], t[4][4], i = global_id(), sum = 0;
  for (int r = 0; r < 4; r++) for (int c = 0; c < 4; c++) m[r][c] = out[64 + 16 * i + 4 * r + c];
  for (int r = 0; r < 4; r++) for (int c = 0; c < 4; c++) {
    t[r][c] = 0;
    for (int j = 0; j < 4; j++) t[r][c] += m[r][j] * m[j][c];
  }
  for (int r = 0; r < 4; r++) { if (t[r][r] % 5 == 0) break; sum = sum * 7 + t[r][3 - r]; }
  out[i] = sum + EXTRA;
}"""


@pytest.mark.parametrize("opt", ["O1", "O2", "Os"])
def test_nested_counted_loops_are_written_out_and_free_the_frame(opt):
    outcome = rewrite_c("all", MATRIX.replace("EXTRA", "0"), opt=opt)
    assert (metric(outcome, "ptx_local_bytes"), metric(outcome, "loops")) == (0, 0)
    assert "pragma" not in str(outcome.module)


def test_no_loop_is_unrolled_where_the_frame_would_stay():
    outcome = rewrite_c("unroll-frame", MATRIX.replace("EXTRA", "t[0][i % 4]"), opt="O1")
    assert outcome.sites == 0
    assert "would still be indexed" in reasons(outcome)


def test_a_nounroll_pragma_is_obeyed():
    loop = """mov.u64 %d1, %d0; add.u64 %d2, %d0, 16;
    again: PRAGMA st.u32 [%d1], %t; add.u64 %d1, %d1, 4; setp.ne.u64 %p, %d1, %d2; @%p bra again;
    ld.u32 %v, [%d0+8];"""
    assert "bra" not in mnemonics(rewrite("unroll-frame", FRAME + loop.replace("PRAGMA", "")))
    assert rewrite("unroll-frame", FRAME + loop.replace("PRAGMA", '.pragma "nounroll";')).sites == 0
