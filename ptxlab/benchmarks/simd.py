"""Adding `simd` to a program's parallel loops, without which GCC gives each iteration a whole warp."""

import re
from dataclasses import replace

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.sources import Sources

DIRECTIVE = re.compile(rb"(?im)^(?:[ \t]*#[ \t]*pragma[ \t]+omp\b(?:.*\\\r?\n)*|(?:[ \t]*!|[c*])\$omp\b).*")
_LOOP = re.compile(rb"(?i)\bparallel[\s\\]+(?:for|do)\b(?![\s\\]+simd\b)")


def with_simd(benchmark: Benchmark) -> Benchmark:
    """Every line keeps its number. The compiler and the check say whether the loops may be run so."""

    def rewritten(content: bytes) -> bytes:
        return DIRECTIVE.sub(lambda directive: _LOOP.sub(rb"\g<0> simd", directive[0]), content)

    files = {name: rewritten(content) for name, content in benchmark.sources.files.items()}
    return replace(benchmark, sources=Sources(files, benchmark.sources.kernel))
