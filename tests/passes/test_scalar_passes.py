"""predicate, reuse-regs and simplify."""

import pytest

from ptxlab import passes, ptx
from ptxlab.toolchains.sass.assembler import run_ptxas
from tests.cpu.support import kernel
from tests.passes.support import metric, mnemonics, reasons, rewrite

ODD = "and.b32 %r1, %t, 1; setp.eq.u32 %p, %r1, 1; setp.lt.u32 %q, %t, 4;\n"
EVERY_PASS = [*passes.BUILT_IN, "all"]


@pytest.mark.parametrize(
    ("body", "sites"),
    [
        ("@%p bra end; add.u32 %v, %t, 5; st.u32 [%o+64], %v; end:", 1),
        ("@!%p bra other; mov.u32 %v, 1; bra end; other: ld.u32 %v, [%o]; end:", 1),
        ("@%p bra far; back: add.u32 %v, %v, 1; bra end; far: mov.u32 %v, 7; bra back; end:", 1),
        ("@%p bra end; mov.u32 %v, 1; @!%q bra in; add.u32 %v, %v, 2; in: add.u32 %v, %v, 4; end:", 2),
        ("@%p bra end; mov.u32 %v, 1; @%q bra end; add.u32 %v, %v, 2; end:", 2),
    ],
)
def test_short_regions_become_predicated(body, sites):
    outcome = rewrite("predicate", ODD + body)
    assert outcome.sites == sites
    assert not any(i.opcode == "bra" and i.guard for i in outcome.module.function("k").instructions())


@pytest.mark.parametrize(
    ("region", "reason"),
    [
        ("setp.eq.u32 %p, %t, 2; mov.u32 %v, 3;", "changes its own condition"),
        ("shfl.sync.idx.b32 %v, %t, 2, 31, 0x55;", "threads meet"),
        ("bar.warp.sync 0x55;", "threads meet"),
        ("call nothing;", "has a call"),
        ("add.u32 %v, %v, %t;" * 13, "too long"),
    ],
)
def test_other_regions_keep_their_branch(region, reason):
    outcome = rewrite("predicate", f"{ODD} @%p bra end; {region} end:", ".func nothing() { ret; }")
    assert outcome.sites == 0
    assert reason in reasons(outcome)


def test_a_chain_of_temporaries_needs_one_register():
    chain = "".join(f"add.u32 %x{n + 1}, %x{n}, {n};" for n in range(50))
    outcome = rewrite("reuse-regs", f".reg .u32 %x<51>; mov.u32 %x0, %t; {chain} mov.u32 %v, %x50;")
    assert sum(name.startswith("%x") for name in ptx.Body.of(outcome.module.function("k")).variables) == 1
    assert metric(outcome, "virtual_regs") < 10


@pytest.mark.parametrize("chain", ["reuse-regs", "simplify", "simplify+reuse-regs+simplify"])
@pytest.mark.parametrize(
    "body",
    [
        # A value from the round before, which a copy holds while its source moves on.
        """mov.u32 %r3, 0; again: add.u32 %r4, %r3, %t; setp.eq.u32 %p, %r3, 0;
        @!%p mad.lo.u32 %v, %v, 3, %r5;
        mov.u32 %r5, %r4; add.u32 %r3, %r3, 1; setp.lt.u32 %q, %r3, 4; @%q bra again;""",
        # A swap.
        """mov.u32 %r2, 1; mov.u32 %r3, %t; mov.u32 %r5, 0; again: mov.u32 %r4, %r2; mov.u32 %r2, %r3;
        mov.u32 %r3, %r4; add.u32 %r5, %r5, 1; setp.le.u32 %p, %r5, %t; @%p bra again;
        mad.lo.u32 %v, %r2, 9, %r3;""",
        # A guarded assignment lets the old value through.
        f"{ODD} mov.u32 %r2, 5; add.u32 %r3, %t, 9; st.u32 [%o], %r3; @%p mov.u32 %r2, 6; mov.u32 %v, %r2;",
        # A loop with two ways in.
        f"""{ODD} mov.u32 %r2, 0; @%p bra b; a: add.u32 %v, %v, %r2; add.u32 %r2, %r2, 1;
        b: add.u32 %r2, %r2, 2; setp.lt.u32 %q, %r2, 9; @%q bra a;""",
        # Signs, widths and the carry.
        """mov.u32 %r1, -2; mul.wide.u32 %d1, %r1, %t; cvt.s64.s32 %d2, %r1; shr.u64 %d2, %d2, 33;
        shr.s32 %r2, %r1, 40; setp.lt.u32 %p, %t, %r1; add.u64 %d1, %d1, %d2; mov.b64 {%r3, %r4}, %d1;
        add.cc.u32 %r5, %r1, %t; addc.u32 %v, %r4, %r2; @%p xor.b32 %v, %v, %r3;""",
    ],
)
def test_values_survive(chain, body):
    assert rewrite(chain, "mov.u32 %r7, %t;" + body).sites


def test_simplify_folds_copies_into_addresses():
    outcome = rewrite("simplify", "mov.u64 %d1, %o; add.u64 %d2, %d1, 16; ld.u32 %v, [%d2+48];")
    assert "ld.u32 %v, [%o+64];" in str(outcome.module)
    assert "add.u64" not in mnemonics(outcome)


@pytest.mark.parametrize("chain", EVERY_PASS)
def test_no_access_that_may_be_global_is_merged_dropped_or_moved(chain):
    body = """ld.u32 %r1, [%o]; ld.u32 %r1, [%o];
    st.u16 [%o], 1; st.u16 [%o+2], 2; st.u16 [%o], 3; ld.u8 %r2, [%o];"""
    listed = [m.replace(".global", "") for m in mnemonics(rewrite(chain, body)) if m[:3] in ("ld.", "st.")]
    assert listed[1:] == ["ld.u32", "ld.u32", "st.u16", "st.u16", "st.u16", "ld.u8", "st.u32"]


@pytest.mark.parametrize("chain", EVERY_PASS)
def test_gccs_work_arounds_for_the_jit_stay(chain):
    body = """// Start: Added by -minit-regs=3:
    mov.u32 %r7, 0;
    // End: Added by -minit-regs=3:
    mov.u32 %r7, %t; cvt.u16.u32 %h0, %r7; mov.u16 %h2, 1; sub.s16 %h1, %h0, %h2; cvt.u32.u16 %v, %h1;"""
    text = str(passes.apply(ptx.parse(kernel(body)), chain).module)
    assert "mov.u32" in text.partition("Start:")[2].partition("End:")[0]
    assert "sub.s16" in text


@pytest.mark.parametrize("chain", [*EVERY_PASS, "all+predicate+reuse-regs"])
def test_barriers_and_shuffles_under_divergence(chain):
    body = f"""{ODD} cvta.shared.u64 %d0, tile; mad.wide.u32 %d1, %t, 4, %d0; st.u32 [%d1], %t;
    @%p bra odd; shfl.sync.bfly.b32 %v, %t, 2, 31, 0x55; barrier.sync 0; bra end;
    odd: shfl.sync.bfly.b32 %v, %t, 4, 31, 0xAA; barrier.sync 0;
    ld.u32 %r2, [%d1+-4]; add.u32 %v, %v, %r2; end:"""
    listed = mnemonics(rewrite(chain, body, ".shared .align 4 .b8 tile[32];"))
    assert (listed.count("barrier.sync"), listed.count("shfl.sync.bfly.b32")) == (2, 2)


@pytest.mark.parametrize("chain", EVERY_PASS)
def test_empty_functions_and_loops_that_end_one(chain):
    before = """.func empty() { } .func spin() { .reg .pred %p; mov.pred %p, 0; again: @%p bra again; }"""
    assert {"empty", "spin"} <= {
        f.name for f in rewrite(chain, "call empty; call spin;", before).module.functions
    }


@pytest.mark.parametrize("chain", EVERY_PASS)
def test_a_vector_register_that_is_moved_whole_never_stands_in_for_a_scalar(chain):
    body = """.reg .v2 .u32 %pair; ld.v2.u32 %pair, [%out+64]; mov.b64 %d1, %pair; xor.b64 %d2, %d1, %o;
    mov.b64 %pair, %d2; mov.u32 %v, %pair.y;"""
    run_ptxas(str(passes.apply(ptx.parse(kernel(body)), chain).module), "sm_90")
