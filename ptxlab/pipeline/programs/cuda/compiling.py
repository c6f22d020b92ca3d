"""From a CUDA program's sources to its one binary, and to one toolchain's module for all of its files."""

from __future__ import annotations

import posixpath
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property

from ptxlab import paths, ptx
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.programs import ProgramSettings
from ptxlab.benchmarks.sources import Sources
from ptxlab.errors import CompileError, RowError, Unsupported
from ptxlab.files import digest, locked
from ptxlab.hosting import shim
from ptxlab.hosting.cudart import Runtime
from ptxlab.modes import Aggregates
from ptxlab.pipeline.cache import Cache, Once
from ptxlab.pipeline.stages import compiling
from ptxlab.pipeline.stages.compiling import Compiled
from ptxlab.ptx import Module
from ptxlab.results.records import Variant
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.cuda_programs import host, limits
from ptxlab.toolchains.cuda_programs.flags import Flags
from ptxlab.toolchains.cuda_programs.host import HostProgram
from ptxlab.toolchains.cuda_programs.joining import joined, unjoined
from ptxlab.toolchains.cuda_programs.table import Names
from ptxlab.toolchains.files.given import GivenFile
from ptxlab.toolchains.offload.base import Job

_OWN_CODE = ("toolchains/**/*.py", "pipeline/programs/cuda/compiling.py")
HOSTS = Cache[HostProgram]("build-host", (*_OWN_CODE, "hosting/cudart/*.py"), ("include/**/*",))
JOINS = Cache[tuple[Compiled, dict[int, Names]]]("join", _OWN_CODE)


@dataclass
class Compiler:
    """One program in one toolchain's hands. `names` goes by level and mode, and then by file."""

    benchmark: Benchmark
    program: ProgramSettings
    toolchain: Toolchain
    arch: str
    scratch: ExitStack
    names: dict[tuple[str, Aggregates], dict[int, Names]] = field(default_factory=dict)
    _once: Once = field(default_factory=Once)

    @property
    def host(self) -> HostProgram:
        return self._once("host", self._host)

    def names_in(self, variant: Variant) -> dict[int, Names]:
        return self.names.get((variant.opt, variant.aggregates), {})

    def compile(self, opt: str, aggregates: Aggregates) -> Compiled:
        if not self.host.with_kernels:
            raise RowError("the program has no kernel; do the flags turn them on?")
        try:
            units = {number: compiler.compile(opt, aggregates) for number, compiler in self.units.items()}
        except CompileError as error:
            limits.check(error)
            if "which nothing defines" in str(error) and len(self.program.units) > 1:
                raise Unsupported(
                    f"{error}: ptxlab links no device code across files, as nvcc's -rdc does, "
                    "so include the file that has the definition"
                ) from None
            raise
        key = [
            (number, unit.text, replace(unit.code, noinline=frozenset()), sorted(unit.code.noinline))
            for number, unit in units.items()
        ]
        compiled, self.names[opt, aggregates] = JOINS.made(tuple(key), lambda: _joined(units))
        commands = (
            *compiled.code.commands,
            "# the host's code, for all toolchains:",
            *self.host.built.commands,
        )
        return replace(compiled, code=replace(compiled.code, commands=commands))

    @cached_property
    def units(self) -> dict[int, compiling.Compiler]:
        benchmark, flags, found = self.benchmark, Flags.sort(self.benchmark.flags), {}
        for number in self.host.with_kernels:
            path = self.program.units[number].path
            sources = Sources(benchmark.sources.files, posixpath.normpath(f"{self.program.folder}/{path}"))
            own = replace(benchmark, sources=sources, flags=flags.for_device(path))
            toolchain = self.toolchain
            if isinstance(toolchain, GivenFile):  # which may be an edited copy of a row's PTX
                toolchain = replace(toolchain, text=unjoined(toolchain.text, number))
            found[number] = compiling.Compiler(own, toolchain, self.arch, self.scratch)
        return found

    def _host(self) -> HostProgram:
        benchmark, program = self.benchmark, self.program
        key = benchmark.sources.digest, benchmark.flags, program.units, program.folder, host.fingerprint()

        def built() -> HostProgram:
            with benchmark.sources.unpacked() as root:
                (folder := root / program.folder).mkdir(parents=True, exist_ok=True)
                job = Job(root, folder, program.units, program.model, benchmark.flags, "O1", self.arch)
                return host.build(job, shim.folder(Runtime))

        # The workers of the other toolchains wait for this one's build. The locks are few, and never removed.
        with locked(paths.cache() / "locks" / f"host-{digest(*key)[:2]}"):
            found = HOSTS.get(key)
            return found if found and found.built.is_current else HOSTS.put(key, built())


def _joined(units: dict[int, Compiled]) -> tuple[Compiled, dict[int, Names]]:
    code, names = joined({number: replace(u.code, module=ptx.parse(u.text)) for number, u in units.items()})
    return Compiled(str(code.module), replace(code, module=Module([])), {}), names
