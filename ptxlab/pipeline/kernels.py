"""Taking a benchmark of kernels through the stages, from its source to the check on the CPU."""

from __future__ import annotations

import shlex
from functools import lru_cache
from typing import Protocol

from ptxlab.modes import Aggregates
from ptxlab.pipeline.cache import Once
from ptxlab.pipeline.stages import assembling, rewriting
from ptxlab.pipeline.stages.checking import Checked, Checker
from ptxlab.pipeline.stages.compiling import Compiled, compiler_for
from ptxlab.pipeline.stages.rewriting import Parser
from ptxlab.pipeline.task import Draft, Settings, Task, identified
from ptxlab.ptx import parse
from ptxlab.results.records import Failure, Figures, Stage, Variant
from ptxlab.signature import Signature
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.sass import assembler


def run(task: Task) -> list[Draft]:
    settings = task.settings
    with compiler_for(
        task.benchmark, identified(task.toolchain, settings.build_id), settings.arch
    ) as compiler:
        builder = Builder(compiler, Checker(task.benchmark, settings.seed, settings.check), settings)
        return [builder.build(variant) for variant in task.variants]


class Compiling(Protocol):
    toolchain: Toolchain
    arch: str

    def compile(self, opt: str, aggregates: Aggregates) -> Compiled: ...


class Checking(Protocol):
    def check(self, text: str, signatures: tuple[Signature, ...], parse: Parser) -> Checked: ...


class Builder:
    """Takes variants through the stages. What several have in common is done once, and fails once."""

    def __init__(self, compiler: Compiling, checker: Checking, settings: Settings) -> None:
        self._compiler, self._checker, self._settings = compiler, checker, settings
        self._once = Once()
        # Stages read the text back, so what runs is what was assembled, and a fault's line is the file's.
        self._parse = lru_cache(maxsize=4)(parse)

    def build(self, variant: Variant) -> Draft:
        draft = Draft()
        try:
            stage = Stage.COMPILE
            compiled = self._compile(draft, variant)
            stage = Stage.PASSES
            self._rewrite(draft, compiled, variant.passes)
            stage = Stage.ASSEMBLE
            if self._settings.assemble:
                self._assemble(draft)
            stage = Stage.CHECK
            self._check(draft)
        except Exception as error:
            draft.update(failure=Failure.of(stage, error))
        return draft

    def _compile(self, draft: Draft, variant: Variant) -> Compiled:
        toolchain = self._compiler.toolchain
        identity, tools = self._once("tools", lambda: (toolchain.identity, assembler.identity()))
        draft.update(
            compiler=identity.label,
            compiler_id=identity.fingerprint,
            compiler_flags=shlex.join(toolchain.flags),
            assembler=tools.label,
        )
        mode = variant.opt, variant.aggregates
        compiled = self._once(mode, lambda: self._compiler.compile(*mode))
        code = compiled.code
        draft.update(
            signatures=tuple(code.signatures[name] for name in code.kernels),
            kernels=dict.fromkeys(code.kernels, Figures()),
            aggregates_effective=code.aggregates_effective,
            compiler=code.compiler or identity.label,
            note=code.detail,
            warnings=code.warnings,
            libraries=", ".join(code.libraries),
            commands="\n".join(code.commands),
        )
        return compiled

    def _rewrite(self, draft: Draft, compiled: Compiled, chain: str) -> None:
        rewritten = rewriting.rewrite(compiled, chain, self._settings.sites, self._parse)
        draft.update(ptx=rewritten.text, reports=rewritten.reports)
        if rewritten.reports:
            draft.update(commands=f"{draft.result.commands}\n# ptxlab's passes: {chain}")
        text, kernels = rewritten.text, compiled.code.kernels
        counted = self._once(("count", text), lambda: rewriting.count(text, kernels, self._parse))
        draft.add_figures("ptx", counted.whole, counted.kernels)

    def _assemble(self, draft: Draft) -> None:
        result, arch = draft.result, self._compiler.arch
        kernels = tuple(result.kernels)
        made = self._once(("assemble", result.ptx), lambda: assembling.assemble(result.ptx, kernels, arch))
        draft.assembled = dict(zip(kernels, made, strict=True))
        resources = {name: own.resources for name, own in draft.assembled.items()}
        draft.add_figures("resources", assembling.together(list(resources.values())), resources)
        warnings = "\n".join(filter(None, [result.warnings, made[0].warnings]))
        draft.update(commands=f"{result.commands}\n{made[0].command}", warnings=warnings)

    def _check(self, draft: Draft) -> None:
        text, signatures = draft.result.ptx, draft.result.signatures
        checked = self._once(("check", text), lambda: self._checker.check(text, signatures, self._parse))
        draft.update(failure=checked.failure)
        draft.output = checked.output
        if checked.launches:
            draft.add_launches([counts for _, counts in checked.launches], checked.threads)
