"""Measure the CPU executor: a corpus check, throughput on uniform threads, and memory against threads.

An argument names a results folder to take the checks from, in place of building the corpus.
Times are CPU time of this process, the best of a few runs.
"""

import sys
import time
import tracemalloc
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


def uniform(threads):
    out = np.zeros(threads, np.uint32)
    return launch(UNIFORM, out, grid=threads // 256, block=256)["dyn_instructions"] * threads


def peak_megabytes(threads):
    tracemalloc.start()
    uniform(threads)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    folder = (
        ptxlab.load(sys.argv[1]) if sys.argv[1:] else ptxlab.build("all", toolchains="gcc,clang")
    ).folder
    checks = sorted(
        (check_seconds(folder, row), row.benchmark) for row in folder.rows if row.result.status == "ok"
    )
    median, (longest, name) = checks[len(checks) // 2][0], checks[-1]
    print(f"{len(checks)} checks: median {median * 1e3:.1f} ms, longest {longest * 1e3:.0f} ms ({name})")
    rate = uniform(65536) / seconds(lambda: uniform(65536))
    print(f"65,536 uniform threads: {rate / 1e6:.0f} million thread-instructions a second")
    for threads in (256, 2560, 65536, 655360):
        print(f"peak memory with {threads:,} threads: {peak_megabytes(threads):.2f} MB")
