"""Branches, calls and launches, on either executor."""

import numpy as np
import pytest

from tests.cpu.support import kernel, launch, values

FIBONACCI = """
.func (.param .b32 result) fib(.param .b32 argument) {
  .reg .b32 %n, %a, %b; .reg .pred %p; .local .b32 kept;
  ld.param.b32 %n, [argument];
  setp.lt.u32 %p, %n, 2;
  @%p bra SMALL;
  { .param .b32 x; .param .b32 y; sub.u32 %a, %n, 1; st.param.b32 [x], %a; call (y), fib, (x);
  ld.param.b32 %a, [y]; }
  st.local.b32 [kept], %a;
  { .param .b32 x; .param .b32 y; sub.u32 %b, %n, 2; st.param.b32 [x], %b; call (y), fib, (x);
  ld.param.b32 %b, [y]; }
  ld.local.b32 %a, [kept]; add.u32 %a, %a, %b;
  st.param.b32 [result], %a;
  ret;
SMALL:
  st.param.b32 [result], %n;
  ret;
}"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def test_threads_loop_for_as_long_as_each_needs(on):
    body = """add.u32 %r2, %i, 1;
    HEAD: setp.eq.u32 %p, %r2, 1; @%p bra DONE;
    and.b32 %r3, %r2, 1; setp.ne.u32 %q, %r3, 0; @%q bra ODD;
    shr.u32 %r2, %r2, 1;
    JOIN: add.u32 %v, %v, 1; bra HEAD;
    ODD: mad.lo.u32 %r2, %r2, 3, 1; bra JOIN;
    DONE:"""
    assert values(body, on=on, block=50, grid=3) == [collatz(n + 1) for n in range(150)]


def test_a_loop_with_two_entries(on):
    body = """and.b32 %r2, %t, 1; setp.eq.u32 %p, %r2, 1; @%p bra B;
    A: add.u32 %v, %v, 2;
    B: add.u32 %v, %v, 3; setp.lt.u32 %q, %v, 20; @%q bra A;"""
    assert values(body, on=on, block=2) == [20, 23]


def test_a_guarded_write_leaves_the_other_threads_value(on):
    body = """mov.u32 %v, 7; mov.u32 %r2, %v; setp.gt.u32 %p, %t, 1;
    @%p add.u32 %v, %t, %t; @!%p add.u32 %v, %v, %r2;"""
    assert values(body, on=on, block=4) == [14, 14, 4, 6]


def test_an_indexed_branch(on):
    body = """TABLE: .branchtargets A, B, C; rem.u32 %r2, %t, 3; brx.idx %r2, TABLE;
    A: add.u32 %v, %v, 1; B: add.u32 %v, %v, 10; bra END; C: mov.u32 %v, 100; END:"""
    assert values(body, on=on, block=4) == [11, 10, 100, 11]


def test_recursion_to_a_depth_of_each_threads_own(on):
    body = "{ .param .b32 x; .param .b32 y; st.param.b32 [x], %t; call (y), fib, (x); ld.param.b32 %v, [y]; }"
    assert values(body, FIBONACCI, on=on, block=10) == [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]


def test_register_arguments_constants_and_a_guarded_call(on):
    callee = ".func (.reg .b32 %s) f(.reg .b32 %a, .reg .b32 %b) { sub.u32 %s, %a, %b; mov.u32 %a, 0; ret; }"
    body = "setp.ne.u32 %p, %t, 1; add.u32 %r2, %t, 10; @%p call (%v), f, (%r2, 3); add.u32 %v, %v, %r2;"
    assert values(body, callee, on=on, block=3) == [17, 11, 21]


def test_threads_call_different_functions_through_a_table(on):
    before = """
    .func (.reg .b32 %y) twice(.reg .b32 %x) { add.u32 %y, %x, %x; ret; }
    .func (.reg .b32 %y) square(.reg .b32 %x) { mul.lo.u32 %y, %x, %x; ret; }
    .global .u64 table[2] = {twice, square};"""
    body = """and.b32 %r2, %t, 1; mov.u64 %d0, table; mad.wide.u32 %d0, %r2, 8, %d0; ld.global.u64 %d1, [%d0];
    SHAPE: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%v), %d1, (%t), SHAPE;"""
    assert values(body, before, on=on, block=6) == [0, 1, 4, 9, 8, 25]


def test_threads_that_return_early_go_on_while_the_others_wait_inside(on):
    callee = (
        """.func f(.reg .b32 %x) { .reg .pred %p; setp.lt.u32 %p, %x, 32; @%p ret; barrier.sync 0; ret; }"""
    )
    body = """call f, (%t); setp.ge.u32 %p, %t, 32; @%p bra LATE;
    and.b32 %r2, %t, 1; setp.eq.u32 %q, %r2, 0; @%q bra EVEN; mov.u32 %v, 1; EVEN: barrier.sync 0; bra END;
    LATE: mov.u32 %v, 2; END:"""
    assert values(body, callee, on=on, block=64) == [0, 1] * 16 + [2] * 32


def test_exit_in_a_callee_ends_the_thread(on):
    callee = ".func f(.reg .b32 %x) { .reg .pred %p; setp.eq.u32 %p, %x, 1; @%p exit; ret; }"
    assert values("mov.u32 %v, 5; call f, (%t);", callee, on=on, block=3) == [5, 0, 5]


def test_blocks_and_threads_in_three_dimensions(on):
    order = ["ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"]
    body = "mov.u32 %i, 0;" + "".join(
        f"mov.u32 %r2, %{name}; mov.u32 %r3, %n{name};"
        "mad.lo.u32 %i, %i, %r3, %r2; mad.lo.u32 %v, %v, 10, %r2;"
        for name in order
    )
    out = np.zeros((2, 3, 4, 2, 3, 7), np.uint32)
    launch(kernel(body + "mad.wide.u32 %o, %i, 4, %out;"), out, on=on, grid=(4, 3, 2), block=(7, 3, 2))
    assert np.array_equal(out, np.tensordot(10 ** np.arange(5, -1, -1), np.indices(out.shape), 1))


def test_more_blocks_than_one_batch_holds(on):
    assert values("mov.u32 %v, %i;", on=on, block=200, grid=200) == list(range(40000))


@pytest.mark.parametrize(
    ("register", "expected"),
    [
        ("%laneid", lambda lane: lane),
        ("%lanemask_lt", lambda lane: 2**lane - 1),
        ("%lanemask_le", lambda lane: 2 ** (lane + 1) - 1),
        ("%lanemask_eq", lambda lane: 2**lane),
        ("%lanemask_ge", lambda lane: 2**32 - 2**lane),
        ("%lanemask_gt", lambda lane: 2**32 - 2 ** (lane + 1)),
        ("%dynamic_smem_size", lambda lane: 48),
        ("WARP_SZ", lambda lane: 32),
    ],
)
def test_special_registers(on, register, expected):
    got = values(f"mov.u32 %v, {register};", on=on, block=40, grid=2, shared=48)
    assert got == [expected(t % 32) for t in range(40)] * 2


def test_vectors_and_packing(on):
    body = """.reg .v2 .b32 %w; mov.v2.b32 %w, {%t, 0x01020304}; mov.b64 %d0, %w;
    mov.b64 {%h0, %h1, %h2, %h3}, %d0;
    mov.b32 %r2, {%h3, %h0}; mov.v2.b32 {%r2, %r3}, {%w.y, %r2}; mov.b32 {_, %h1}, %r2; cvt.u32.u16 %v, %h1;
    add.u32 %v, %v, %r3;"""
    assert values(body, on=on, block=2) == [0x204, 0x10204]
