"""A row together with what it was compiled from."""

from dataclasses import dataclass, replace

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.results.records import Row, Variant
from ptxlab.toolchains import Toolchain


@dataclass(frozen=True)
class Origin:
    row: Row
    benchmark: Benchmark
    toolchain: Toolchain

    @property
    def name(self) -> str:
        return self.row.name

    @property
    def variant(self) -> Variant:
        return self.row.variant

    def with_flags(self, *flags: str) -> Toolchain:
        return replace(self.toolchain, flags=(*self.toolchain.flags, *flags))
