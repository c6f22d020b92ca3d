"""SHARED and DYNAMIC_SHARED are each compiler's own shared memory."""

import numpy as np
import pytest

from ptxlab import passes, paths, toolchains
from ptxlab.toolchains.sass import assembler, listing
from tests.cpu.support import launch
from tests.toolchains.support import EVERY_KIND, mnemonics, run

LEVELS = [*((name, "O2") for name in (*EVERY_KIND, "clang@14")), ("gcc", "O0"), ("clang", "O0")]


@pytest.mark.parametrize("name", ["clang", "nvrtc"])
def test_a_compiler_that_tracks_spaces_gets_shared_instructions(get, name):
    kernels = ("matmul", "nbody", "scan", "histogram")
    codes = [get(name).compile(toolchains.Source(paths.CORPUS / k / "kernel.c")) for k in kernels]
    batch = [assembler.assemble(str(code.module), code.kernels[0], "sm_90") for code in codes]
    for text in listing.of_code([own.code for own in batch], "sm_90"):
        assert "LDS" in text and "STS" in text


@pytest.mark.parametrize("name", ["gcc", "gcc-standalone"])
def test_both_gcc_routes_write_what_the_back_end_does_for_the_attribute(get, source, name):
    kernel = """KERNEL void k(int *o) {
      SHARED(int, a, 8); a[2] = *o; a[thread_id()] = 1; barrier(); *o = a[5];
    }"""
    code = get(name).compile(source(kernel))
    assert [(v.space, v.size, v.initialiser) for v in code.module.variables] == [("shared", 32, None)]
    assert "cvta.shared.u64" in mnemonics(code)
    assert not [mnemonic for mnemonic in mnemonics(code) if "global" in mnemonic]


@pytest.mark.parametrize(("name", "opt"), LEVELS)
def test_threads_exchange_values_through_both_kinds(get, source, name, opt):
    kernel = """
    NOINLINE void wait(void) { barrier(); }
    NOINLINE int peek(int i) { DYNAMIC_SHARED(int, same); return same[i]; }
    KERNEL void k(int *out) {
      SHARED(short[2], rows, 32);
      SHARED(int, flag, 1);
      DYNAMIC_SHARED(int, sized);
      int t = thread_id();
      rows[t][1] = t, sized[t] = 100 * t;
      if (t == 0) *flag = 1;
      wait();
      if (t == 31) *flag = 10000;
      wait();
      out[t] = rows[31 - t][1] + peek(t ^ 1) + *flag;
    }"""
    code, out, t = get(name).compile(source(kernel), opt), np.zeros(32, np.int32), np.arange(32)
    assert 132 <= assembler.assemble(str(code.module), "k", "sm_80").resources.shared_bytes <= 160
    run(code, out, threads=32, shared=128)
    assert list(out) == list(31 - t + 100 * (t ^ 1) + 10000)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_a_callees_array_stays_one_when_it_is_inlined_twice(get, source, name):
    kernel = """
    NOINLINE int slot(int i, int put) { SHARED(int, kept, 4); if (put) kept[i] = put; return kept[i]; }
    KERNEL void k(int *out, int i) { slot(i, out[0]); out[2] = slot(i, out[1]); }"""
    code, out = get(name).compile(source(kernel)), np.array([7, 0, 0], np.int32)
    module = passes.apply(code.module, "inline", passes.Context(True, code.signatures, frozenset())).module
    launch(str(module), out, np.int32(1))
    assert out[2] == 7


@pytest.mark.parametrize("name", EVERY_KIND)
def test_a_const_variable_may_give_the_length(get, source, name):
    kernel = """KERNEL void k(int *o) {
      const int side = 6; SHARED(int, t, side * side); store_volatile(t + *o, 1);
    }"""
    code = get(name).compile(source(kernel))
    assert assembler.assemble(str(code.module), "k", "sm_80").resources.shared_bytes == 144
