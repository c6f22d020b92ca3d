import pytest

from ptxlab import paths
from tests.passes.support import callees, mnemonics, reasons, rewrite, rewrite_c

_SUPPORT = (paths.SUPPORT / "string.ptx").read_text()
ROUTINES = _SUPPORT[_SUPPORT.index("\n", _SUPPORT.index(".address_size")) :]


def call(routine, target, second, size):
    type = "u32" if routine == "memset" else "u64"
    return f"""{{ .param .u64 a; .param .{type} b; .param .u64 n; .param .u64 r;
    st.param.u64 [a], {target}; st.param.{type} [b], {second}; st.param.u64 [n], {size};
    call (r), {routine}, (a, b, n); ld.param.u64 %d7, [r]; }} ld.u8 %v, [%d7];"""


@pytest.mark.parametrize("routine", ["memcpy", "memset"])
@pytest.mark.parametrize("size", [0, 7, 67, 1031])
def test_blocks_of_unknown_alignment_are_right_at_every_alignment(routine, size):
    body = """mad.wide.u32 %d0, %t, 1041, %out; add.u64 %d0, %d0, 64;
    add.u64 %d1, %out, 12000; add.u32 %r1, %t, 511;"""
    outcome = rewrite(
        "inline-memcpy", body + call(routine, "%d0", "%r1" if routine == "memset" else "%d1", size), ROUTINES
    )
    assert (outcome.sites, callees(outcome)) == (1, [])


@pytest.mark.parametrize(
    ("offset", "stores"), [(16, ["st.v2.u64", "st.u32", "st.u8"]), (4, ["st.u32"] * 5 + ["st.u8"])]
)
def test_accesses_are_as_wide_as_the_frames_alignment_allows(offset, stores):
    body = f".local .align 16 .b8 frame[64]; cvta.local.u64 %d0, frame; add.u64 %d1, %d0, {offset};"
    outcome = rewrite("inline-memcpy", body + call("memset", "%d1", 0x1A5, 21), ROUTINES)
    assert [m for m in mnemonics(outcome, "k") if m.startswith("st")][:-1] == stores


@pytest.mark.parametrize("distance", [-3, 3])
def test_memmove_loads_everything_before_it_stores(distance):
    body = f"mad.wide.u32 %d0, %t, 64, %out; add.u64 %d0, %d0, 80; add.u64 %d1, %d0, {distance};"
    assert rewrite("inline-memcpy", body + call("memmove", "%d0", "%d1", 29), ROUTINES).sites == 1
    assert "may overlap" in reasons(
        rewrite("inline-memcpy", body + call("memmove", "%d0", "%d1", 40), ROUTINES)
    )


def test_a_size_known_only_at_run_time_stays_a_call():
    body = "mad.wide.u32 %d0, %t, 64, %out; add.u64 %d0, %d0, 64; cvt.u64.u32 %d1, %t;"
    outcome = rewrite("inline-memcpy", body + call("memset", "%d0", 1, "%d1"), ROUTINES)
    assert (callees(outcome), reasons(outcome)) == (["memset"], "the size is not constant")


def test_the_c_type_of_a_pointer_gives_its_alignment():
    source = """struct S { int a[65]; };
    KERNEL void k(struct S *out) { out[global_id()] = out[9]; }"""
    outcome = rewrite_c("inline-memcpy", source)
    assert mnemonics(outcome).count("st.u32") == 65
    assert [function.name for function in outcome.module.functions] == ["k"]
