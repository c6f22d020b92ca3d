import pytest

from ptxlab import passes
from tests.passes.support import callees, compile_c, metric, mnemonics, reasons, rewrite, rewrite_c, rewritten

THREE_SPACES = """
NOINLINE unsigned sum(const unsigned *p, int n) { unsigned s = 0; while (n--) s += *p++; return s; }
NOINLINE unsigned twice(const unsigned *p, int n) { return sum(p, n) * 2; }
KERNEL void k(unsigned *out) {
  SHARED(unsigned, tile, 8);
  unsigned i = global_id(), own[4] = {i, 2, 3, 4};
  tile[i] = out[i + 8];
  barrier();
  out[i] = twice(tile, i) + twice(own, i % 4) + twice(out + 16, i);
}"""
SHARED = ".shared .align 8 .b8 tile[64];"


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_a_function_is_copied_for_each_space_that_it_is_called_with(toolchain):
    outcome = rewrite_c("address-spaces", THREE_SPACES, toolchain)
    assert metric(outcome, "generic_accesses") == 0
    assert len(set(callees(outcome))) == 6


def test_a_visible_function_keeps_a_generic_version():
    outcome = rewritten(compile_c(THREE_SPACES).module, "address-spaces", passes.Context())
    assert "ld.u32" in mnemonics(outcome, "sum")
    assert metric(outcome, "generic_accesses") == 0


def test_a_direct_call_of_a_function_whose_address_is_taken_counts():
    source = """NOINLINE int get(int *p) { return *p; }
    int (*volatile pointer)(int *) = get;
    KERNEL void k(int *out) { int i = global_id(); out[i] = get(&i) + pointer(out + 9); }"""
    assert {"ld.local.u32", "ld.global.u32"} <= set(mnemonics(rewrite_c("address-spaces", source)))


def test_an_address_that_may_be_in_two_spaces_stays_generic():
    body = """cvta.shared.u64 %d0, tile; mad.wide.u32 %d0, %t, 4, %d0; setp.lt.u32 %p, %t, 4;
    selp.b64 %d1, %d0, %o, %p; st.u32 [%d1], 3; ld.u32 %v, [%d1];"""
    assert rewrite("address-spaces", body, SHARED).reports[0].reasons == {
        "the address may be in several spaces": 2
    }


def test_the_distance_between_two_spaces_does_not_fool_it():
    body = """cvta.shared.u64 %d0, tile; sub.u64 %d1, %o, %d0; add.u64 %d2, %d0, %d1; ld.u32 %v, [%d2];"""
    assert "ld.u32" in mnemonics(rewrite("address-spaces", body, SHARED))


@pytest.mark.parametrize(("stored", "load"), [("%o", "ld.global.u32"), ("%d0", "ld.u32")])
def test_a_pointer_from_memory_is_global_only_if_no_other_kind_is_stored(stored, load):
    body = f"""cvta.shared.u64 %d0, tile; st.u32 [%d0], 5; mad.wide.u32 %d1, %t, 8, %out;
    st.u64 [%d1+512], {stored}; ld.u64 %d2, [%d1+512]; ld.u32 %v, [%d2]; st.u64 [%d1+512], 0;"""
    assert load in mnemonics(rewrite("address-spaces", body, SHARED))


def test_a_table_of_pointers_to_constants_is_not_taken_for_global():
    before = """.const .u32 seven = 7; .global .u64 table = generic(seven);"""
    outcome = rewrite("address-spaces", "ld.global.u64 %d1, [table]; ld.u32 %v, [%d1];", before)
    assert "from memory" in reasons(outcome)


def test_atomics_and_volatile_accesses_keep_their_order_and_qualifiers():
    body = """cvta.shared.u64 %d0, tile; st.volatile.u32 [%d0], 0; bar.sync 0;
    atom.relaxed.cta.add.u32 %r1, [%d0], %t; red.add.u32 [%out+512], 1; bar.sync 0;
    ld.volatile.u32 %v, [%d0]; ld.acquire.gpu.u32 %r2, [%out+512];"""
    accesses = [m for m in mnemonics(rewrite("all", body, SHARED)) if "shared" in m or "global" in m]
    assert [m for m in accesses if not m.startswith("cvta")] == [
        "st.volatile.shared.u32",
        "atom.relaxed.cta.shared.add.u32",
        "red.global.add.u32",
        "ld.volatile.shared.u32",
        "ld.acquire.gpu.global.u32",
        "st.global.u32",
    ]


def test_a_loop_over_a_frame_keeps_one_pointer():
    body = """.local .align 4 .b8 frame[64]; cvta.local.u64 %d0, frame; mov.u64 %d1, %d0;
    mad.wide.u32 %d2, %t, 4, %d0;
    again: st.u32 [%d1], %t; setp.ne.u64 %p, %d1, %d2; add.u64 %d1, %d1, 4; @%p bra again;
    ld.u32 %v, [%d2];"""
    listed = mnemonics(rewrite("address-spaces", body))
    assert listed.count("add.u64") == 1
    assert "cvta.local.u64" not in listed


def test_a_device_function_never_reads_a_kernels_parameter_with_ld_param():
    source = """struct T { int c[16]; };
    NOINLINE int get(const struct T *t, int i) { return t->c[i]; }
    KERNEL void k(int *out, struct T t) { out[global_id()] = get(&t, global_id()); }"""
    outcome = rewrite_c("address-spaces", source, aggregate=bytes(range(64)))
    assert "only a kernel" in reasons(outcome)


@pytest.mark.parametrize("chain", ["read-only", "all"])
@pytest.mark.parametrize(
    ("pointer", "statement", "loads"),
    [
        ("int *restrict p", "if (p[global_id()] == 7) __builtin_trap();", 1),
        ("int *p", "if (p[global_id()] == 7) __builtin_trap();", 0),
        ("volatile int *restrict p", "if (p[global_id()] == 7) __builtin_trap();", 0),
        ("struct S *restrict p", "if (p[global_id()].flag[0] == 7) __builtin_trap();", 0),
        ("int *restrict p", "set(p + global_id(), p[9]);", 0),
    ],
)
def test_only_a_restrict_pointer_that_is_never_written_is_read_only(chain, pointer, statement, loads):
    source = f"""struct S {{ volatile int flag[2]; }}; NOINLINE void set(int *p, int v) {{ *p = v; }}
    KERNEL void k({pointer}) {{ {statement} }}"""
    assert str(rewrite_c(chain, source).module).count("ld.global.nc") == loads
