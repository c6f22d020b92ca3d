"""From a benchmark's source to linked PTX."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.files import stamp
from ptxlab.modes import Aggregates
from ptxlab.pipeline.cache import Cache
from ptxlab.ptx import Module
from ptxlab.toolchains import Code, Source, Toolchain
from ptxlab.toolchains.base import Unit


@dataclass(frozen=True)
class Compiled:
    """The module is in `text` and not in `code`, since a text is far quicker to store and to read back.

    `outside` holds the stamp of each file that was read from outside the benchmark.
    """

    text: str
    code: Code
    outside: dict[str, tuple[int, ...]]


# The aggregate modes use what the passes share, and none of the passes.
CACHE = Cache[Compiled](
    "compile",
    ("toolchains/**/*.py", "passes/driver/*.py", "passes/analyses/*.py"),
    ("include/**/*", "support/**/*"),
)


@contextmanager
def compiler_for(benchmark: Benchmark, toolchain: Toolchain, arch: str) -> Iterator[Compiler]:
    with ExitStack() as scratch:
        yield Compiler(benchmark, toolchain, arch, scratch)


@dataclass
class Compiler:
    """One benchmark in one toolchain's hands. Its files are written out only on a miss in the cache."""

    benchmark: Benchmark
    toolchain: Toolchain
    arch: str
    scratch: ExitStack

    def __post_init__(self) -> None:
        self._stamp, self._resolved = cache(stamp), cache(lambda path: str(path.resolve()))

    def compile(self, opt: str, aggregates: Aggregates) -> Compiled:
        source = self.benchmark.sources.code_digest, self.benchmark.defines, self.benchmark.flags
        key = *source, self.toolchain, self.toolchain.identity.fingerprint, self.arch, opt, aggregates
        found = CACHE.get(key)
        if found and all(self._stamp(path) == known for path, known in found.outside.items()):
            return found
        code = self._unit.compile(opt, aggregates)
        read, own = map(self._resolved, self._unit.includes()), f"{self._resolved(self._root)}/"
        outside = {path: self._stamp(path) for path in read if not path.startswith(own)}
        return CACHE.put(key, Compiled(str(code.module), replace(code, module=Module([])), outside))

    @cached_property
    def _root(self) -> Path:
        return self.scratch.enter_context(self.benchmark.sources.unpacked())

    @cached_property
    def _unit(self) -> Unit:
        source = Source(
            self._root / self.benchmark.sources.kernel,
            self.benchmark.defines,
            self.arch,
            self.benchmark.flags,
        )
        return self.scratch.enter_context(self.toolchain.open(source))
