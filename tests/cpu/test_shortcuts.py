"""The engine's own arithmetic against the NumPy tables, which define every computing instruction."""

import numpy as np
import pytest

import ptxlab
from ptxlab import cpu, ptx
from ptxlab.benchmarks import binding
from ptxlab.cpu.engine import arithmetic
from ptxlab.cpu.instructions import computations
from ptxlab.cpu.instructions.shortcuts import shortcut
from tests import programs
from tests.cpu import sweep
from tests.cpu.support import kernel, launch

FAMILIES = sweep.EXACT + sweep.APPROXIMATE


def shortcut_of(mnemonic):
    opcode, *modifiers = mnemonic.split(".")
    return shortcut(opcode, tuple(modifiers))


def both_ways(monkeypatch, action):
    fast = action()
    with monkeypatch.context() as patch:
        patch.setattr(computations, "shortcut", lambda *_: None)
        return fast, action()


def test_the_sweep_reaches_every_operation():
    reached = {found.operation for f in FAMILIES for m in sweep.mnemonics(f) if (found := shortcut_of(m))}
    assert set(arithmetic.OPERATIONS) - reached == {arithmetic.move, arithmetic.join}  # those of `mov`


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.split()[0])
def test_edge_values_with_anything_in_the_spare_bits(family, monkeypatch):
    chosen = " ".join(filter(shortcut_of, sweep.mnemonics(family))) or "add.u32"
    text = sweep.text

    def dirtied(family):
        """A negated complement is the number plus one, and leaves the spare bits set."""
        lines = text(family).splitlines()
        for at, line in enumerate(lines):
            if line.startswith(("ld.global.b16", "ld.global.b32")):
                type, register = line[10:13], line.split()[1].rstrip(",")
                lines[at] += (
                    f" xor.{type} {register}, {register}, -1; xor.{type} {register}, {register}, %ones{type};"
                )
        ones = ".reg .b16 %onesb16; .reg .b32 %onesb32; mov.b32 %onesb32, -1; cvt.u16.u32 %onesb16, -1;"
        return "\n".join(lines).replace(
            "mov.u32 %r32_0", ones + "cvt.u32.u64 %onesb32, -1; mov.u32 %r32_0", 1
        )

    clean = sweep.results(chosen, "cpu")
    monkeypatch.setattr(sweep, "text", dirtied)
    dirty, general = both_ways(monkeypatch, lambda: sweep.results(chosen, "cpu"))
    for mnemonic, *outs in zip(sweep.mnemonics(chosen), clean, dirty, general, strict=True):
        first, second, wanted = (sweep.comparable(mnemonic, out) for out in outs)
        assert np.array_equal(first, wanted) and np.array_equal(second, wanted), mnemonic


@pytest.mark.parametrize("type", ["f16", "bf16", "f16x2", "bf16x2"])
def test_atomic_sums_of_halves(type):
    bits = 32 if type.endswith("x2") else 16
    a, b = sweep.inputs(type)[:2].astype(np.uint32)
    body = f""".reg .b{bits} %a, %b, %sum; ld.param.u64 %d0, [pairs]; mad.wide.u32 %d0, %i, 8, %d0;
    ld.b{bits} %a, [%d0]; ld.b{bits} %b, [%d0+4]; red.add.noftz.{type} [%d0], %b;
    add.{type} %sum, %a, %b; st.b{bits} [%d0+4], %sum;"""
    pairs = np.stack([a, b], axis=1)
    launch(kernel(body, "", ", .param .u64 pairs"), np.zeros_like(a), pairs, grid=a.size // 256, block=256)
    atomic, plain = (sweep.comparable(f"add.{type}", pairs[:, [n]].astype(np.uint64)) for n in (0, 1))
    assert np.array_equal(atomic, plain)


def test_generated_programs_give_the_same_results_counts_and_hazards(tmp_path, monkeypatch):
    sources = [programs.write(seed, tmp_path) for seed in range(3)]
    folder = ptxlab.build(sources, toolchains="gcc,clang", aggregates="default", passes="none").folder
    rows = [row for row in folder.rows if row.result.status == "ok"]
    assert len(rows) >= 5
    for row in rows:

        def run(row=row):
            module, benchmark = ptx.parse(folder.ptx(row)), folder.benchmark(row.benchmark)
            plan = binding.bind(benchmark.cases(benchmark.check_size, 0), row.result.signatures, module)
            (counts,) = cpu.run(module, plan.launches)
            plan.check()
            return counts

        fast, general = both_ways(monkeypatch, run)
        assert fast == general and not fast.hazards, row.name
