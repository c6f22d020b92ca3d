"""A row declares the oldest target and version that serve its code and its architecture."""

import subprocess
from dataclasses import replace

import pytest

from ptxlab import toolchains
from ptxlab.errors import CompileError, Unsupported
from ptxlab.toolchains.sass import assembler
from tests.toolchains.support import EVERY_KIND


def inline(source, text, arch):
    return replace(source(f'KERNEL void k(int *o) {{ __asm__ volatile("{text}"); *o = 1; }}'), arch=arch)


@pytest.mark.parametrize("name", [*EVERY_KIND, "clang@14"])
def test_the_oldest_card_is_served(get, source, name):
    kernel = "KERNEL void k(float *x, int n) { SHARED(float, s, 9); memcpy(s, x, n); *x = powf(s[n], x[1]); }"
    code = get(name).compile(replace(source(kernel), arch=toolchains.OLDEST_ARCH))
    assert code.module.directive(".target") == "sm_75"
    assembler.assemble(str(code.module), "k", "sm_75")


@pytest.mark.parametrize("name", EVERY_KIND)
@pytest.mark.parametrize(
    ("text", "arch", "target", "version"),
    [
        ("membar.gl;", "sm_90a", "sm_80", (7, 8)),
        ("fence.acq_rel.cluster;", "sm_90", "sm_90", (7, 8)),
        ("wgmma.fence.sync.aligned;", "sm_90a", "sm_90a", (8, 0)),
        ("tcgen05.fence::before_thread_sync;", "sm_100a", "sm_100a", (8, 6)),
    ],
)
def test_inline_ptx_raises_only_what_it_needs(get, source, name, text, arch, target, version):
    module = get(name).compile(inline(source, text, arch)).module
    assert module.directive(".target") == target
    assert module.version == version or name == "nvrtc"  # which declares its newest
    assembler.assemble(str(module), "k", arch)


def test_inline_ptx_beyond_the_architecture_is_unsupported_and_nonsense_is_an_error(get, source):
    with pytest.raises(Unsupported, match=r"sm_86 lacks .*sm_90"):
        get("clang").compile(inline(source, "fence.acq_rel.cluster;", "sm_86"))
    module = get("clang").compile(inline(source, "fence.nonsense;", "sm_90")).module
    with pytest.raises(CompileError, match="nonsense"):
        assembler.assemble(str(module), "k", "sm_90")


def test_nvrtc_compiles_for_the_architectures_of_its_newer_nvvm(get, source):
    kernel = source("KERNEL void k(float *x) { *x = expf(*x); }")
    old, new = (str(get("nvrtc").compile(replace(kernel, arch=arch)).module) for arch in ("sm_90", "sm_120"))
    assert "NVVM 7.0" in old and ".target sm_80" in old
    assert "NVVM 7.0" not in new and ".target sm_120" in new
    assembler.assemble(new, "k", "sm_120")


@pytest.mark.parametrize("name", ["clang", "clang@14", "clang@17", "clang@19"])
def test_inline_ptx_is_convergent_in_every_clang(get, source, name):
    kernel = source("KERNEL void k(void) { barrier(); }")
    with get(name).open(kernel) as unit:
        unit.compile("O2", "default")
        command = [*map(str, unit._front_end("O2")), kernel.path]
    ir = subprocess.check_output(command, text=True)
    group = next(line for line in ir.splitlines() if "barrier.sync" in line).partition("#")[2].split(",")[0]
    assert f"attributes #{group} = {{ convergent" in ir
