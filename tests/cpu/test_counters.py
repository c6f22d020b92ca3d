"""The counters by warp, on kernels whose answers follow from the hardware's rules."""

import pickle

import numpy as np
import pytest

from ptxlab import cpu
from tests.cpu.support import counted, kernel, line_of, request_for

TILE = ".shared .align 16 .b8 tile[8192]; .const .align 4 .b8 table[128]; .global .u32 cells[32];"
FILL = "mov.u32 %r6, tile; mad.lo.u32 %r6, %t, {stride}, %r6;"


def marked(body, inner=False, **shape):
    """The record of the instruction that has the mark."""
    body = body.replace("/*!*/", "\n/*!*/").replace("/*;*/", "\n")
    lines = counted(body, TILE, **shape).profile.lines(inner)
    return lines[lines.line == line_of(kernel(body, TILE))][0]


@pytest.mark.parametrize(
    ("type", "stride", "offset", "sectors", "lines"),
    [
        ("u32", 4, 0, 4, 1),
        ("u32", 4, 4, 5, 2),
        ("u32", 0, 0, 1, 1),
        ("u32", 8, 0, 8, 2),
        ("u32", 128, 0, 32, 32),
        ("u32", -4, 124, 4, 1),
        ("u8", 1, 0, 1, 1),
        ("u64", 8, 0, 8, 2),
    ],
)
def test_sectors_of_a_global_request(type, stride, offset, sectors, lines):
    record = marked(f"mad.wide.s32 %d0, %t, {stride}, %out; /*!*/ ld.{type} %d1, [%d0+{offset}];")
    assert (record.global_requests, record.global_sectors, record.global_lines) == (1, sectors, lines)


@pytest.mark.parametrize(
    ("access", "sectors"),
    [
        ("u32 [l], 1", 4),
        ("u8 [l+1], 1", 4),
        ("u64 [l+8], 1", 8),
        ("v4.u32 [l], {1,2,3,4}", 16),
        ("u32 [%d0], 1", 32),
    ],
)
def test_local_memory_is_interleaved_by_words(access, sectors):
    start = ".local .align 16 .b8 l[128]; mov.u64 %d0, l; mad.wide.u32 %d0, %t, 4, %d0;"
    counters = counted(f"{start} st.local.{access};").counters
    assert (counters.local_store_requests, counters.local_store_sectors) == (1, sectors)
    assert counters.local_load_requests == 0


@pytest.mark.parametrize(
    ("access", "stride", "wavefronts", "conflicts"),
    [
        ("u32", 4, 1, 0),
        ("u32", 0, 1, 0),
        ("u32", 8, 2, 1),
        ("u32", 12, 1, 0),
        ("u32", 128, 32, 31),
        ("u32", 132, 1, 0),
        ("u8", 1, 1, 0),
        ("u64", 8, 2, 0),
        ("u64", 16, 4, 2),
    ],
)
def test_bank_conflicts(access, stride, wavefronts, conflicts):
    counters = counted(FILL.format(stride=stride) + f"st.shared.{access} [%r6], 1;", TILE).counters
    assert (counters.shared_requests, counters.shared_wavefronts) == (1, wavefronts)
    assert counters.shared_bank_conflicts == conflicts


def test_a_constant_is_replayed_for_each_further_address():
    body = "and.b32 %r2, %t, 3; mov.u64 %d0, table; mad.wide.u32 %d0, %r2, 4, %d0; ld.const.u32 %v, [%d0];"
    counters = counted(body, TILE, block=64).counters
    assert (counters.const_requests, counters.const_replays) == (2 + 2, 2 * 3)  # `out` is loaded as well
    generic = marked(body + "cvta.const.u64 %d0, %d0; /*!*/ ld.u32 %v, [%d0];")
    assert (generic.const_requests, generic.global_requests, generic.const_bytes) == (0, 1, 128)


def test_a_generic_access_is_paid_where_each_lane_leads():
    body = """.local .u32 l; cvta.local.u64 %d0, l; setp.lt.u32 %p, %t, 8; selp.u64 %d0, %d0, %o, %p;
    /*!*/ st.u32 [%d0], 1;"""
    record = marked(body)
    assert (record.local_requests, record.local_sectors, record.local_bytes) == (1, 1, 32)
    assert (record.global_requests, record.global_sectors, record.global_bytes) == (1, 3, 96)


@pytest.mark.parametrize(("cells", "replays"), [(1, 31), (4, 7), (32, 0)])
def test_atomics_are_replayed_for_the_most_crowded_address(cells, replays):
    body = (
        f"rem.u32 %r2, %t, {cells}; mov.u64 %d0, cells; mad.wide.u32 %d0, %r2, 4, %d0; red.add.u32 [%d0], 1;"
    )
    counters = counted(body, TILE).counters
    assert (counters.atomic_requests, counters.atomic_replays, counters.global_load_requests) == (
        1,
        replays,
        0,
    )


def test_a_warp_issues_both_arms_and_then_runs_as_one():
    body = """setp.lt.u32 %p, %t, 8; @%p bra LOW; ARM bra JOIN; LOW: add.u32 %v, %v, 2; JOIN: REST"""
    arm = marked(body.replace("ARM", "/*!*/ add.u32 %v, %v, 1;").replace("REST", ""), block=64)
    rest = marked(body.replace("ARM", "").replace("REST", "/*!*/ add.u32 %v, %v, 1;"), block=64)
    assert (arm.issues, arm.threads, rest.issues, rest.threads) == (2, 56, 2, 64)
    counts = counted(body.replace("ARM", "").replace("REST", "bar.sync 0; bar.warp.sync -1;"), block=64)
    assert (counts.counters.inst_executed, counts.counters.divergent_branches) == (2 * 14 + 1, 1)
    assert (counts.counters.thread_inst_executed, counts.counters.barriers) == (counts.instructions, 2)


def test_a_loop_is_issued_as_often_as_its_slowest_lane_needs():
    record = marked("L: /*!*/ add.u32 %v, %v, 1; setp.le.u32 %p, %v, %t; @%p bra L;", block=40)
    assert (record.issues, record.threads) == (32 + 40, sum(range(1, 41)))


def test_a_false_guard_issues_but_requests_nothing():
    record = marked("setp.lt.u32 %p, %t, 4; /*!*/ @%p ld.u32 %v, [%o];", block=64)
    assert (record.issues, record.threads, record.global_requests, record.global_sectors) == (2, 64, 1, 1)


def test_long_divisions():
    body = "cvt.u64.u32 %d0, %t; shl.b64 %d0, %d0, 27; /*!*/ div.u64 %d0, %d0, 3;"
    assert marked(body, block=96).long_divisions == 2


def test_inner_blocks_and_their_footprint():
    counts = counted("ld.global.u32 %v, [cells];", TILE, block=64, grid=3)
    assert counts.profile.inner_blocks == 2
    assert counts.profile.footprint == cpu.Footprint(read=1, written=16, read_shared=1, written_shared=0)
    assert (counts.counters.unique_bytes_read, counts.counters.unique_bytes_written) == (32, 3 * 256)
    assert set(counts.profile.lines(inner=True).issues) == {4} and set(counts.profile.lines().issues) == {6}
    cube = counted("ret;", grid=(3, 1, 4)).profile
    assert cube.inner_blocks == 6 and set(cube.lines(inner=True).issues) == {6}


def test_launches_add_up_and_equal_ones_share_their_profile():
    request = request_for([np.zeros(64, np.uint32)], 1, 64, 0)
    launches = cpu.run(kernel("add.u32 %v, %v, 1;\n" * 400), [request] * 50)
    total = sum(launches, cpu.Counts())
    assert total.counters.inst_executed == 50 * launches[0].counters.inst_executed and total.profile is None
    stored = pickle.dumps(launches)
    assert pickle.loads(stored) == launches and len(stored) < 50 * 500
