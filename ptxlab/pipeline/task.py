"""The unit of a build: one benchmark's variants on one toolchain, from C to the check on the CPU.

A task carries its sources and returns values, so it runs the same in a local worker and on a cluster.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ptxlab import cpu, passes
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.binding import bind
from ptxlab.benchmarks.case import Case
from ptxlab.errors import CompileError, Error, RowError, Unsupported
from ptxlab.files import stamp
from ptxlab.pipeline.study import Variant
from ptxlab.ptx import Module, ModuleMetrics, parse
from ptxlab.signature import Signature
from ptxlab.toolchains import Code, Source, Toolchain
from ptxlab.toolchains.base import Unit
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.sass.assembler import Assembled

# The executor runs every thread, and more than this is a mistake in CHECK_SIZE.
MAX_CHECK_THREADS = 1 << 24


@dataclass(frozen=True)
class Settings:
    """`session` tells one build from the next, between which a compiler may have been rebuilt."""

    arch: str
    seed: int
    check: bool
    session: str


@dataclass(frozen=True)
class Task:
    benchmark: Benchmark
    toolchain: Toolchain
    variants: tuple[Variant, ...]
    settings: Settings
    user_passes: dict[str, Callable[..., Module]]


@dataclass
class Built:
    """A row as far as it got. `inputs` holds the stamp of each file read from outside the benchmark."""

    columns: dict[str, Any]
    ptx: str = ""
    signature: dict[str, Any] | None = None
    assembled: Assembled | None = None
    inputs: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def fail(self, error: Exception) -> Built:
        if not isinstance(error, Error):
            error = CompileError("a fault in ptxlab: " + "".join(traceback.format_exception(error, limit=-3)))
        self.columns["status"] = error.status if isinstance(error, RowError) else CompileError.status
        self.note(str(error))
        return self

    def note(self, detail: str) -> None:
        self.columns["detail"] = "\n".join(filter(None, [detail, self.columns.get("detail")]))


@lru_cache(maxsize=256)
def live(toolchain: Toolchain, session: str) -> Toolchain:
    """The instance that finds and identifies the compiler, once in each process for each build."""
    return replace(toolchain)


def run(task: Task) -> list[Built]:
    for name, function in task.user_passes.items():
        passes.register(name, function)
    toolchain, sources = live(task.toolchain, task.settings.session), task.benchmark.sources
    try:
        identity, tools = toolchain.identity, assembler.identity()
    except RowError as error:
        return [Built({}).fail(error) for _ in task.variants]
    common = {"compiler": identity.label, "compiler_id": identity.fingerprint, "assembler": tools.label}
    with (
        sources.unpacked() as root,
        toolchain.open(Source(root / sources.kernel, task.benchmark.defines)) as unit,
    ):
        builder = _Builder(task, unit)
        rows = [builder.build(variant) for variant in task.variants]
        outside = [
            path for path in map(Path.resolve, unit.includes()) if not path.is_relative_to(root.resolve())
        ]
    inputs = {str(path): stamp(path) for path in outside}
    return [replace(row, columns=common | row.columns, inputs=inputs) for row in rows]


class _Builder:
    """Variants that come to the same PTX are assembled and checked once."""

    def __init__(self, task: Task, unit: Unit) -> None:
        self.task, self.unit = task, unit
        self._compiled: dict[tuple[str, str], Code | Exception] = {}
        self._examined: dict[str, Built] = {}

    def build(self, variant: Variant) -> Built:
        columns: dict[str, Any] = {}
        try:
            compiled = self._compile(variant.opt, variant.aggregates)
            columns |= {
                "kernel": compiled.kernels[0],
                "aggregates_effective": compiled.aggregates_effective,
                "libraries": ", ".join(compiled.libraries),
            }
            context = passes.Context(True, compiled.signatures, compiled.noinline)
            outcome = passes.apply(compiled.module, variant.passes, context)
            text = str(outcome.module)
            if text not in self._examined:
                self._examined[text] = self._examine(
                    outcome.module, text, compiled.signatures[compiled.kernels[0]]
                )
        except Exception as error:
            return Built(columns).fail(error)
        examined, commands = self._examined[text], list(compiled.commands)
        if outcome.reports:
            columns |= {"pass_sites": outcome.sites, "pass_report": outcome.summary()}
            commands.append(f"# ptxlab's passes: {variant.passes}")
        commands += [examined.assembled.command] if examined.assembled else []
        detail = "\n".join(filter(None, [examined.columns.get("detail"), compiled.detail]))
        columns |= {"detail": detail, "commands": "\n".join(commands)}
        return replace(examined, columns=examined.columns | columns)

    def _compile(self, opt: str, aggregates: str) -> Code:
        """A failure is remembered too: a compiler that hangs should do so once."""
        if (opt, aggregates) not in self._compiled:
            try:
                self._compiled[opt, aggregates] = self.unit.compile(opt, aggregates)
            except RowError as error:
                self._compiled[opt, aggregates] = error
        if isinstance(compiled := self._compiled[opt, aggregates], Exception):
            raise compiled
        return compiled

    def _examine(self, module: Module, text: str, signature: Signature) -> Built:
        built, benchmark = Built({"status": "ok"}, text, signature.to_json()), self.task.benchmark
        try:
            built.columns |= ModuleMetrics(module).with_callees(signature.name)
            built.assembled = assembler.assemble(text, signature.name, self.task.settings.arch)
            built.columns |= vars(built.assembled.resources)
            if not benchmark.has_case:
                built.note("not run: there is no case.py")
            elif self.task.settings.check:
                self._check(built, text, signature)
        except Exception as error:
            built.fail(error)
        return built

    def _check(self, built: Built, text: str, signature: Signature) -> None:
        # Read back from the text, so that what runs is what was assembled, and a fault's line is the file's.
        module = parse(text)
        bound = bind(self._case, signature, module.function(signature.name).params)
        if bound.launch.threads > MAX_CHECK_THREADS:
            raise CompileError(
                f"case.py asks for {bound.launch.threads:,} threads at CHECK_SIZE; "
                f"the limit on the CPU is {MAX_CHECK_THREADS:,}"
            )
        built.columns["checked_on"] = "cpu"
        try:
            built.columns |= cpu.run(module, bound.launch)
        except Unsupported as error:
            del built.columns["checked_on"]
            built.note(f"not run on the CPU: {error}")
        else:
            bound.check()

    @cached_property
    def _case(self) -> Case:
        return self.task.benchmark.case(self.task.benchmark.check_size, self.task.settings.seed)
