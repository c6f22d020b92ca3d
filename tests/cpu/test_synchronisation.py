"""Barriers, warp collectives and threads that wait for each other, on either executor."""

import pytest

from tests.cpu.support import values

CELL = ".shared .u32 cell;"
LANES = range(32)


def test_a_barrier_joins_both_arms_of_a_branch(on):
    body = """setp.eq.u32 %p, %t, 63; @%p bra WRITER;
    barrier.sync 0; ld.shared.u32 %v, [cell]; bra END;
    WRITER: st.shared.u32 [cell], %i; barrier.sync 0; END:"""
    assert values(body, CELL, on=on, block=64, grid=2) == [63] * 63 + [0] + [127] * 63 + [0]


def test_a_barrier_does_not_wait_for_threads_that_exited(on):
    body = """setp.ge.u32 %p, %t, 40; @%p bra END;
    setp.eq.u32 %q, %t, 39; @%q st.shared.u32 [cell], 5; barrier.sync 0; ld.shared.u32 %v, [cell]; END:"""
    assert values(body, CELL, on=on, block=96) == [5] * 40 + [0] * 56


def test_blocks_pass_different_numbers_of_barriers(on):
    body = """mov.u32 %r2, 0; L: setp.le.u32 %p, %t, %r2; bar.red.popc.u32 %r3, 0, %p; add.u32 %v, %v, %r3;
    add.u32 %r2, %r2, 1; setp.le.u32 %q, %r2, %r0; @%q bra L;"""
    assert values(body, on=on, block=33, grid=3) == [1] * 33 + [3] * 33 + [6] * 33


@pytest.mark.parametrize(("reduction", "expected"), [("and", [0, 0, 1]), ("or", [0, 1, 1])])
def test_barrier_reductions(on, reduction, expected):
    body = f"""mul.lo.u32 %r2, %r0, 32; setp.ge.u32 %p, %t, %r2;
    bar.red.{reduction}.pred %q, 1, !%p; selp.u32 %v, 1, 0, %q;"""
    assert values(body, on=on, block=64, grid=3)[::64] == expected


def test_a_producer_arrives_and_a_consumer_waits(on):
    body = """setp.ge.u32 %p, %t, 64; @%p bra IDLE; setp.ge.u32 %p, %t, 32; @%p bra PRODUCER;
    bar.sync 1, 64; ld.shared.u32 %v, [cell]; bra IDLE;
    PRODUCER: st.shared.u32 [cell], 9; bar.arrive 1, 64;
    IDLE: barrier.sync 0;"""
    assert values(body, CELL, on=on, block=96) == [9] * 32 + [0] * 64


@pytest.mark.parametrize(
    ("mode", "b", "c", "source"),
    [
        ("up", 3, 0, lambda lane: lane - 3 if lane >= 3 else None),
        ("up", 3, 0x1800, lambda lane: lane - 3 if lane % 8 >= 3 else None),
        ("down", 37, 31, lambda lane: lane + 5 if lane < 27 else None),
        ("down", 1, 0x101F, lambda lane: lane + 1 if lane % 16 < 15 else None),
        ("bfly", 9, 31, lambda lane: lane ^ 9),
        ("bfly", 8, 0x181F, lambda lane: lane ^ 8 if lane & 8 else None),
        ("idx", 13, 0x181F, lambda lane: lane & 24 | 5),
        ("idx", "%t", 15, lambda lane: lane if lane < 16 else None),
    ],
)
def test_shuffles(on, mode, b, c, source):
    body = f"shfl.sync.{mode}.b32 %v|%p, %t, {b}, {c}, -1; @!%p add.u32 %v, %v, 1000;"
    lanes = [1000 + lane if source(lane) is None else source(lane) for lane in LANES]
    assert values(body, on=on, block=64) == lanes + [32 + lane for lane in lanes]


def test_a_shuffle_joins_both_arms_of_a_branch(on):
    body = """setp.lt.u32 %p, %t, 16; @%p bra LOW;
    add.u32 %r2, %t, 100; shfl.sync.bfly.b32 %v, %r2, 16, 31, -1; bra END;
    LOW: shfl.sync.bfly.b32 %r3, %t, 16, 31, -1; add.u32 %v, %r3, 1000; END:"""
    assert values(body, on=on, block=32) == [1116 + lane for lane in range(16)] + list(range(16))


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("vote.sync.ballot.b32 %v, %p, %r2;", [0x1F, 0]),
        ("vote.sync.ballot.b32 %v, !%p, %r2;", [0xFFE0, 0xFFFF0000]),
        ("vote.sync.any.pred %q, %p, %r2; selp.u32 %v, 1, 0, %q;", [1, 0]),
        ("vote.sync.all.pred %q, !%p, %r2; selp.u32 %v, 1, 0, %q;", [0, 1]),
        ("vote.sync.uni.pred %q, %p, %r2; selp.u32 %v, 1, 0, %q;", [0, 1]),
        ("redux.sync.add.s32 %v, %t, %r2;", [120, 376]),
        ("redux.sync.min.u32 %v, %t, %r2;", [0, 16]),
        ("redux.sync.max.s32 %v, %t, %r2;", [15, 31]),
        ("redux.sync.and.b32 %v, %t, %r2;", [0, 16]),
        ("redux.sync.or.b32 %v, %t, %r2;", [15, 31]),
        ("selp.u32 %r3, 1, 2, %p; redux.sync.xor.b32 %v, %r3, %r2;", [3, 0]),
        ("selp.u64 %d0, 1, 2, %p; match.any.sync.b64 %v, %d0, %r2;", [0x1F, 0xFFFF0000]),
        ("selp.u32 %r3, 1, 2, %p; match.all.sync.b32 %v|%q, %r3, %r2;", [0, 0xFFFF0000]),
    ],
)
def test_each_half_of_a_warp_has_its_own_collective(on, instruction, expected):
    body = "setp.lt.u32 %p, %t, 16; selp.u32 %r2, 0xFFFF, 0xFFFF0000, %p; setp.lt.u32 %p, %t, 5;"
    assert values(body + instruction, on=on, block=32)[::16] == expected


def test_the_active_mask_of_a_short_warp(on):
    assert values("activemask.b32 %v;", on=on, block=35)[31:33] == [0xFFFFFFFF, 7]


def test_threads_meet_again_after_a_path_that_lies_behind_the_return():
    body = """setp.eq.u32 %p, %t, 3; @%p bra RARE;
    JOIN: activemask.b32 %v; st.u32 [%o], %v; ret;
    RARE: bra JOIN;"""
    assert values(body, block=8) == [0xFF] * 8


def test_a_warp_barrier_orders_the_arms_of_a_branch(on):
    body = """setp.eq.u32 %p, %t, 7; @%p bra WRITER;
    bar.warp.sync -1; ld.shared.u32 %v, [cell]; bra END;
    WRITER: st.shared.u32 [cell], 4; bar.warp.sync -1; END:"""
    assert values(body, CELL, on=on, block=32) == [4] * 7 + [0] + [4] * 24


def test_a_spin_lock_lets_its_holder_run(on):
    body = """SPIN: atom.acquire.gpu.global.cas.b32 %r2, [lock], 0, 1; setp.ne.u32 %p, %r2, 0; @%p bra SPIN;
    ld.volatile.global.u32 %v, [count]; add.u32 %r3, %v, 1; st.volatile.global.u32 [count], %r3;
    membar.gl; atom.global.exch.b32 %r2, [lock], 0;"""
    assert sorted(values(body, ".global .u32 lock, count;", on=on, block=20, grid=3)) == list(range(60))


def test_waiting_with_a_plain_load_as_gcc_spells_volatile():
    body = """setp.eq.u32 %p, %t, 1; @%p bra WRITER;
    WAIT: ld.u32 %v, [flag]; setp.eq.u32 %q, %v, 0; @%q bra WAIT; bra END;
    WRITER: L: add.u32 %v, %v, 1; setp.lt.u32 %q, %v, 30000; @%q bra L; st.u32 [flag], 6; END:"""
    assert values(body, ".global .u32 flag;", block=2) == [6, 30000]


def test_in_clangs_openmp_code_a_shuffle_does_not_wait_for_lanes_at_a_barrier():
    body = "setp.ge.u32 %p, %t, 2; @%p bra B; shfl.sync.bfly.b32 %v, %t, 1, 31, -1; B: bar.sync 0;"
    assert values(body, ".global .u8 __omp_offloading_1_main_l2_exec_mode;", block=4) == [1, 0, 0, 0]
