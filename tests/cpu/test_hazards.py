"""Races and undefined use: what is a fault, what is a hazard, and what is neither."""

import pickle

import pytest

from ptxlab import cpu
from ptxlab.cpu.engine import pages
from tests.cpu.support import counted, kernel, line_of

MEMORY = """.shared .align 16 .b8 tile[1024]; .shared .u32 flag;
.global .align 16 .b8 field[4096]; .global .u32 lock, total;"""
# %d0 is the thread's own word, and %d1 that of the thread whose number differs in the bits of PARTNER.
WORDS = """cvta.SPACE.u64 %d2, ARRAY; mad.wide.u32 %d0, %i, 4, %d2; add.u32 %r7, %i, 1;
xor.b32 %r2, %i, PARTNER; mad.wide.u32 %d1, %r2, 4, %d2;"""
WRITE, READ, OVERWRITE = "st.u32 [%d0], %r7;", "ld.u32 %v, [%d1];", "st.u32 [%d1], 999;"
SET = "st.u32 [%d0], 0; bar.sync 0;"


def words(space, partner):
    array = "tile" if space == "shared" else "field"
    return WORDS.replace("SPACE", space).replace("ARRAY", array).replace("PARTNER", str(partner))


def found(body, before=MEMORY, block=64, grid=1):
    """The kinds of hazard, the faults among them."""
    try:
        return {hazard.kind for hazard in counted(body, before, block=block, grid=grid).hazards}
    except cpu.HazardFault as fault:
        return {fault.hazard.kind}


@pytest.mark.parametrize(("first", "second"), [(WRITE, READ), (READ, WRITE), (WRITE, OVERWRITE)])
@pytest.mark.parametrize(
    ("space", "partner", "between", "kinds"),
    [
        ("shared", 32, "", {"shared-race"}),
        ("shared", 32, "bar.warp.sync -1;", {"shared-race"}),
        ("shared", 32, "membar.cta;", {"shared-race"}),
        ("shared", 32, "bar.arrive 1, 64;", {"shared-race"}),
        ("shared", 32, "shr.u32 %r3, %t, 5; bar.sync %r3, 32;", {"shared-race"}),
        ("shared", 32, "bar.sync 0;", set()),
        ("shared", 32, "bar.sync 3, 64;", set()),
        ("shared", 32, "barrier.red.or.pred %p, 0, %q;", set()),
        ("shared", 1, "", {"warp-race"}),
        ("shared", 1, "bar.warp.sync -1;", set()),
        ("shared", 1, "and.b32 %r3, %t, 30; shl.b32 %r3, 3, %r3; bar.warp.sync %r3;", set()),
        ("shared", 2, "and.b32 %r3, %t, 30; shl.b32 %r3, 3, %r3; bar.warp.sync %r3;", {"warp-race"}),
        ("shared", 0, "", set()),
        ("global", 32, "", {"global-race"}),
        ("global", 32, "bar.sync 0;", set()),
        ("global", 1, "", {"warp-race"}),
    ],
)
def test_what_orders_two_accesses_in_a_block(space, partner, between, kinds, first, second):
    gap = "prefetch.L1 [%o]; ld.u32 %r4, [%o];"  # an access right beside a fence counts as volatile
    assert found(words(space, partner) + SET + first + gap + between + gap + second) == kinds


def test_no_barrier_orders_two_blocks():
    assert found(words("global", 64) + WRITE + "bar.sync 0;" + READ, grid=2) == {"global-race"}


def test_a_race_between_batches():
    body = "setp.eq.u32 %p, %i, 0; @%p st.u32 [total], 1; setp.eq.u32 %p, %i, 19000; @%p ld.u32 %v, [total];"
    assert found(body, block=1000, grid=20) == {"global-race"}


def test_a_race_leaves_the_results_of_threads_in_step():
    body = words("global", 32) + WRITE + READ + "sub.u32 %v, %v, 1; setp.ne.u32 %p, %v, %r2; @%p trap;"
    assert found(body) == {"global-race"}


def test_a_second_lap_needs_a_second_barrier():
    lap = words("shared", 32) + "L: add.u32 %r7, %r7, 1;" + WRITE + "bar.sync 0;" + READ
    again = "sub.u32 %r3, %r7, %i; setp.lt.u32 %p, %r3, 4; @%p bra L;"
    assert found(lap + again) == {"shared-race"} and not found(lap + "bar.sync 0;" + again)


def test_one_of_many_readers_is_enough_for_a_race():
    body = """setp.eq.u32 %p, %t, WRITER; @%p st.u32 [flag], 1; bar.sync 0; ld.u32 %v, [flag];
    bar.warp.sync -1; @%p st.u32 [flag], 2;"""
    assert [found(body.replace("WRITER", t), block=96) for t in ("0", "40", "95")] == [{"shared-race"}] * 3


def test_arriving_orders_the_producer_before_the_consumer_alone():
    body = words("shared", 32) + SET + "setp.lt.u32 %p, %t, 32; @%p bra B; FIRST bar.arrive 1, 64; LATER ret;"
    body += "B: bar.sync 1, 64;" + READ
    assert not found(body.replace("FIRST", WRITE).replace("LATER", ""))
    assert found(body.replace("FIRST", "").replace("LATER", WRITE)) == {"shared-race"}


def test_order_passes_from_one_named_barrier_to_the_next():
    body = """shr.u32 %r2, %t, 5; setp.eq.u32 %p, %r2, 0; setp.eq.u32 %q, %r2, 2; @%p st.u32 [flag], 5;
    @!%q bar.sync 1, 64; @!%p bar.sync 2, 64; @%q ld.u32 %v, [flag];"""
    assert not found(body, block=96)


def test_a_barrier_orders_what_exited_warps_did():
    assert not found("setp.lt.u32 %p, %t, 32; @%p st.u32 [flag], 5; @%p ret; bar.sync 0; ld.u32 %v, [flag];")


@pytest.mark.parametrize("cell", ["flag", "total"])
def test_writes_of_one_value_are_no_race(cell):
    assert not found(f"st.u32 [{cell}], 7; ld.u32 %v, [{cell}];", grid=3)
    assert found(f"st.u32 [{cell}], %t;") & {"shared-race", "global-race"}
    others = f"setp.lt.u32 %p, %t, 64; @%p st.u32 [{cell}], 7; @!%p ld.u32 %v, [{cell}];"
    assert found(others, block=96) & {"shared-race", "global-race"}


@pytest.mark.parametrize("block", [32, 64])
def test_a_lost_update(block):
    assert found("ld.u32 %v, [total]; add.u32 %v, %v, 1; st.u32 [total], %v;", block=block)


def test_bytes_of_one_word_are_apart_and_a_vector_covers_its_elements():
    own = "mov.u32 %r2, tile; shr.u32 %r3, %t, 5; and.b32 %r4, %t, 31; mad.lo.u32 %r2, %r4, 8, %r2;"
    own += "add.u32 %r3, %r2, %r3; st.shared.u64 [%r2+512], 0; st.shared.u8 [%r3], %t;"
    assert not found(own + "ld.shared.u8 %v, [%r3];")
    assert found(own + "ld.shared.v2.u8 {%h0, %h1}, [%r2];") == {"shared-race"}


def test_atomics_race_with_plain_accesses_alone():
    assert not found("atom.add.u32 %v, [total], 1; ld.volatile.u32 %v, [total];", grid=2)
    assert "global-race" in found("atom.add.u32 %v, [total], 1; ld.u32 %v, [total];")
    assert found("atom.cta.add.u32 %v, [total], 1;", grid=2) == {"global-race"}
    assert found("setp.eq.u32 %p, %t, 0; @%p st.u32 [flag], 0; red.add.u32 [flag], 1;") == {"shared-race"}


def test_the_guess_of_a_loop_of_compare_and_swap_is_no_race():
    body = """cvta.global.u64 %d0, total; ld.u32 %v, [%d0];
    L: mov.u32 %r2, %v; add.u32 %r3, %r2, 1; atom.cas.b32 %v, [%d0], %r2, %r3;
    setp.ne.u32 %p, %v, %r2; @%p bra L;"""
    assert not found(body, grid=2)


@pytest.mark.parametrize(
    ("unlock", "kinds"),
    [
        ("membar.gl; atom.exch.b32 %r2, [lock], 0;", set()),
        ("st.release.gpu.u32 [lock], 0;", set()),
        ("membar.sys; st.u32 [lock], 0;", set()),
        ("membar.cta; atom.exch.b32 %r2, [lock], 0;", {"global-race"}),
        ("atom.exch.b32 %r2, [lock], 0;", {"global-race"}),
    ],
)
def test_a_lock_protects_only_with_a_fence_of_enough_scope(unlock, kinds):
    body = """L: atom.cas.b32 %r2, [lock], 0, 1; setp.ne.u32 %p, %r2, 0; @%p bra L;
    ld.u32 %v, [total]; add.u32 %v, %v, 1; st.u32 [total], %v;"""
    assert found(body + unlock, block=1, grid=4) == kinds


@pytest.mark.parametrize(("fence", "kinds"), [("membar.gl;", set()), ("", {"global-race"})])
def test_the_last_block_reads_what_all_wrote(fence, kinds):
    body = words("global", 64) + WRITE + f"bar.sync 0; setp.ne.u32 %p, %t, 0; @%p bra B; {fence}"
    body += """atom.add.u32 %r3, [lock], 1; st.u32 [flag], %r3;
    B: bar.sync 0; ld.u32 %r3, [flag]; setp.eq.u32 %p, %r3, 1; @%p ld.u32 %v, [%d1];"""
    assert found(body, grid=2) == kinds


@pytest.mark.parametrize("spelling", [".volatile", ""])
def test_a_flag_that_a_warp_waits_for(spelling):
    body = f"""st.u32 [flag], 0; bar.sync 0; setp.lt.u32 %p, %t, 32; @%p bra WAIT;
    st.u32 [tile], 5; membar.cta; st{spelling}.u32 [flag], 1; ret;
    WAIT: ld{spelling}.u32 %v, [flag]; setp.eq.u32 %q, %v, 0; @%q bra WAIT; ld.u32 %v, [tile];"""
    assert not found(body)
    assert found(body.replace("membar.cta;", "")) == {"shared-race"}


STALE = "cvta.to.global.u64 %d3, %d1; ld.global.nc.u32 %v, [%d3];"


@pytest.mark.parametrize("body", [WRITE + "bar.sync 0;" + STALE, STALE + READ * 2 + "bar.sync 0;" + WRITE])
@pytest.mark.parametrize("partner", [0, 32])
def test_a_non_coherent_load_of_what_the_kernel_writes(body, partner):
    assert found(words("global", partner) + body) == {"stale-load"}
    assert not found(words("global", 512) + body)


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("ld.u32 %v, [flag];", {"unset-shared"}),
        ("atom.max.s32 %v, [flag], %t;", {"unset-shared"}),
        ("setp.eq.u32 %p, %r0, 0; @%p st.u32 [flag], 1; bar.sync 0; ld.u32 %v, [flag];", {"unset-shared"}),
        ("st.u32 [flag], -1; bar.sync 0; ld.u32 %v, [flag];", set()),
        ("atom.exch.b32 %v, [flag], -1; bar.sync 0; ld.u32 %v, [flag];", set()),
        ("st.u8 [tile], 1; bar.sync 0; ld.v2.u32 {%r2, %r3}, [tile];", set()),  # a struct with its padding
    ],
)
def test_shared_memory_that_nothing_wrote(body, kinds):
    assert found(body, grid=2) == kinds


@pytest.mark.parametrize(
    ("opcode", "first", "kinds"),
    [
        ("bar.sync", 1, {"split-barrier"}),
        ("barrier.sync.aligned", 40, {"split-barrier"}),
        ("bar.sync", 32, set()),
        ("barrier.sync", 1, set()),
    ],
)
def test_lanes_of_one_warp_at_two_barriers(opcode, first, kinds):
    assert found(f"setp.lt.u32 %p, %t, {first}; @%p bra B; {opcode} 0; ret; B: {opcode} 0;") == kinds


def test_one_barrier_that_lanes_reach_through_two_calls():
    before = ".func wait() { bar.sync 0; ret; } .func outer() { call wait; ret; }"
    with pytest.raises(
        cpu.HazardFault, match=r"thread .0, .*`@%p call wait;` and .*thread .5, .*`call wait;`"
    ):
        counted("setp.lt.u32 %p, %t, 5; @%p call wait; @!%p call outer;", before)
    assert not found("setp.lt.u32 %p, %t, 32; @%p call wait; @!%p call outer;", before)


def test_in_gccs_openmp_code_a_warp_is_one_thread_outside_simd():
    uniform = MEMORY + ".shared .u32 __nvptx_uni[32];"
    increment = "ld.u32 %v, [total]; add.u32 %v, %v, STEP; st.u32 [total], %v;"
    assert not found(increment.replace("STEP", "1"), uniform, block=32)
    assert found(increment.replace("STEP", "%t"), uniform, block=32) == {"warp-race"}
    assert found(increment.replace("STEP", "1"), uniform, block=64) == {"global-race"}


def test_a_hazard_names_both_accesses_and_their_source_lines():
    before = MEMORY + '\n.file 2 "/src/blur.c"\n'
    body = words("SPACE", 32) + f"\n.loc 2 11 3\n/*1*/ {WRITE}\n.loc 2 12 9\n/*2*/ {READ}\n"
    (hazard,) = counted(body.replace("SPACE", "global"), before, block=64).hazards
    store, load = hazard.accesses
    lines = [line_of(kernel(body, before), mark) for mark in ("/*1*/", "/*2*/")]
    assert (hazard.memory, hazard.offset) == ("field", 128)
    assert store == cpu.Access(
        "store", (32, 0, 0), (0, 0, 0), cpu.Site(lines[0], WRITE, "k", "/src/blur.c", 11)
    )
    assert (load.verb, load.thread, load.site.line, load.site.source_line) == (
        "load",
        (0, 0, 0),
        lines[1],
        12,
    )
    with pytest.raises(
        cpu.HazardFault, match=r"race in shared memory.*\(blur.c:11\).*\(blur.c:12\)"
    ) as caught:
        counted(body.replace("SPACE", "shared").replace("field", "tile"), before, block=64)
    assert pickle.loads(pickle.dumps(caught.value)).hazard == caught.value.hazard


def test_one_mistake_is_one_hazard_however_many_launches_make_it():
    counts = counted(words("global", 32) + WRITE + READ, MEMORY, block=64, grid=2)
    assert len(counts.hazards) == len((counts + counts).hazards) == 1


def test_a_race_is_still_found_once_memory_has_outgrown_what_is_remembered():
    size = pages.MOST_CELL_BYTES // 32
    body = f"""mov.u64 %d0, large; mad.wide.u32 %d0, %t, 512, %d0; mov.u32 %r2, 0;
    L: st.global.u8 [%d0], 1; add.u64 %d0, %d0, 32768; add.u32 %r2, %r2, 32768; setp.lt.u32 %p, %r2, {size};
    @%p bra L;"""
    before = MEMORY + f".global .b8 large[{size}];"
    assert not found(body, before)
    assert found(body + words("global", 32) + WRITE + READ, before) == {"global-race"}


def test_an_openacc_routine_may_refill_the_broadcast_buffer_but_needs_its_own_barrier():
    before = """.shared .u32 __oacc_bcast; .func routine(.reg .b32 %x) {
    .reg .b64 %a; .reg .pred %p; setp.eq.u32 %p, %x, 0; cvta.shared.u64 %a, __oacc_bcast; @%p st.u32 [%a], 2;
    BARRIER ld.u32 %x, [%a]; ret; }"""
    body = "st.u32 [__oacc_bcast], 1; bar.sync 0; ld.u32 %v, [__oacc_bcast]; call routine, (%t);"
    assert not found(body, before.replace("BARRIER", "bar.sync 0;"))
    assert "shared-race" in found(body, before.replace("BARRIER", ""))


def test_a_device_may_report_every_hazard_and_go_on():
    body = "st.u32 [flag], %t; setp.lt.u32 %p, %t, 3; @%p bar.sync 0; @!%p bar.sync 0;"
    device = cpu.CpuDevice(hazards_fault=False)
    out = device.allocate(256).to_bytes(8, "little")
    counts = device.load(kernel(body, MEMORY)).kernel("k").launch((1, 1, 1), (64, 1, 1), 0, [out])
    assert {hazard.kind for hazard in counts.hazards} == {"warp-race", "shared-race", "split-barrier"}


def test_clangs_runtime_may_race_on_its_dynamic_schedule():
    body = "st.u32 [NAME], 0; bar.sync 0; ld.u32 %v, [NAME]; st.u32 [NAME], 1;"
    assert found(body.replace("NAME", "flag")) == {"shared-race"}
    assert not found(body.replace("NAME", "_ZL9ThreadDST"), ".shared .u32 _ZL9ThreadDST;")


def test_clangs_critical_section_has_no_fence():
    body = """L: atom.cas.b32 %r2, [lock], 0, 1; setp.ne.u32 %p, %r2, 0; @%p bra L;
    ld.u32 %v, [total]; add.u32 %v, %v, 1; st.u32 [total], %v; atom.exch.b32 %r2, [lock], 0;"""
    assert not found(body, MEMORY + ".global .u8 __omp_offloading_1_main_l2_exec_mode;", block=1, grid=4)


def test_an_atomic_that_changes_nothing_is_a_load():
    assert not found("atom.or.b32 %v, [total], 0; ld.u32 %v, [total];", grid=2)
