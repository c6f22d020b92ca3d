"""The unit of a build: one benchmark's variants on one toolchain.

A task carries its sources and returns values, so it runs the same in a local worker and on a cluster.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from uuid import uuid4

from msgspec import structs

from ptxlab import cpu
from ptxlab.benchmarks.agreement import Output
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.model.work import Launched
from ptxlab.ptx import Module
from ptxlab.results.records import Result, Variant
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.sass.assembler import Assembled
from ptxlab.toolchains.sass.sections import Unlisted

_NO_COUNTS = cpu.Counts()


@dataclass(frozen=True)
class Settings:
    """`build_id` tells one build from the next, between which a compiler may have been rebuilt."""

    arch: str
    seed: int
    check: bool
    sites: int | None = None  # how many a chain of passes may rewrite
    assemble: bool = True  # off where only the kernels' outputs matter
    disassemble: bool = True  # off where neither the SASS nor the cost does
    build_id: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Task:
    benchmark: Benchmark
    toolchain: Toolchain
    variants: tuple[Variant, ...]
    settings: Settings
    user_passes: dict[str, Callable[..., Module]]


@dataclass
class Draft:
    """A result that still lacks its SASS, with the machine code of each kernel to make that from."""

    result: Result = field(default_factory=Result)
    assembled: dict[str, Assembled] = field(default_factory=dict)
    output: Output | None = None  # of a row that has run, and is to be held to the other rows
    launched: Sequence[Launched] = ()
    code: Sequence[Unlisted] = ()  # all that ran, where `assembled` does not have it all

    @property
    def to_list(self) -> list[Assembled | Unlisted]:
        """What nvdisasm must see, for the row's SASS and for its cost."""
        return [*self.assembled.values(), *self.code]

    def update(self, **fields: object) -> None:
        self.result = structs.replace(self.result, **fields)

    def add_figures(self, stage: str, whole: object, kernels: Mapping[str, object]) -> None:
        known = self.result.kernels
        added = {name: structs.replace(known[name], **{stage: own}) for name, own in kernels.items()}
        self.update(figures=structs.replace(self.result.figures, **{stage: whole}), kernels=known | added)

    def add_launches(self, launches: Sequence[cpu.Counts], threads: Sequence[tuple[int, ...]] = ()) -> None:
        """What the CPU counted and saw. `threads` has what the case of each launch asked for."""
        self.launched = Launched.each(launches, threads)
        names, sums = self.names, dict[str, cpu.Counts]()
        for counts, launch in zip(launches, self.launched, strict=True):
            if name := names.get(launch.profile.kernel):
                sums[name] = sums[name] + counts if name in sums else counts
        whole = sum(launches, _NO_COUNTS)
        self.add_figures(
            "executed", whole.per_thread(), {name: own.per_thread() for name, own in sums.items()}
        )
        self.add_figures("counters", whole.counters, {name: own.counters for name, own in sums.items()})
        self.update(hazards=tuple(map(str, whole.hazards)))

    @property
    def names(self) -> dict[str, str]:
        """The name of each kernel in the result, by that of its entry in the PTX."""
        return {self.result.entries.get(name, name): name for name in self.result.kernels}


@lru_cache(maxsize=256)
def identified(toolchain: Toolchain, build_id: str) -> Toolchain:
    """The instance that finds and identifies the compiler, once in each process for each build."""
    return replace(toolchain)
