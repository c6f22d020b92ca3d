"""From a program's sources to its binary and its device image, and through a chain of passes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ptxlab import passes
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.programs import ProgramSettings
from ptxlab.errors import RowError
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.stages.rewriting import Rewritten
from ptxlab.results.records import PassReport
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.offload import builders
from ptxlab.toolchains.offload.base import Builder, Built, Job
from ptxlab.toolchains.offload.image import DeviceImage

# One level for the reference of every row, which is quick to compile and quick enough to run.
_REFERENCE_LEVEL = "O1"

_OWN_CODE = ("toolchains/**/*.py", "pipeline/programs/compiling.py")
BUILDS = Cache[Built]("build-program", _OWN_CODE, ("support/file_ids.c",))
REWRITES = Cache[Rewritten]("rewrite-program", (*_OWN_CODE, "passes/**/*.py"))


def builder_for(toolchain: Toolchain, settings: ProgramSettings) -> Builder:
    return builders.for_directives(
        toolchain, settings.model, frozenset(unit.language for unit in settings.units)
    )


@dataclass(frozen=True)
class Compiler:
    """One program in one toolchain's hands. Its files are written out only on a miss in the cache."""

    benchmark: Benchmark
    settings: ProgramSettings
    toolchain: Toolchain
    builder: Builder
    arch: str

    def build(self, opt: str) -> Built:
        built = self._built(self.builder.build, opt)
        if not built.entries:
            raise RowError("the program has no target region; do the flags turn them on?")
        return built

    def build_for_host(self) -> bytes:
        return self._built(self.builder.build_for_host, _REFERENCE_LEVEL).binary

    def _built(self, make: Callable[[Job], Built], opt: str) -> Built:
        benchmark, settings = self.benchmark, self.settings
        source = benchmark.sources.digest, benchmark.flags, settings.units, settings.model, settings.folder
        key = *source, self.toolchain, self.builder.identity.fingerprint, make.__name__, opt, self.arch
        if (found := BUILDS.get(key)) and found.is_current:
            return found
        with benchmark.sources.unpacked() as root:
            (folder := root / settings.folder).mkdir(parents=True, exist_ok=True)
            job = Job(root, folder, settings.units, settings.model, benchmark.flags, opt, self.arch)
            return BUILDS.put(key, make(job))


def rewrite(text: str, chain: str, sites: int | None) -> Rewritten:
    def apply() -> Rewritten:
        image, reports = DeviceImage.split(text).rewritten(chain, limit=sites)
        return Rewritten(image.text, tuple(PassReport(r.name, r.changed, r.reasons) for r in reports))

    if not passes.expand(chain):
        return Rewritten(text, ())
    # Nothing tells when a user's pass has changed.
    return apply() if passes.user_passes(chain) else REWRITES.made((text, chain, sites), apply)
