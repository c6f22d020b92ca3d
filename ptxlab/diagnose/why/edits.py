"""Changes to an OpenMP program's directives that GCC's code may gain from. Each line keeps its number."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.simd import DIRECTIVE, with_simd
from ptxlab.benchmarks.sources import Sources
from ptxlab.pipeline.lines.locations import Place

# Its argument may have two more levels of brackets.
_NUM_TEAMS = re.compile(rb"(?i)\bnum_teams[ \t]*\((?:[^()\n]|\((?:[^()\n]|\([^()\n]*\))*\))*\)(?:[ \t]*,)?")


class Edit(NamedTuple):
    """`how` tells the user what to do at some `{places}`."""

    description: str
    apply: Callable[[Benchmark], Benchmark]
    how: str

    def places(self, benchmark: Benchmark) -> list[Place]:
        before, after = benchmark.sources.files, self.apply(benchmark).sources.files
        pairs = {
            file: zip(before[file].split(b"\n"), after[file].split(b"\n"), strict=True) for file in before
        }
        return [
            Place(file, n) for file in before for n, (old, new) in enumerate(pairs[file], 1) if old != new
        ]


def _without_num_teams(benchmark: Benchmark) -> Benchmark:
    files = {
        name: DIRECTIVE.sub(lambda directive: _NUM_TEAMS.sub(b"", directive[0]), content)
        for name, content in benchmark.sources.files.items()
    }
    return replace(benchmark, sources=Sources(files, benchmark.sources.kernel))


EDITS = {
    "simd": Edit(
        "adding simd",
        with_simd,
        'Write "simd" after "parallel for" or "parallel do" at {places}. With it you promise that no '
        "iteration waits for another.",
    ),
    "any-teams": Edit(
        "dropping num_teams",
        _without_num_teams,
        "Remove num_teams at {places}, unless the code relies on that number. libgomp starts its "
        "threads anew for each team.",
    ),
}
