"""Measure the CPU executor: a corpus check, uniform, divergent and serial code, and memory against threads.

An argument names a results folder to take the checks from, in place of building the corpus.
Times are CPU time of this process, the best of a few runs.
"""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np

import ptxlab
from ptxlab import cpu, ptx
from ptxlab.benchmarks import binding
from tests.cpu.support import kernel, launch

# A hash and a polynomial in a loop, with a load and a store in each lap.
UNIFORM = kernel("""mov.u32 %r2, 0; mov.f32 %f0, 0f3F000000;
LAP: ld.global.u32 %r3, [%o]; xor.b32 %r3, %r3, %i; mad.lo.u32 %r3, %r3, 1664525, %r2; shr.u32 %r4, %r3, 9;
cvt.rn.f32.u32 %f1, %r4; fma.rn.f32 %f0, %f0, 0f3F7D70A4, %f1; add.u32 %v, %v, %r4; st.global.u32 [%o], %v;
add.u32 %r2, %r2, 1; setp.lt.u32 %p, %r2, 50; @%p bra LAP;""")
# Each thread follows Collatz's sequence from its own number, with a call for each odd one.
COLLATZ = kernel(
    """mov.u32 %r4, 0; NEXT: mad.lo.u32 %r2, %r4, 1024, %i; cvt.u64.u32 %d0, %r2; add.u64 %d0, %d0, 1;
HEAD: setp.eq.u64 %p, %d0, 1; @%p bra DONE; and.b64 %d1, %d0, 1; setp.ne.u64 %q, %d1, 0; @%q bra ODD;
shr.u64 %d0, %d0, 1; JOIN: add.u32 %v, %v, 1; st.u32 [%o], %v; bra HEAD;
ODD: call (%d0), triple, (%d0); bra JOIN;
DONE: add.u32 %r4, %r4, 1; setp.lt.u32 %p, %r4, 50; @%p bra NEXT;""",
    ".func (.reg .b64 %y) triple(.reg .b64 %x) { mad.lo.u64 %y, %x, 3, 1; ret; }",
)


def seconds(action, repeats=3):
    def once():
        start = time.process_time()
        action()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def check_seconds(folder, row):
    """Everything after compiling: making the case, decoding, running and comparing."""
    module, signatures = ptx.parse(folder.ptx(row)), row.result.signatures
    benchmark = folder.benchmark(row.benchmark)

    def check():
        plan = binding.bind(benchmark.cases(benchmark.check_size, 0), signatures, module)
        cpu.run(module, plan.launches)
        plan.check()

    return seconds(check)


def instructions(text, threads):
    out, block = np.zeros(threads, np.uint32), min(threads, 256)
    return launch(text, out, grid=threads // block, block=block)["dyn_instructions"] * threads


def rate(text, threads):
    """In millions of thread-instructions a second."""
    return instructions(text, threads) / seconds(lambda: instructions(text, threads)) / 1e6


def added_megabytes(threads):
    """What a launch adds to the peak of a fresh process. Python's own tracing would miss the engine's."""
    instructions(UNIFORM, 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    instructions(kernel("ld.u32 %v, [%o]; add.u32 %v, %v, %i;"), threads)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


if __name__ == "__main__":
    folder = (
        ptxlab.load(sys.argv[1]) if sys.argv[1:] else ptxlab.build("all", toolchains="gcc,clang")
    ).folder
    checks = sorted(
        (check_seconds(folder, row), row.benchmark) for row in folder.rows if row.result.status == "ok"
    )
    median, (longest, name) = checks[len(checks) // 2][0], checks[-1]
    print(f"{len(checks)} checks: median {median * 1e3:.1f} ms, longest {longest * 1e3:.0f} ms ({name})")
    for name, text, threads in (
        ("uniform", UNIFORM, 65536),
        ("divergent", COLLATZ, 32),
        ("serial", COLLATZ, 1),
    ):
        print(f"{name} code, {threads:,} threads: {rate(text, threads):.1f} million instructions a second")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for threads in (2560, 65536, 655360, 6553600):
            print(f"peak memory with {threads:,} threads: {pool.apply(added_megabytes, [threads]):.0f} MB")
