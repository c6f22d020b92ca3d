"""Taking a whole program through the stages, from its sources to the check on the CPU."""

from __future__ import annotations

import shlex
from contextlib import suppress
from functools import cached_property, partial

from ptxlab.benchmarks.programs import Model, ProgramSettings
from ptxlab.benchmarks.programs.output import Printed
from ptxlab.errors import CompileError, Unsupported
from ptxlab.hosting import shim
from ptxlab.modes import Aggregates
from ptxlab.pipeline.cache import Once
from ptxlab.pipeline.programs import checking, compiling, counting, cuda
from ptxlab.pipeline.programs.compiling import Compiler
from ptxlab.pipeline.programs.counting import WHOLE, Counted
from ptxlab.pipeline.programs.running import CLOCK, Reference, Runnable
from ptxlab.pipeline.programs.totals import add_counts
from ptxlab.pipeline.stages import assembling
from ptxlab.pipeline.task import Draft, Task, identified
from ptxlab.results.records import Failure, Figures, Stage, Unchecked, Variant
from ptxlab.toolchains.offload import preloads
from ptxlab.toolchains.offload.figures import Linkage
from ptxlab.toolchains.sass import assembler


def run(task: Task) -> list[Draft]:
    assert task.benchmark.program
    if task.benchmark.program.model is Model.CUDA:
        return cuda.run(task, task.benchmark.program)
    stages = _Stages(task, task.benchmark.program)
    return [stages.build(variant) for variant in task.variants]


class _Stages:
    """What several variants have in common is done once, and fails once."""

    def __init__(self, task: Task, program: ProgramSettings) -> None:
        self._task, self._program, self._once = task, program, Once()

    def build(self, variant: Variant) -> Draft:
        draft = Draft()
        try:
            stage = Stage.COMPILE
            self._compile(draft, variant)
            stage = Stage.PASSES
            counted = self._rewrite(draft, variant.passes)
            stage = Stage.ASSEMBLE
            if self._task.settings.assemble:
                self._link(draft, counted)
            stage = Stage.CHECK
            self._check(draft, counted)
        except Exception as error:
            draft.update(failure=Failure.of(stage, error))
        return draft

    @cached_property
    def _compiler(self) -> Compiler:
        task = self._task
        toolchain = identified(task.toolchain, task.settings.build_id)
        builder = compiling.builder_for(toolchain, self._program)
        return Compiler(task.benchmark, self._program, toolchain, builder, task.settings.arch)

    @cached_property
    def _libraries(self) -> dict[str, bytes]:
        paths = {**self._compiler.builder.runtime.libraries, CLOCK: preloads.library("clock")}
        return {name: path.read_bytes() for name, path in paths.items()}

    def _compile(self, draft: Draft, variant: Variant) -> None:
        compiler = self._compiler
        if variant.aggregates != Aggregates.DEFAULT:
            raise Unsupported(
                f"a program has no mode {variant.aggregates}: its compiler passes the arguments"
            )
        identity, tools = self._once("tools", lambda: (compiler.builder.identity, assembler.identity()))
        draft.update(
            compiler=identity.label,
            compiler_id=identity.fingerprint,
            compiler_flags=shlex.join(compiler.toolchain.flags),
            assembler=tools.label,
        )
        built = self._once(("build", variant.opt), lambda: compiler.build(variant.opt))
        attachments = {"binary": built.binary, "libcuda.so.1": shim.binary(), **self._libraries}
        with suppress(CompileError):  # the check says so
            attachments["reference"] = self._once("host", compiler.build_for_host)
        draft.update(
            ptx=built.image,
            entries=built.entries,
            kernels=dict.fromkeys(built.entries, Figures()),
            aggregates_effective=Aggregates.DEFAULT,
            warnings=built.warnings,
            commands="\n".join(built.commands),
            attachments=attachments,
        )

    def _rewrite(self, draft: Draft, chain: str) -> Counted:
        rewritten = compiling.rewrite(draft.result.ptx, chain, self._task.settings.sites)
        draft.update(ptx=rewritten.text, reports=rewritten.reports)
        if rewritten.reports:
            draft.update(commands=f"{draft.result.commands}\n# ptxlab's passes: {chain}")
        entries = draft.result.entries
        counted = counting.count(rewritten.text, entries)
        draft.update(libraries=", ".join(counted.libraries))
        draft.add_figures(
            "ptx", counted.kernels[WHOLE].own, {name: counted.kernels[name].own for name in entries}
        )
        return counted

    def _link(self, draft: Draft, counted: Counted) -> None:
        result, arch = draft.result, self._task.settings.arch
        code = self._once(
            ("link", result.ptx), lambda: counting.link(result.ptx, result.entries, counted.users, arch)
        )
        draft.assembled = code.kernels
        resources = {name: own.resources for name, own in code.kernels.items()}
        draft.add_figures("resources", assembling.together(list(resources.values())), resources)
        linkages = {
            name: Linkage(own.runtime_instructions, code.runtime_instructions[name], own.soft_stack_bytes)
            for name, own in counted.kernels.items()
        }
        draft.add_figures("linkage", linkages.pop(WHOLE), linkages)
        draft.update(commands=f"{result.commands}\n{next(iter(code.kernels.values())).command}")

    def _check(self, draft: Draft, counted: Counted) -> None:
        result, settings = draft.result, self._task.settings
        if not settings.check:
            return draft.update(
                failure=Failure.unchecked(Unchecked.NOT_ASKED, "not run: the check was turned off")
            )
        program = self._runnable(result.attachments["binary"])
        expected = partial(self._once, "reference", self._reference)
        checked = self._once(
            ("check", program.binary, result.ptx),
            lambda: checking.check(program, result.ptx, settings.arch, expected),
        )
        draft.update(failure=checked.failure, printed=checked.printed)
        add_counts(draft, checked.launches, checked.counted, counted.runtime_lines)
        if draft.launched and draft.assembled and not draft.result.status.is_broken:
            draft.code = counting.executed_code(draft, settings.arch)

    def _runnable(self, binary: bytes) -> Runnable:
        folders = self._compiler.builder.runtime.folders
        return Runnable(self._task.benchmark.sources, self._program, binary, self._libraries, folders)

    def _reference(self) -> Reference:
        try:
            binary = self._once("host", self._compiler.build_for_host)
        except CompileError as error:
            idle = f"it does not build for the host alone; use --expect exit\n{error}"
            return Reference(0, Printed("", self._program, idle))
        return checking.reference(self._runnable(binary))
