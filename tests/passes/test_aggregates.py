"""The write analysis, GCC's aggregate modes, and param-byref."""

import pytest

from ptxlab import passes, ptx
from tests.cpu.support import kernel
from tests.passes.support import compile_c, metric, outputs, reasons, rewrite_c, rewritten

TABLE = bytes(range(64))
PRELUDE = """struct T { int c[16]; };
NOINLINE int get(const struct T *t, int i) { return t->c[i]; }
NOINLINE void set(struct T *t, int i) { t->c[i] = i; }
NOINLINE int *at(struct T *t, int i) { return t->c + i; }
NOINLINE int deep(struct T *t, int n) {
  if (n) return deep(t, n - 1) * 2 + deep(t, n / 2); t->c[1] = 0; return 1; }
NOINLINE int walk(const int *p, int n) { return n ? walk(p + 1, n - 1) * 3 + walk(p, n / 2) : *p; }
NOINLINE int own(struct T t, int i) { t.c[i] = 9; return t.c[3]; }
int (*volatile pointer)(const struct T *, int) = get;
const struct T *volatile seen[8];
"""


def source(statements, const=""):
    return f"{PRELUDE} KERNEL void k(int *out, {const} struct T t) {{ int i = global_id(); {statements} }}"


@pytest.mark.parametrize(
    ("statements", "const", "copied"),
    [
        ("out[i] = t.c[i];", "", False),
        ("out[i] = get(&t, i) + *at(&t, i) + walk(t.c, i % 4) + own(t, i);", "", False),
        ("((struct T *)out)[i] = t;", "", False),
        ("out[i] = *(i & 1 ? t.c + i : out + 9);", "", False),
        ("t.c[i] = 1; out[i] = t.c[2];", "", True),
        ("set(&t, i); out[i] = t.c[2];", "", True),
        ("*at(&t, i) = 1; out[i] = t.c[2];", "", True),
        ("deep(&t, i % 3); out[i] = t.c[i];", "", True),
        ("memcpy(&t, out + 16, 4 * i); out[i] = t.c[2];", "", True),
        ("memset(&t, 0, 4 * i); out[i] = t.c[2];", "", True),
        ("set((struct T *)&t, i); out[i] = get(&t, 2);", "const", True),
        ("out[i] = pointer(&t, i);", "", True),
        ("out[i] = pointer(&t, i);", "const", False),
        ("seen[i] = &t; out[i] = get(seen[i], i);", "", True),
        ("seen[i] = &t; out[i] = get(seen[i], i);", "const", False),
    ],
)
def test_byref_copies_exactly_where_a_write_cannot_be_ruled_out(statements, const, copied):
    byref, copy = (compile_c(source(statements, const), aggregates=mode) for mode in ("byref", "copy"))
    assert byref.aggregates_effective == ("copy" if copied else "byref")
    assert outputs(byref.module, TABLE) == outputs(copy.module, TABLE)


def test_byref_needs_cvta_param_only_where_the_address_leaves_the_kernel():
    loop = compile_c(source("int s = 0; for (int j = 0; j < i; j++) s += t.c[j]; out[i] = s;")).module
    assert "cvta.param" not in str(loop)
    passed = compile_c(source("out[i] = get(&t, i);")).module
    assert "cvta.param" in str(passed.function("k"))
    assert passed.version >= (7, 7)


@pytest.mark.parametrize("mode", ["copy", "byref"])
def test_a_small_struct_that_gcc_reads_as_one_word_need_not_be_aligned_for_that(mode):
    text = """struct P { short a, b, c, d; }; NOINLINE int f(struct P *p) { return p->a + p->d; }
    KERNEL void k(int *out, const struct P p) { struct P v = p; out[global_id()] = f(&v); }"""
    module = compile_c(text, aggregates=mode).module
    assert "ld.param.u64" not in [i.mnemonic for i in module.function("k").instructions() if "ar1" in str(i)]
    assert outputs(module, bytes([1, 0, 2, 0, 3, 0, 4, 0]))[0] == 5


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize("statements", ["out[i] = t.c[i];", "out[i] = get(&t, i) + t.c[3];"])
def test_param_byref_undoes_the_copy_mode(toolchain, statements):
    outcome = rewrite_c("param-byref", source(statements), toolchain, "copy", TABLE)
    assert (outcome.sites, metric(outcome, "ptx_local_bytes")) == (1, 0)


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("statements", "reason"),
    [("set(&t, i); out[i] = t.c[2];", "written in set"), ("out[i] = pointer(&t, i);", "indirect call")],
)
def test_param_byref_keeps_a_copy_that_may_be_written(toolchain, statements, reason):
    outcome = rewrite_c("param-byref", source(statements), toolchain, "copy", TABLE)
    assert outcome.sites == 0
    assert reason in reasons(outcome)


def test_param_byref_frees_a_callee_that_reads_the_copy_as_local():
    outcome = rewrite_c("address-spaces+param-byref", source("out[i] = get(&t, i);"), "gcc", "copy", TABLE)
    assert metric(outcome, "local_accesses") == 0


def test_a_copy_in_another_order_is_no_copy():
    body = """.local .align 4 .b8 frame[8]; ld.param.u32 %r4, [t]; ld.param.u32 %r2, [t+4];
    st.local.u32 [frame+FIRST], %r4; st.local.u32 [frame+SECOND], %r2;
    mov.u64 %d0, frame; and.b32 %r3, %t, 1; mad.wide.u32 %d1, %r3, 4, %d0; ld.local.u32 %v, [%d1];"""
    for first, second, sites in (("0", "4", 1), ("4", "0", 0)):
        text = kernel(
            body.replace("FIRST", first).replace("SECOND", second), "", ", .param .align 4 .b8 t[8]"
        )
        assert rewritten(ptx.parse(text), "param-byref", aggregate=TABLE[:8]).sites == sites


@pytest.mark.parametrize("member", ["int c[16]", "char c[64]", "short c[28]; double d"])
def test_param_byref_leaves_a_copy_in_a_frame_that_holds_more(member):
    text = f"""struct T {{ {member}; }};
    NOINLINE int get(const struct T *t, int i) {{ return t->c[i]; }}
    KERNEL void k(int *out, struct T t) {{
      int i = global_id(), scratch[8];
      for (int j = 0; j < 8; j++) scratch[j] = out[8 + j];
      scratch[i & 7] ^= get(&t, i);
      out[i] = scratch[out[i] & 7];
    }}"""
    module = compile_c(text, "nvrtc", "default").module
    outcome = rewritten(module, "param-byref", passes.Context(), TABLE)
    assert (outcome.sites, reasons(outcome)) == (0, "the variable is also written in k")


@pytest.mark.parametrize(
    ("loop", "sites"),
    [
        ("add.u64 %d3, %d0, %d2; add.u64 %d4, %d1, %d2; ld.param.u32 %r4, [%d4]; st.local.u32 [%d3], %r4;",
         1),
        ("ld.param.u32 %r4, [%d6]; add.u64 %d6, %d6, 4; st.local.u32 [%d5], %r4; add.u64 %d5, %d5, 4;", 1),
        ("ld.param.u32 %r4, [%d6]; add.u64 %d6, %d6, 0; st.local.u32 [%d5], %r4; add.u64 %d5, %d5, 4;", 0),
        ("add.u64 %d3, %d0, %d2; sub.u64 %d4, %d1, %d2;"
         "ld.param.u32 %r4, [%d4+60]; st.local.u32 [%d3], %r4;", 0),
        ("add.u64 %d3, %d0, %d2; add.u64 %d4, %d1, %d2; ld.param.u8 %r4, [%d4]; st.local.u32 [%d3], %r4;", 0),
    ],
)  # fmt: skip
def test_a_loop_is_a_copy_only_if_source_and_target_move_in_step(loop, sites):
    body = f""".local .align 8 .b8 frame[64]; mov.u64 %d0, frame; mov.u64 %d1, t; mov.u64 %d2, 0;
    mov.u64 %d5, %d0; mov.u64 %d6, %d1;
    again: {loop} add.u64 %d2, %d2, 4; setp.ne.u64 %p, %d2, 64; @%p bra again;
    mad.wide.u32 %d7, %t, 8, %d0; ld.local.v2.u32 {{%r1, %r2}}, [%d7];
    mad.lo.u32 %v, %r1, 3, %r2;"""
    module = ptx.parse(kernel(body, "", ", .param .align 4 .b8 t[64]"))
    outcome = rewritten(module, "param-byref", aggregate=TABLE)
    assert (outcome.sites, metric(outcome, "loops")) == (sites, 1 - sites)


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_the_copy_for_an_inline_helper_that_indexes_a_large_struct_goes(toolchain):
    text = """struct T { int c[4][15], row, n; };
    INLINE int sum(struct T t, int i) { int s = 0; while (i--) s += t.c[t.row & 3][i] >> 4; return s; }
    KERNEL void k(int *out, struct T t) { out[global_id()] = sum(t, global_id()); }"""
    outcome = rewrite_c("all", text, toolchain, aggregate=bytes(range(248)))
    assert metric(outcome, "ptx_local_bytes") == 0


def test_a_calls_result_that_a_loop_stores_is_no_copy_of_a_parameter():
    before = ".func (.param .align 4 .b8 r[4]) f() { st.param.u32 [r], 7; ret; }"
    body = """.local .align 4 .b8 frame[4]; mov.u32 %r2, 0;
    again: { .param .align 4 .b8 r[4]; call (r), f; ld.param.u32 %r4, [r]; } st.local.u32 [frame], %r4;
    add.u32 %r2, %r2, 1; setp.ne.u32 %p, %r2, 2; @%p bra again; ld.local.u32 %v, [frame];"""
    module = ptx.parse(kernel(body, before, ", .param .align 4 .b8 t[64]"))
    assert rewritten(module, "param-byref", aggregate=TABLE).sites == 0
