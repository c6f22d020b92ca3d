"""native-atomics, on loops as GCC and LLVM write them."""

import numpy as np
import pytest

from ptxlab import passes, ptx
from ptxlab.toolchains.sass.assembler import run_ptxas
from tests.cpu.support import kernel, launch
from tests.passes.support import mnemonics, reasons

TYPES = {"f32": np.float32, "f64": np.float64, "s32": np.int32, "u64": np.uint64, "b32": np.uint32}
SHUFFLES = {
    32: "@%in_step shfl.sync.idx.b32 %seen, %seen, 0, 31, 0xffffffff;",
    64: """@%in_step mov.b64 {%r2, %r3}, %seen; @%in_step shfl.sync.idx.b32 %r2, %r2, 0, 31, 0xffffffff;
           @%in_step shfl.sync.idx.b32 %r3, %r3, 0, 31, 0xffffffff; @%in_step mov.b64 %seen, {%r2, %r3};""",
}


def loop(update, *, uniform=False, verdict="", back="", after="", test="ne"):
    """Each thread, or each warp, updates word 0 with word 1. `after` may store to %mine."""
    bits = int(update.split()[0][-2:])
    guard, shuffles = ("@%master", SHUFFLES[bits]) if uniform else ("", "")
    body = f"""
        .reg .b{bits} %old, %new, %seen, %x; .reg .pred %master, %in_step; .reg .b64 %mine;
        mov.u32 %r4, %laneid; setp.eq.u32 %master, %r4, 0; setp.lt.u32 %in_step, %r4, 32;
        mad.wide.u32 %mine, %i, {bits // 8}, %out; add.u64 %mine, %mine, 16;
        ld.b{bits} %x, [%out+{bits // 8}]; ld.b{bits} %old, [%out]; bra TRY;
        BACK: mov.b{bits} %old, %seen; {back}
        TRY: {update}; {guard} atom.cas.b{bits} %seen, [%out], %old, %new; {shuffles} {verdict}
        setp.{test}.b{bits} %p, %old, %seen; @%p bra BACK;
        {after} ret;"""
    return ptx.parse(kernel(body))


def memory(module, type, start, operand, threads):
    words = np.zeros(threads + 4, TYPES[type])
    words[:2] = start, operand
    launch(str(module), words, block=threads)
    return words


def same(module, type, start, operand, threads=4):
    outcome = passes.apply(module, "native-atomics")
    before, after = (memory(m, type, start, operand, threads) for m in (module, outcome.module))
    assert before[:1].tobytes() == after[:1].tobytes() and sorted(before) == sorted(after)
    return outcome


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize("after", ["", "st.{} [%mine], %new;", "st.{} [%mine], %old;"])
@pytest.mark.parametrize(
    "update",
    ["add.f64 %new, %x, %old", "sub.rn.f32 %new, %old, %x", "max.s32 %new, %old, %x",
     "sub.u64 %new, %old, %x", "xor.b32 %new, %old, 6", "add.f32 %new, %old, 0f3fc00000"],
)  # fmt: skip
def test_a_loop_becomes_one_instruction(update, after, uniform):
    type = update.split()[0][-3:]
    outcome = same(
        loop(update, uniform=uniform, after=after.format(type)), type, 1000, 2000, 96 if uniform else 3
    )
    found = [m for m in mnemonics(outcome) if m.startswith(("atom", "red", "bar"))]
    assert outcome.sites == 1 and found[0].startswith("atom." if after else "red.") and "cas" not in found[0]
    assert ("atom.cas.b32" in found) == (type == "f32")
    assert ("bar.warp.sync" in found) == (uniform and not after)
    if after.endswith("%new;"):
        run_ptxas(str(outcome.module), "sm_90")


@pytest.mark.parametrize(
    "start", [0.0, -0.0, 1e-45, -1.1e-38, 1.2e-38, 2.0**-100, -(2.0**-100) * (1 - 2**-24)]
)
def test_denormals_survive(start):
    module = loop("add.f32 %new, %old, %x")
    for operand in (1e-45, -1e-38, 0.0, -0.0, 2.0**-103, 2.0**-100, -(2.0**-100), 1.0):
        same(module, "f32", start, operand, threads=1)


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (loop("mul.f64 %new, %old, %x"), "no one atomic"),
        (loop("fma.rn.f64 %new, %x, %x, %old"), "no one atomic"),
        (loop("sub.f64 %new, %x, %old"), "no one atomic"),
        (loop("add.f64 %new, %old, %old"), "no one atomic"),
        (loop("max.f64 %new, %old, %x"), "no one atomic"),
        (loop("neg.f64 %d1, %old; add.f64 %new, %old, %d1"), "no one atomic"),
        (loop("add.rz.f64 %new, %old, %x"), "round"),
        (loop("add.f64 %new, %old, %x", back="add.u32 %v, %v, 1;"), "does more"),
        (loop("add.f64 %new, %old, %x", back="mov.u32 %v, 1;"), "does more"),
        (loop("add.f64 %new, %old, %x", verdict="add.f64 %x, %x, %x;"), "does more"),
        (loop("add.f64 %new, %old, %x", verdict="st.u32 [%o], %t;"), "does more"),
        (loop("add.f64 %new, %old, %x", test="eq"), "not in a loop"),
    ],
)
def test_other_loops_stay(module, reason):
    outcome = passes.apply(module, "native-atomics")
    assert not outcome.sites and reason in reasons(outcome)


def test_other_work_after_the_swap_is_kept():
    module = loop("add.f64 %new, %old, %x", verdict="mov.u64 %d1, 7;", after="st.u64 [%mine], %d1;")
    assert same(module, "f64", 1, 2).sites == 1


def test_an_old_target_is_raised_to_one_with_the_instruction():
    module = ptx.parse(str(loop("add.f64 %new, %old, %x")).replace("sm_80", "sm_30"))
    rewritten = passes.apply(module, "native-atomics").module
    assert rewritten.arch == 60 and run_ptxas(str(rewritten), "sm_90")
