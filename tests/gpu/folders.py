"""Results folders of hand-written PTX, made without a compiler."""

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.sources import Sources
from ptxlab.figures import Resources, SassMetrics
from ptxlab.files import digest
from ptxlab.pipeline import storing
from ptxlab.pipeline.study import Study
from ptxlab.results.records import Figures, Result, Variant
from ptxlab.signature import CType, Parameter, Signature

_UNSIGNED = CType("uint", 4, "unsigned")
_POINTER = CType("pointer", 8, element=_UNSIGNED)
_SIGNATURE = Signature("k", (Parameter("x", _POINTER), Parameter("y", _POINTER), Parameter("n", _UNSIGNED)))
CASE = """
import numpy as np
from ptxlab import Case

def case(n, rng):
    x = np.arange(n, dtype=np.uint32)
    return Case(threads=n, args=dict(x=x, y=np.empty_like(x), n=n), expect=dict(y=2 * x))
"""


def build(path, table, size=64, cases=None, arch="sm_90", registers=16, failure=None, **settings):
    """`table` gives each benchmark's PTX by toolchain, and `cases` any case.py other than the usual."""
    study, results = Study(), {}
    for name, variants in table.items():
        sources = Sources({"kernel.c": b"", "case.py": (cases or {}).get(name, CASE).encode()}, "kernel.c")
        study.add(Benchmark(name, name, sources, time_size=size, **settings), list(map(Variant, variants)))
        for toolchain, text in variants.items():
            figures = Figures(
                resources=Resources(registers, 0, 0, 0, digest(text)), sass=SassMetrics(len(text), *[0] * 8)
            )
            results[name, Variant(toolchain)] = Result(
                failure, figures, {"k": figures}, (_SIGNATURE,), compiler=toolchain, ptx=text
            )
    storing.store(path, study, arch, results, storing.Policy(fresh=True, drop_times=True))
    return path
