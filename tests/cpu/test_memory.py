"""State spaces, initialisers and atomics, on either executor."""

import struct

import numpy as np
import pytest

from ptxlab.arguments import Blob
from tests.cpu.support import kernel, launch, values


def test_one_generic_load_reaches_a_different_space_in_each_thread(on):
    before = ".global .u32 g = 10; .const .u32 c = 20; .shared .u32 s;"
    body = """.local .u32 l; st.local.u32 [l], 40; st.shared.u32 [s], 30;
    cvta.global.u64 %d0, g;
    setp.eq.u32 %p, %t, 1; @%p cvta.const.u64 %d0, c;
    setp.eq.u32 %p, %t, 2; @%p cvta.shared.u64 %d0, s;
    setp.eq.u32 %p, %t, 3; @%p cvta.local.u64 %d0, l;
    setp.eq.u32 %p, %t, 4; @%p cvta.param.u64 %d0, x;
    ld.u32 %v, [%d0];
    isspacep.global %p, %d0; @%p add.u32 %v, %v, 1; isspacep.const %p, %d0; @%p add.u32 %v, %v, 2;
    isspacep.shared %p, %d0; @%p add.u32 %v, %v, 3; isspacep.local %p, %d0; @%p add.u32 %v, %v, 4;"""
    out = np.zeros(5, np.uint32)
    launch(kernel(body, before, ", .param .u32 x"), out, np.uint32(50), on=on, block=5)
    assert out[:4].tolist() == [11, 22, 33, 44] and out[4] // 10 == 5


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        (".u32 x[4] = {1, -2}", struct.pack("<4i", 1, -2, 0, 0)),
        (".u16 x[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}}", struct.pack("<8H", *range(1, 9))),
        (".f32 x[] = {0f3F800000, 1.5, -2.5e-1, 0d4000000000000000}", struct.pack("<4f", 1, 1.5, -0.25, 2)),
        (".v2 .f64 x = {0.1, 0d7FF0000000000000}", struct.pack("<2d", 0.1, np.inf)),
        (".b8 x[16]", bytes(16)),
        (".u64 x[2] = {3 * 4 + 1, 0xFFFFFFFFFFFFFFFF}", struct.pack("<2q", 13, -1)),
    ],
)
def test_initialisers(on, declaration, expected):
    body = "mov.u64 %d0, x; mad.wide.u32 %d0, %t, 4, %d0; ld.global.u32 %v, [%d0];"
    got = values(body, f".global .align 16 {declaration};", on=on, block=4)
    assert struct.pack("<4I", *got) == expected


def test_initialisers_that_hold_addresses(on):
    masks = ", ".join(f"{0xFF << 8 * n:#x}(generic(x) + 8)" for n in range(8))
    before = f""".const .u32 x[3] = {{1, 20, 300}}; .global .u64 p[2] = {{x, generic(x) + 4}};
    .global .align 8 .u8 bytewise[8] = {{{masks}}};"""
    body = """ld.global.u64 %d0, [p]; ld.const.u32 %v, [%d0];
    ld.global.u64 %d0, [p+8]; ld.u32 %r2, [%d0]; add.u32 %v, %v, %r2;
    ld.global.u64 %d0, [bytewise]; ld.u32 %r2, [%d0]; add.u32 %v, %v, %r2;"""
    assert values(body, before, on=on) == [321]


def test_narrow_loads_extend_and_narrow_stores_truncate(on):
    body = """mov.u32 %r2, 0x1280; st.u8 [%o], %r2; ld.s8 %r3, [%o]; ld.u8 %d0, [%o]; ld.u16 %r4, [%o];
    cvt.u32.u64 %v, %d0; mad.lo.u32 %v, %v, 1000, %r3; add.u32 %v, %v, %r4;"""
    assert values(body, on=on) == [128000]


def test_each_block_has_its_own_static_and_dynamic_shared_memory(on):
    before = ".shared .align 4 .b8 fixed[160]; .extern .shared .align 4 .b8 sized[];"
    body = """mov.u32 %r2, fixed; mov.u32 %r3, sized; sub.u32 %r4, 39, %t;
    mad.lo.u32 %r5, %t, 4, %r2; st.shared.u32 [%r5], %i;
    mad.lo.u32 %r5, %t, 4, %r3; mul.lo.u32 %r6, %i, 1000; st.shared.u32 [%r5], %r6;
    bar.sync 0;
    mad.lo.u32 %r5, %r4, 4, %r2; ld.shared.u32 %v, [%r5];
    mad.lo.u32 %r5, %r4, 4, %r3; ld.shared.u32 %r6, [%r5]; add.u32 %v, %v, %r6;"""
    expected = [1001 * (40 * block + 39 - t) for block in range(3) for t in range(40)]
    assert values(body, before, on=on, block=40, grid=3, shared=160) == expected


def test_a_callee_writes_its_callers_local_memory(on):
    callee = """.func put(.reg .b64 %a, .reg .b32 %x) {
    .local .u32 own; st.local.u32 [own], 9; st.v2.u32 [%a], {%x, %x}; ret; }"""
    body = """.local .align 8 .b8 l[16]; cvta.local.u64 %d0, l; and.b32 %r2, %t, 1;
    mad.wide.u32 %d0, %r2, 8, %d0;
    call put, (%d0, %t); cvta.to.local.u64 %d1, %d0; ld.local.u32 %v, [%d1+4];"""
    assert values(body, callee, on=on, block=5) == [0, 1, 2, 3, 4]


def test_alloca_in_a_loop_gives_its_memory_back(on):
    body = """setp.eq.u32 %p, %t, 3; @%p bra END; mov.u32 %r2, 0; mul.wide.u32 %d2, %t, 4;
    add.u64 %d3, %d2, 400;
    L: stacksave.u64 %d0; alloca.u64 %d1, %d3, 8; add.u64 %d1, %d1, %d2;
    st.local.u32 [%d1], %t; ld.local.u32 %r3, [%d1]; add.u32 %v, %v, %r3; stackrestore.u64 %d0;
    add.u32 %r2, %r2, 1; setp.lt.u32 %p, %r2, 2000; @%p bra L; END:"""
    assert values(body, on=on, block=4) == [0, 2000, 4000, 0]


def test_each_thread_gets_its_own_block_from_malloc(on):
    before = (
        ".extern .func (.param .b64 block) malloc(.param .b64 size); .extern .func free(.param .b64 block);"
    )
    body = """{ .param .b64 size; .param .b64 block; st.param.b64 [size], 16; call (block), malloc, (size);
    ld.param.b64 %d0, [block]; }
    st.u32 [%d0+12], %i; barrier.sync 0; ld.u32 %v, [%d0+12];
    { .param .b64 block; st.param.b64 [block], %d0; call free, (block); }"""
    assert values(body, before, on=on, block=600, grid=2) == list(range(1200))


def test_registers_of_128_bits_and_cache_hints(on):
    body = """.reg .b128 %x, %y; cvt.u64.u32 %d0, %t; mov.b128 %x, {%d0, 7}; mov.b128 %y, %x;
    st.global.b128 [g], %y;
    createpolicy.fractional.L2::evict_last.b64 %d1, 1.0; ld.global.L2::cache_hint.u32 %v, [g+8], %d1;"""
    out = np.zeros(1, np.uint32)
    launch(kernel(body, ".global .align 16 .b8 g[16];").replace("7.8", "8.3"), out, on=on)
    assert out[0] == 7


def test_a_pointer_inside_a_parameter(on):
    table = Blob("table", np.array([5, 6, 7], np.uint32).view(np.uint8))
    argument = Blob("s", np.array([2, 0], np.uint64).view(np.uint8), {8: table})
    body = "ld.param.u32 %r2, [s]; ld.param.u64 %d0, [s+8]; mad.wide.u32 %d0, %r2, 4, %d0; ld.u32 %v, [%d0];"
    out = np.zeros(1, np.uint32)
    launch(kernel(body, "", ", .param .align 8 .b8 s[16]"), out, argument, on=on)
    assert out[0] == 7


def test_parameters_lie_at_their_alignment(on):
    """A char, a 16-aligned pair and a pointer are at 0, 16 and 32."""
    body = """mov.u64 %d0, c; mov.u64 %d1, pair; mov.u64 %d2, out; setp.eq.u32 %p, %t, 0;
    selp.u64 %d1, %d1, %d2, %p;
    sub.u64 %d1, %d1, %d0; cvt.u32.u64 %v, %d1;"""
    text = kernel(body).replace(
        "(.param .u64 out", "(.param .u8 c, .param .align 16 .b8 pair[16], .param .u64 out"
    )
    out = np.zeros(2, np.uint32)
    launch(text, np.uint8(1), bytes(16), out, on=on, block=2)
    assert out.tolist() == [16, 32]


@pytest.mark.parametrize("cells", [1, 3, 64])
@pytest.mark.parametrize(
    ("operation", "dtype", "step"),
    [
        ("add.u32", "u4", lambda old, x: old + x),
        ("add.u64", "u8", lambda old, x: old + x),
        ("add.f32", "f4", lambda old, x: old + x),
        ("add.f64", "f8", lambda old, x: old + x),
        ("add.noftz.f16", "f2", lambda old, x: old + x),
        ("min.s32", "i4", min),
        ("max.u64", "u8", max),
        ("and.b32", "u4", lambda old, x: old & x),
        ("or.b64", "u8", lambda old, x: old | x),
        ("xor.b32", "u4", lambda old, x: old ^ x),
        ("exch.b32", "u4", lambda old, x: x),
        ("inc.u32", "u4", lambda old, x: 0 if old >= x else old + 1),
        ("dec.u32", "u4", lambda old, x: x if old == 0 or old > x else old - 1),
    ],
)
def test_atomics_take_effect_one_after_another(on, operation, dtype, step, cells):
    """In any serial order, each value that is written is seen by one thread, or is the final one."""
    size = np.dtype(dtype).itemsize
    given, memory = np.random.default_rng(1).integers(1, 12, 96).astype(dtype), np.full(cells, 7, dtype)
    seen = given.copy()
    body = f""".reg .b{8 * size} %x; ld.param.u64 %d0, [cells]; ld.param.u64 %d1, [given];
    rem.u32 %r2, %i, {cells}; mad.wide.u32 %d0, %r2, {size}, %d0; mad.wide.u32 %d1, %i, {size}, %d1;
    ld.b{8 * size} %x, [%d1]; atom.{operation} %x, [%d0], %x; st.b{8 * size} [%d1], %x;"""
    text = kernel(body, "", ", .param .u64 cells, .param .u64 given")
    launch(text, np.zeros(96, np.uint32), memory, seen, on=on, grid=2, block=48)
    for cell in range(cells):
        olds, operands = seen[cell::cells].tolist(), given[cell::cells].tolist()
        assert sorted([7, *map(step, olds, operands)]) == sorted([*olds, memory[cell]])


def test_a_float_sum_flushes_subnormals_in_global_memory_alone(on):
    body = """st.shared.u32 [s], 0; bar.sync 0; red.shared.add.f32 [s], 0f00000001;
    red.global.add.f32 [g], 0f00000001;
    bar.sync 0; ld.shared.u32 %v, [s]; ld.volatile.global.u32 %r2, [g]; mad.lo.u32 %v, %r2, 100, %v;"""
    assert values(body, ".shared .f32 s; .global .f32 g;", on=on, block=8) == [8] * 8


def test_a_loop_of_compare_and_swap(on):
    body = """ld.volatile.global.u32 %v, [g];
    AGAIN: mov.u32 %r2, %v; add.u32 %r3, %r2, 1; atom.global.cas.b32 %v, [g], %r2, %r3;
    setp.ne.u32 %p, %v, %r2; @%p bra AGAIN;"""
    assert sorted(values(body, ".global .u32 g;", on=on, block=40, grid=2)) == list(range(80))


def test_atomics_of_128_bits_compare_and_move_both_halves(on):
    """Every thread tries to claim a cell that is all zero, and one whose high half is not."""
    body = """.reg .b128 %old, %zero, %mine; mov.b128 %zero, {0, 0};
    cvt.u64.u32 %d0, %t; add.u64 %d0, %d0, 1; not.b64 %d1, %d0; mov.b128 %mine, {%d0, %d1};
    ld.param.u64 %d2, [cells]; atom.cas.b128 %old, [%d2], %zero, %mine; mov.b128 {%d3, %d4}, %old;
    or.b64 %d3, %d3, %d4; setp.eq.u64 %p, %d3, 0; selp.u32 %v, 1000, 0, %p;
    atom.global.cas.b128 %old, [%d2+16], %zero, %mine;
    atom.exch.b128 %old, [%d2+32], %mine; mov.b128 {%d3, %d4}, %old;
    cvt.u32.u64 %r2, %d3; add.u32 %v, %v, %r2;"""
    text = kernel(body, "", ", .param .u64 cells").replace("7.8", "8.3").replace("sm_80", "sm_90")
    out, cells = np.zeros(40, np.uint32), np.array([[0, 0], [0, 9], [0, 0]], np.uint64)
    launch(text, out, cells, on=on, block=40)
    (winner,) = np.flatnonzero(out >= 1000) + 1
    assert cells[:2].tolist() == [[winner, 2**64 - 1 - int(winner)], [0, 9]] and cells[2, 1] == ~cells[2, 0]
    assert sorted([*out % 1000, cells[2, 0]]) == list(range(41))
