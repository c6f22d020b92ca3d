"""Addresses that are taken apart and put together again, and copies into something longer."""

import pytest

from ptxlab import ptx
from tests.cpu.support import kernel
from tests.passes.support import compile_c, metric, outputs, reasons, rewrite, rewrite_c, rewritten
from tests.programs import disguises

TABLE = bytes(range(64))
BUILDS = [("gcc", "O2"), ("clang", "O0"), ("clang", "O2")]


@pytest.mark.parametrize(("toolchain", "opt"), BUILDS)
@pytest.mark.parametrize("name", disguises.DISGUISES)
def test_a_write_through_a_disguised_address_is_seen(name, toolchain, opt):
    source = f"""{disguises.PRELUDE}
    {disguises.definition(name, "INLINE" if toolchain == "gcc" else "static NOINLINE")}
    struct T {{ int c[16]; }};
    KERNEL void k(int *out, struct T t) {{
      int i = global_id();
      struct T *p = &t;
      expose(p);
      p = (struct T *){name}((uint64_t)p, (1 << 20) + i);
      expose(p);
      p->c[1] = i + 7;
      out[i] = t.c[1];
    }}"""
    assert compile_c(source, toolchain, "byref", opt).aggregates_effective == "copy"
    outcome = rewrite_c("param-byref+address-spaces+all", source, toolchain, "byref", TABLE, opt)
    assert outputs(outcome.module, TABLE)[:8] == list(range(7, 15))


FRAME = ".local .align 8 .b8 frame[8]; cvta.local.u64 %d0, frame; st.u32 [%d0], 1;"
HALVES = "mov.b64 {%r2, %r3}, %d0;"
JOINED = "mul.wide.u32 %d2, %r3, 65536; shl.b64 %d2, %d2, 16; cvt.u64.u32 %d3, %r2; add.u64 %d1, %d2, %d3;"
SEARCH = """mov.u64 %d1, 0; mov.u64 %d2, 0x800000000000;
again: add.u64 %d3, %d1, %d2; TEST selp.b64 %d1, %d3, %d1, %p;
shr.u64 %d2, %d2, 1; setp.ne.u64 %q, %d2, 0; @%q bra again;"""
CALLEES = """.shared .align 8 .b8 cells[64];
.func (.reg .b32 %r) above(.reg .b64 %a, .reg .b64 %b) { set.ge.u32.u64 %r, %a, %b; ret; }
.func (.reg .b64 %r) distance(.reg .b64 %a, .reg .b64 %b) { sub.u64 %r, %a, %b; ret; }"""
# Each leaves the address that is in %d0 in %d1 as well.
ROUTES = {
    "halves": HALVES + JOINED,
    "shuffle": HALVES + "shfl.sync.bfly.b32 %r2, %r2, 0, 31, 255;" + JOINED,
    "atomic": """mov.u64 %d4, cells; mad.wide.u32 %d4, %t, 8, %d4; atom.shared.exch.b64 %d5, [%d4], %d0;
        ld.shared.v2.u32 {%r2, %r3}, [%d4];""" + JOINED,
    "comparison": SEARCH.replace("TEST", "setp.ge.u64 %p, %d0, %d3;"),
    "callee compares": SEARCH.replace("TEST", "call (%r2), above, (%d0, %d3); setp.ne.u32 %p, %r2, 0;"),
    "float": "cvt.rn.f64.u64 %d2, %d0; cvt.rzi.u64.f64 %d1, %d2;",
    "distance to a buffer": "sub.u64 %d2, %out, %d0; sub.u64 %d1, %out, %d2;",
    "distance in a callee": "call (%d2), distance, (%d0, %out); add.u64 %d1, %out, %d2;",
    "distance in halves": f"""sub.u64 %d4, %d0, %out; mov.b64 {{%r2, %r3}}, %d4; {JOINED}
        add.u64 %d1, %d1, %out;""",
    "one side of a choice": HALVES + JOINED + "setp.lt.u32 %p, %t, 99; selp.b64 %d1, %d1, %out, %p;",
    "doubling": "add.u64 %d2, %d0, %d0; sub.u64 %d3, %d2, %d0; sub.u64 %d4, %d3, %d0; add.u64 %d1, %d3, %d4;",
}  # fmt: skip


@pytest.mark.parametrize("route", ROUTES)
def test_no_pass_loses_an_address_on_its_way(route):
    body = f"{FRAME} {ROUTES[route]} st.u32 [%d1], %t; ld.u32 %v, [%d0];"
    assert rewrite("promote-frame", body, CALLEES).sites == 0
    assert outputs(rewrite("address-spaces", body, CALLEES).module)[:8] == list(range(8))


def test_a_global_address_from_halves_is_not_taken_for_a_null_pointer():
    choice = "setp.lt.u32 %p, %t, 4; selp.b64 %d1, %d1, %d0, %p; ld.u32 %v, [%d1];"
    assert "memory" in reasons(
        rewrite("address-spaces", f"{FRAME} mov.b64 {{%r2, %r3}}, %o; {JOINED} {choice}")
    )


@pytest.mark.parametrize(
    "use",
    [
        "and.b64 %d2, %d0, 3; cvt.u32.u64 %r4, %d2;",
        "setp.eq.u64 %p, %d0, 0; selp.u32 %r4, 1, 2, %p;",
        "add.u64 %d2, %d0, 8; setp.lt.u64 %p, %d0, %d2; selp.u32 %r4, 1, 2, %p;",
        "add.u64 %d2, %d0, 8; call (%r4), above, (%d2, %d0);",
        "add.u64 %d2, %d0, 8; call (%d3), distance, (%d2, %d0); cvt.u32.u64 %r4, %d3;",
    ],
)
def test_what_does_not_tell_where_an_address_is_is_no_escape(use):
    body = f"{FRAME} {use} ld.u32 %v, [%d0]; add.u32 %v, %v, %r4;"
    assert rewrite("promote-frame", body, CALLEES).sites == 2


def test_a_large_index_stays_within_a_parameter_that_has_not_escaped():
    source = """struct T { int c[15], n; };
    KERNEL void k(int *out, struct T t) { size_t i = global_id(); out[i] = t.c[i * t.n]; }"""
    assert "cvta.param" not in str(compile_c(source).module)


@pytest.mark.parametrize(("toolchain", "opt"), BUILDS)
@pytest.mark.parametrize(
    "filling",
    [
        "memcpy(b, &t, 64); b[8] = 1; b[9] = 2;",
        "b[0] = 1; memcpy(b + 1, &t, 64); b[9] = 2;",
        "memset(b, 1, 80); memcpy(b, &t, 32);",
        "memcpy(b, &t, 64); memcpy(b + 8, &t, 16);",
    ],
)
def test_a_parameter_copied_into_a_longer_array_is_not_read_in_place(filling, toolchain, opt):
    source = f"""struct T {{ uint64_t v[8]; }};
    KERNEL void k(int *out, struct T t) {{
      uint64_t b[10]; {filling} out[global_id()] = b[global_id() + 2] + b[global_id()];
    }}"""
    assert metric(rewrite_c("param-byref", source, toolchain, "byref", TABLE, opt), "ptx_local_bytes") >= 80


def test_an_index_may_read_the_unwritten_rest_of_a_longer_array():
    body = """.local .align 4 .b8 frame[32]; ld.param.u32 %r4, [t]; st.local.u32 [frame], %r4;
    mov.u64 %d0, frame; mad.wide.u32 %d1, %t, 4, %d0; ld.local.u32 %r5, [%d1];
    setp.eq.u32 %p, %t, 0; selp.u32 %v, %r5, 0, %p;"""
    module = ptx.parse(kernel(body, "", ", .param .align 4 .b8 t[4]"))
    assert "beyond the parameter" in reasons(rewritten(module, "param-byref", aggregate=TABLE[4:8]))


@pytest.mark.parametrize(
    "move",
    [
        "sub.u64 %y, %to, %from; add.u64 %x, %y, %from; ld.u32 %w, [%from]; st.u32 [%x], %w;",
        "and.b64 %x, %from, -4; ld.u32 %w, [%x]; st.u32 [%to], %w;",
    ],
)
def test_memcpy_may_take_apart_an_address_that_does_not_escape_for_its_caller(move):
    memcpy = f""".func memcpy(.reg .b64 %to, .reg .b64 %from, .reg .b64 %n) {{
    .reg .b64 %x, %y; .reg .b32 %w; {move} ret; }}"""
    body = f"{FRAME} mov.u64 %d1, 4; call memcpy, (%o, %d0, %d1); ld.u32 %v, [%o];"
    assert outputs(rewrite("address-spaces", body, memcpy).module)[:8] == [1] * 8
