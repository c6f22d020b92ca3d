"""A benchmark with other text in its code files, and its way through the pipeline."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ptxlab import passes
from ptxlab.benchmarks.agreement import Buffers
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.sources import KERNEL_SUFFIXES, Sources
from ptxlab.diagnose.subject import Subject
from ptxlab.diagnose.transcript import Transcript, transcript
from ptxlab.pipeline import kernels
from ptxlab.pipeline.task import Settings, Task
from ptxlab.results.records import Result, Variant
from ptxlab.toolchains import Toolchain

Files = Mapping[str, bytes]  # by their paths among a benchmark's sources

_CODE = (*KERNEL_SUFFIXES, ".h", ".cuh", ".hpp", ".hh", ".hxx", ".inc")
_WITHOUT_EXPECTATIONS = b'''

def case(*args, whole=case, **defines):  # noqa: F811
    """The reduced kernel computes something else, so its rows are held to one another."""
    from dataclasses import replace

    made = whole(*args, **defines)
    return [replace(each, expect=None) for each in (made if isinstance(made, list | tuple) else [made])]
'''


@dataclass(frozen=True)
class Ran:
    """`output` is there if the code ran to its end."""

    result: Result
    output: Buffers | None


@dataclass(frozen=True)
class Route:
    """One way to build any candidate. `settings` is shared, so that each compiler is identified once."""

    toolchain: Toolchain
    variant: Variant
    settings: Settings

    @classmethod
    def of(cls, subject: Subject) -> Route:
        settings = Settings(subject.row.arch, subject.seed, check=True, assemble=False)
        return cls(subject.toolchain, subject.variant, settings)

    @property
    def name(self) -> str:
        return self.variant.toolchain

    def through(self, toolchain: Toolchain, opt: str = "O2") -> Route:
        return Route(toolchain, Variant(toolchain.name, opt), self.settings)

    def run(self, benchmark: Benchmark, assemble: bool = False) -> Ran:
        settings = replace(self.settings, assemble=assemble)
        users = passes.user_passes(self.variant.passes)
        (draft,) = kernels.run(Task(benchmark, self.toolchain, (self.variant,), settings, users))
        return Ran(draft.result, draft.output if isinstance(draft.output, Buffers) else None)

    def transcript(self, benchmark: Benchmark) -> Transcript:
        return transcript(benchmark, self.toolchain, self.variant, self.settings.arch)


def opened(benchmark: Benchmark) -> Benchmark:
    """With a case that expects nothing, and with its main file called `kernel`."""
    sources = benchmark.sources
    files, main = dict(sources.files), str(PurePosixPath(sources.kernel).with_stem("kernel"))
    if sources.case and not benchmark.lacks_reference:
        files[sources.case] += _WITHOUT_EXPECTATIONS
    if main in files:
        main = sources.kernel
    files[main] = files.pop(sources.kernel)
    return replace(benchmark, sources=Sources(files, main), lacks_reference=benchmark.has_case)


def code_of(benchmark: Benchmark) -> dict[str, bytes]:
    """The files to shrink, the main one first."""
    files, main = benchmark.sources.files, benchmark.sources.kernel
    return {name: files[name] for name in (main, *files) if name.lower().endswith(_CODE)}


def with_code(benchmark: Benchmark, code: Files) -> Benchmark:
    sources = benchmark.sources
    return replace(benchmark, sources=Sources({**sources.files, **code}, sources.kernel))


def size(code: Files) -> int:
    """The characters that are not white space, so that a change of layout changes nothing."""
    return sum(len(re.sub(rb"\s+", b"", text)) for text in code.values())


def lines(code: Files) -> int:
    return sum(bool(line.strip()) for text in code.values() for line in text.splitlines())
