"""What the executor refuses, what it calls a fault, and what it counts."""

import numpy as np
import pytest

from ptxlab import cpu
from ptxlab.arguments import Blob
from ptxlab.errors import Fault, Timeout, Unsupported, UsageError
from tests.cpu.support import HEADER, kernel, launch, line_of, values

VARIABLES = """.global .u32 g[2]; .const .u32 c = 1; .shared .u32 s[2]; .extern .shared .b8 sized[];
.func (.reg .b64 %a) dangling() { .local .u32 gone; cvta.local.u64 %a, gone; ret; }
.func takes(.param .b32 x) { ret; }
.extern .func (.param .b64 block) malloc(.param .b64 size); .extern .func free(.param .b64 block);
.extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);"""


def failure(kind, body, before=VARIABLES, block=4, grid=2):
    """The message, which must name the line that has the mark."""
    text = kernel(".local .align 4 .b8 l[16]; setp.eq.u32 %p, %i, 6;\n" + body.replace("; ", ";\n"), before)
    out = np.zeros(block * grid, np.uint32)
    with pytest.raises(kind) as caught:
        launch(text, out, block=block, grid=grid, shared=8)
    assert f"PTX line {line_of(text)}," in str(caught.value)
    assert not out.any()
    return str(caught.value)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("/*!*/ @%p st.u32 [%o+8], 1;", "store at byte 32 of buffer0 is out of bounds: it has 32 bytes"),
        ("@%p mov.u64 %o, %out; /*!*/ @%p ld.u32 %v, [%o+-4];", "at byte -4 of buffer0 is out of bounds"),
        ("@%p add.u64 %o, %o, 4000000; /*!*/ ld.u32 %v, [%o];", "of buffer0 is out of bounds"),
        ("@%p mov.u64 %o, 0; /*!*/ ld.u32 %v, [%o];", "address 0x0 is out of bounds"),
        ("@%p mov.u64 %o, %d7; /*!*/ ld.u32 %v, [%o];", "address 0xffffffffffffffff is out of bounds"),
        ("@%p add.u64 %o, %o, 2; /*!*/ ld.u32 %v, [%o];", "at byte 26 of buffer0 is misaligned"),
        ("/*!*/ @%p ld.v2.u32 {%r2, %r3}, [%out+4];", "8-byte load at byte 4 of buffer0 is misaligned"),
        ("/*!*/ @%p ld.local.u64 %d0, [l];", "of l is misaligned"),
        ("/*!*/ @%p st.local.u32 [l+16], 1;", "byte 16 of l is out of bounds"),
        ("/*!*/ @%p st.shared.u32 [s+8], 1;", "byte 8 of s is out of bounds"),
        ("/*!*/ @%p st.shared.u8 [sized+8], 1;", "of the dynamic shared memory is out of bounds"),
        ("/*!*/ @%p atom.global.add.u32 %v, [g+8], 1;", "byte 8 of g is out of bounds"),
        ("/*!*/ @%p ld.param.u32 %v, [out+8];", "byte 8 of out is out of bounds"),
        ("/*!*/ @%p st.param.u32 [out], 1;", "it is a parameter of the kernel"),
        ("cvta.param.u64 %d0, out; /*!*/ @%p st.u32 [%d0], 1;", "it is a parameter of the kernel"),
        ("cvta.const.u64 %d0, c; /*!*/ @%p st.u32 [%d0], 1;", "it is constant memory"),
        ("cvta.local.u64 %d0, l; /*!*/ @%p atom.add.u32 %v, [%d0], 1;", "local memory, which has no atomics"),
        ("cvta.local.u64 %d0, l; /*!*/ @%p ld.global.u32 %v, [%d0];", "it is in .local, not in .global"),
        ("/*!*/ @%p ld.global.u32 %v, [s];", "it is in .shared, not in .global"),
        ("/*!*/ @%p ld.shared.u32 %v, [%o];", "does not match its state space"),
        ("mov.u64 %d0, s; /*!*/ @%p ld.u32 %v, [%d0];", "that of s in .shared; a cvta is missing"),
        ("mov.u64 %d0, out; /*!*/ @%p ld.u32 %v, [%d0];", "that of out in .param"),
        ("mov.u64 %d0, out; cvta.local.u64 %d0, %d0; /*!*/ @%p ld.u32 %v, [%d0];", "that of out in .param"),
        ("cvta.to.local.u64 %d0, %o; /*!*/ @%p ld.local.u32 %v, [%d0];", "it is in .global, not in .local"),
        ("call (%d0), dangling; /*!*/ @%p ld.u32 %v, [%d0];", "out of bounds"),
        ("alloca.u64 %d0, 12; /*!*/ @%p st.local.u32 [%d0+12], 1;", "byte 12 of an alloca is out of bounds"),
        ("call (%d0), malloc, (6); /*!*/ @%p st.u32 [%d0+4], 1;", "of a block from malloc is out of bounds"),
        ("call (%d0), malloc, (8); call free, (%d0); /*!*/ @%p st.u32 [%d0], 1;", "nothing is there"),
        ("/*!*/ @%p call free, (%o);", "not from malloc"),
        ("/*!*/ @%p call __assertfail, (0, 0, 17, 0, 1);", "the assertion at line 17"),
        ("/*!*/ @%p trap;", "trap"),
        ("mov.u64 %d0, 64; /*!*/ @%p call %d0, (), P; P: .callprototype _ ();", "no function at 0x40"),
        ("T: .branchtargets A; selp.u32 %r2, 1, 0, %p; /*!*/ brx.idx %r2, T; A:", "index 1 is beyond"),
        (".param .b8 x[3]; /*!*/ @%p call takes, (x);", "arguments of [4] bytes, but this call has [3]"),
        ("/*!*/ @%p call takes, (%r0, %r0);", "arguments of [4] bytes, but this call has [4, 4]"),
        ("/*!*/ @%p vote.sync.any.pred %q, %p, 1;", "not in its own member mask"),
        ("/*!*/ @%p bar.sync 16;", "numbered below 16"),
    ],
)
def test_a_fault_names_its_line_and_thread(body, reason):
    message = failure(Fault, body)
    assert reason in message and "thread (2, 0, 0) of block (1, 0, 0)" in message


def test_a_store_to_the_shared_copy_of_a_parameter():
    copy = Blob("table", np.zeros(8, np.uint8), read_only=True)
    with pytest.raises(Fault, match="table: it is the device copy of a parameter"):
        launch(kernel(""), Blob.pointing_to(copy))


def test_only_code_that_works_by_words_may_load_one_that_overhangs():
    before = """.global .align 8 .b8 odd[3] = {1, 2, 3};
    .func (.reg .b32 %x) NAME() {\n/*!*/ ld.global.u32 %x, [odd]; ret; }"""
    assert values("call (%v), strlen;", before.replace("NAME", "strlen")) == [0xFF030201]
    assert "it has 3 bytes" in failure(Fault, "call (%v), stream;", before.replace("NAME", "stream"))


def test_cvta_param_outside_a_kernel():
    callee = ".func f(.param .b32 x) { .reg .b64 %a;\n/*!*/ cvta.param.u64 %a, x; ret; }"
    assert "outside a kernel" in failure(Fault, "call f, (%t);", callee)


def test_endless_recursion():
    assert "stack overflows" in failure(Fault, "call f;", ".func f() {\n/*!*/ call f; ret; }")


@pytest.mark.parametrize(
    "body",
    [
        "setp.ge.u32 %p, %t, 32; @%p bra B; /*!*/ bar.sync 0; ret; B: bar.sync 1;",
        "/*!*/ bar.sync 0, 96;",
        "setp.ge.u32 %p, %t, 8; @%p bra B; /*!*/ shfl.sync.idx.b32 %v, %t, 0, 31, -1; ret; B: bar.sync 0;",
    ],
)
def test_a_barrier_that_can_never_complete(body):
    assert "can never complete" in failure(Fault, body, block=64)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("L: /*!*/ bra L;", "no path leads out"),
        ("@!%p ret; L: /*!*/ add.u32 %v, %v, 1; st.u32 [%o], %v; bra L;", "no path leads out"),
        (
            "L: /*!*/ ld.volatile.u32 %r2, [g]; add.u32 %r3, %r3, 1; setp.eq.u32 %q, %r2, 0; @%q bra L;",
            "nothing changes",
        ),
        (
            "L: /*!*/ xor.b32 %v, %v, 1; call takes, (%v); bar.sync 0; setp.ne.u32 %q, %v, 2; @%q bra L;",
            "nothing changes",
        ),
        (
            "@!%p bra B; L: /*!*/ ld.u32 %v, [s]; setp.ne.u32 %q, %v, 1; @%q bra L;"
            "B: bar.sync 0; st.u32 [s], 1;",
            "nothing",
        ),
    ],
)
def test_a_loop_that_is_proved_endless(body, reason):
    assert reason in failure(Timeout, body)


COUNTING = "L: /*!*/ add.u32 %v, %v, 1; setp.lt.u32 %q, %v, 40000; @%q bra L;"


def test_any_other_loop_runs_up_to_the_limit(monkeypatch):
    assert values(COUNTING) == [40000]
    monkeypatch.setenv("PTXLAB_CPU_LIMIT", "50000")
    assert "raise PTXLAB_CPU_LIMIT" in failure(Timeout, COUNTING)
    monkeypatch.setenv("PTXLAB_CPU_LIMIT", "many")
    with pytest.raises(UsageError, match="whole number"):
        values(COUNTING)


@pytest.mark.parametrize(
    "body",
    [
        "L: ld.u32 %r2, [g]; add.u32 %r2, %r2, 1; st.u32 [g], %r2; setp.lt.u32 %q, %r2, 12000; @%q bra L;",
        "mov.u32 %r2, 0; L: call (%r2), next, (%r2); setp.lt.u32 %q, %r2, 6000; @%q bra L;",
        "L: mov.u64 %d0, %clock64; setp.lt.u64 %q, %d0, 100000000; @%q bra L;",
    ],
)
def test_a_long_loop_that_makes_hidden_progress_is_not_endless(body):
    before = ".global .u32 g; .func (.reg .b32 %y) next(.reg .b32 %x) { add.u32 %y, %x, 1; ret; }"
    assert values(body + "mov.u32 %v, 1;", before) == [1]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("/*!*/ frobnicate.b32 {%r1,%r2}, %r3;", "the opcode frobnicate"),
        ("ret; /*!*/ tex.1d.v4.s32.s32 {%r1,%r2,%r3,%r4}, [t, {%r0}];", "the opcode tex"),
        ("/*!*/ add.sparkle.u32 %v, %v, 1;", "modifier .sparkle of add"),
        ("/*!*/ add.sat.u32 %v, %v, 1;", "modifier .sat of add"),
        ("/*!*/ mul.lo.u128 %v, %v, 1;", "not .u128"),
        ("/*!*/ ld.shared::cluster.u32 %v, [s];", "modifier .shared::cluster of ld"),
        ("/*!*/ bra.far A; A:", "modifier .far of bra"),
        ("/*!*/ barrier.cluster.arrive;", "modifier .cluster of barrier"),
        ("/*!*/ vadd.u32.u32.u32.sat %v, %r0, %r1;", ".sat"),
        ("/*!*/ vadd.u32.u32.u32 %v, %r0.b1, %r1;", "%r0.b1"),
        ("/*!*/ max.f32 %f0, %f1, %f2, %f3;", "4 operands"),
        ("/*!*/ mov.b32 %v, {};", "moving 0 elements"),
        ("/*!*/ mov.u32 %v, %pm0;", "%pm0"),
        ("/*!*/ add.u64 %v, %d0, 1;", "%v cannot hold a .u64"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name_and_line(body, named):
    assert named in failure(Unsupported, body)


def test_an_external_function_is_refused_only_when_it_is_called():
    before = ".extern .func elsewhere(); .func unused() { frobnicate; }"
    assert values("setp.eq.u32 %p, %t, 9; @%p call elsewhere;", before) == [0]
    assert "elsewhere" in failure(Unsupported, "/*!*/ @%p call elsewhere;", before)


@pytest.mark.parametrize(
    "body",
    [
        "mov.u32 %v, %r7;",
        "setp.eq.u32 %p, %t, 0; @!%p mov.u32 %r7, 1; mov.u32 %v, %r7;",
        ".local .u32 l; ld.local.u32 %v, [l];",
        "ld.shared.u32 %v, [s];",
        "call (%v), stale; call (%v), stale;",
    ],
)
def test_what_nothing_wrote_is_poison(body):
    stale = ".func (.reg .b32 %x) stale() { .local .u32 l; ld.local.u32 %x, [l]; st.local.u32 [l], 1; ret; }"
    assert values(body, VARIABLES + stale, block=2)[0] == 0xFFFFFFFF


def test_a_launch_that_a_driver_would_refuse():
    with pytest.raises(UsageError, match="takes 8 bytes"):
        launch(kernel(""), np.uint32(1))
    with pytest.raises(UsageError, match="maxntid 8, 2"):
        launch(HEADER + ".entry k() .maxntid 8, 2 { ret; }", block=17)
    with pytest.raises(UsageError, match="shared must be"):
        launch(HEADER + ".entry k() { ret; }", shared=1 << 40)
    with pytest.raises(UsageError, match=r"only an \.entry"):
        launch(HEADER + ".func k() { ret; }")


def test_counts_are_means_per_thread():
    body = """.local .align 8 .b8 l[8]; .loc 1 1 1
    setp.eq.u32 %p, %t, 0; @%p bra SKIP;
    cvta.local.u64 %d0, l; st.u64 [%d0], 0; ld.const.u8 %r2, [c]; call takes, (%t);
    SKIP: @%p atom.shared.add.u32 %r2, [s], 1;"""
    counted = launch(kernel(body, VARIABLES), np.zeros(8, np.uint32), block=4, grid=2)
    assert tuple(counted) == cpu.COLUMNS
    assert counted == {
        "dyn_instructions": 7 + 2 + 5 * 3 / 4 + 1 + 2,
        "dyn_global_bytes": 4,
        "dyn_shared_bytes": 4 / 4,
        "dyn_local_bytes": 8 * 3 / 4,
        "dyn_param_bytes": 8,
        "dyn_const_bytes": 3 / 4,
        "dyn_calls": 3 / 4,
    }
