"""Results folders of hand-written PTX, made without a compiler."""

from dataclasses import replace

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.sources import Sources
from ptxlab.files import digest
from ptxlab.pipeline.study import Study
from ptxlab.results import store
from ptxlab.results.folder import Entry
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


def build(path, table, size=64, cases=None, **columns):
    """`table` gives each benchmark's PTX by toolchain, and `cases` any case.py other than the usual."""
    benchmarks, entries = {}, []
    for name, variants in table.items():
        case = (cases or {}).get(name, CASE)
        sources = Sources({"kernel.c": b"", "case.py": case.encode()}, "kernel.c")
        benchmarks[name] = Benchmark(name, name, sources, time_size=size)
        for toolchain, text in variants.items():
            row = {
                "benchmark": name,
                "toolchain": toolchain,
                "opt": "O2",
                "aggregates": "default",
                "passes": "none",
            }
            row |= {"status": "ok", "expected": True, "arch": "sm_90", "run_key": digest(text, case)}
            row |= {"compiler": toolchain, "compiler_id": toolchain, "assembler": "none", "kernel": "k"}
            row |= {"sass_instructions": len(text), "sass_hash": digest(text)}
            entries.append(Entry(row | columns, text, "", _SIGNATURE.to_json()))
    store.prepare(path)
    store.store(path, replace(Study("test"), benchmarks=benchmarks), entries, fresh=True)
    return path
