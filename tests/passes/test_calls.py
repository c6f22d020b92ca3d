"""reg-args, param-aggregates and inline."""

import pytest

from ptxlab import passes
from tests.passes.support import callees, compile_c, metric, reasons, rewrite, rewrite_c, rewritten

THREE_CALLEES = """
static NOINLINE int private_one(int x, char c) { return x * 3 + c; }
NOINLINE float visible_one(float x, short s) { return x * s; }
NOINLINE int addressed_one(int x) { return x + 7; }
int (*volatile pointer)(int) = addressed_one;
KERNEL void k(int *out) {
  int i = global_id();
  out[i] = private_one(i, out[i]) + visible_one(i, out[i]) + pointer(i) + addressed_one(out[i] >> 1);
}"""
VECTORS = """
struct V { int x, y; long z; char tag[3]; };
NOINLINE struct V add(struct V a, struct V b) {
  a.x += b.x; a.y ^= b.y; a.z -= b.z; a.tag[2] = b.tag[0]; return a; }
NOINLINE void bump(struct V *v) { v->x++; }
KERNEL void k(int *out) {
  int i = global_id();
  struct V a = {out[i] >> 2, i, out[i + 8], {1, 2, 3}}, c = add(add(a, a), a);
  BUMP;
  out[i] = c.x + c.y + c.z + c.tag[2] + a.x + a.tag[2];
}"""


def in_registers(outcome):
    return {f.name for f in outcome.module.functions if f.params and f.params[0].space == "reg"}


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_reg_args_changes_only_functions_whose_every_caller_is_known(toolchain):
    module = compile_c(THREE_CALLEES, toolchain).module
    alone = rewritten(module, "reg-args", passes.Context())
    assert in_registers(alone) == {"private_one"}
    assert set(alone.reports[0].reasons) == {"other modules may call it", "its address is taken"}
    assert in_registers(rewritten(module, "reg-args")) == {"private_one", "visible_one"}


def test_reg_args_copes_with_recursion():
    source = """NOINLINE long fib(int n) { return n < 2 ? n : fib(n - 1) * 3 + fib(n - 2); }
    KERNEL void k(int *out) { out[global_id()] = fib(global_id()); }"""
    assert in_registers(rewrite_c("reg-args+reuse-regs", source)) == {"fib"}


def test_reg_args_leaves_a_parameter_whose_address_is_taken():
    callee = """.func (.param .u32 r) f(.param .u32 x) { .reg .b64 %a; .reg .b32 %x;
    mov.u64 %a, x; ld.local.u32 %x, [%a]; st.param.u32 [r], %x; ret; }"""
    call = "{ .param .u32 a; .param .u32 r; st.param.u32 [a], %t; call (r), f, (a); ld.param.u32 %v, [r]; }"
    function = rewrite("reg-args", call, callee).module.function("f")
    assert (function.results[0].space, function.params[0].space) == ("reg", "param")


@pytest.mark.parametrize("chain", ["param-aggregates", "reg-args+param-aggregates", "all+param-aggregates"])
def test_structs_travel_in_param_and_real_pointers_stay(chain):
    module = rewrite_c(chain, VECTORS.replace("BUMP", "bump(&c)")).module
    add, bump = module.function("add"), module.function("bump")
    assert [(v.size, v.alignment) for v in (*add.results, *add.params)] == [(24, 8)] * 3
    assert not bump.params[0].shape


def test_all_leaves_no_frame_around_calls_by_value():
    outcome = rewrite_c("all", VECTORS.replace("BUMP", ""))
    assert (metric(outcome, "ptx_local_bytes"), metric(outcome, "generic_accesses")) == (0, 0)
    assert callees(outcome) == ["add", "add"]


def test_without_signatures_param_aggregates_says_so():
    outcome = rewritten(compile_c(VECTORS.replace("BUMP", "")).module, "param-aggregates")
    assert outcome.sites == 0
    assert "signatures are lacking" in reasons(outcome)


def test_clones_are_left_alone():
    source = """struct S { int a[8]; };
    static NOINLINE int pick(struct S s, int unused) { return s.a[1] + s.a[2]; }
    KERNEL void k(int *out) { out[global_id()] = pick(((struct S *)out)[global_id() + 1], 3); }"""
    outcome = rewrite_c("param-aggregates", source)
    assert (outcome.sites, reasons(outcome)) == (0, "it is a clone")


def test_a_struct_with_bit_fields_stays_behind_its_pointer():
    source = """struct S { char c; struct { int a : 13, b : 16; } bits[1]; };
    NOINLINE struct S make(int i) { return (struct S){i, {{i, 2}}}; }
    KERNEL void k(int *out) { out[global_id()] = make(global_id()).bits[0].a; }"""
    outcome = rewrite_c("param-aggregates", source)
    assert outcome.sites == 0
    assert "bit-fields" in reasons(outcome)


def test_a_pointer_that_llvm_promoted_out_of_a_struct_is_not_taken_for_the_struct():
    source = """struct S { int *p; };
    static NOINLINE void set(struct S s) { *s.p = 4; }
    KERNEL void k(int *out) { set((struct S){out + global_id()}); }"""
    assert rewrite_c("param-aggregates", source, "clang", opt="O3").sites == 0


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_a_callee_sees_its_store_to_its_parameter_and_the_caller_does_not(toolchain):
    source = """struct S { int a[6]; };
    NOINLINE void poke(int *p, int i) { p[i] = 77; }
    NOINLINE int f(struct S s, int i) { poke(s.a, i); return s.a[2]; }
    KERNEL void k(int *out) {
      struct S s = ((struct S *)out)[global_id() + 2];
      out[global_id()] = f(s, global_id() % 3) ^ s.a[2];
    }"""
    outcome = rewrite_c("param-aggregates+all", source, toolchain)
    assert "cvta.param" not in str(outcome.module)


HELPERS = """
struct S { int a[5]; };
struct S scaled(struct S s, int by) { for (int j = 0; j < 5; j++) s.a[j] *= by; return s; }
NOINLINE int kept(int x) { return x ^ 5; }
int again(int n) { return n > 0 ? again(n - 1) * 3 + again(n - 2) : 1; }
KERNEL void k(int *out) {
  int i = global_id();
  struct S s = scaled(scaled(((struct S *)out)[i + 2], i), 3);
  out[i] = kept(s.a[0]) + s.a[4] + again(i % 4);
}"""


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize("chain", ["inline", "reg-args+inline", "param-aggregates+inline"])
def test_inline_spares_noinline_and_recursive_functions(toolchain, chain):
    outcome = rewrite_c(chain, HELPERS, toolchain, opt="O0")
    assert set(callees(outcome)) - {"memcpy"} == {"kept", "again"}
    assert {"it is marked noinline", "it is recursive"} <= set(outcome.reports[-1].reasons)


def test_nothing_is_inlined_where_the_source_is_not_known():
    outcome = rewritten(compile_c(HELPERS, opt="O0").module, "inline")
    assert outcome.sites == 0
    assert "noinline" in reasons(outcome)
