"""The unit of a build: one benchmark's variants on one toolchain, from the source to the check on the CPU.

A task carries its sources and returns values, so it runs the same in a local worker and on a cluster.
"""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar, cast
from uuid import uuid4

from msgspec import structs

from ptxlab import cpu, passes
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.pipeline.stages import assembling, rewriting
from ptxlab.pipeline.stages.checking import Checker
from ptxlab.pipeline.stages.compiling import Compiled, Compiler, compiler_for
from ptxlab.ptx import Module, parse
from ptxlab.results.records import Failure, Figures, Result, Stage, Variant
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.sass.assembler import Assembled

Value = TypeVar("Value")


@dataclass(frozen=True)
class Settings:
    """`build_id` tells one build from the next, between which a compiler may have been rebuilt."""

    arch: str
    seed: int
    check: bool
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

    def update(self, **fields: object) -> None:
        self.result = structs.replace(self.result, **fields)

    def add_figures(self, stage: str, whole: object, kernels: Mapping[str, object]) -> None:
        known = self.result.kernels
        added = {name: structs.replace(known[name], **{stage: own}) for name, own in kernels.items()}
        self.update(figures=structs.replace(self.result.figures, **{stage: whole}), kernels=known | added)


@lru_cache(maxsize=256)
def identified(toolchain: Toolchain, build_id: str) -> Toolchain:
    """The instance that finds and identifies the compiler, once in each process for each build."""
    return replace(toolchain)


def run(task: Task) -> list[Draft]:
    for name, function in task.user_passes.items():
        passes.register(name, function)
    settings = task.settings
    with compiler_for(
        task.benchmark, identified(task.toolchain, settings.build_id), settings.arch
    ) as compiler:
        builder = _Builder(compiler, Checker(task.benchmark, settings.seed, settings.check))
        return [builder.build(variant) for variant in task.variants]


class _Builder:
    """Takes variants through the stages. What several have in common is done once, and fails once."""

    def __init__(self, compiler: Compiler, checker: Checker) -> None:
        self._compiler, self._checker = compiler, checker
        self._done: dict[object, object] = {}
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
            note=code.detail,
            warnings=code.warnings,
            libraries=", ".join(code.libraries),
            commands="\n".join(code.commands),
        )
        return compiled

    def _rewrite(self, draft: Draft, compiled: Compiled, chain: str) -> None:
        rewritten = rewriting.rewrite(compiled, chain, self._parse)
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
        if checked.counts:
            kernels = {name: counts.per_thread() for name, counts in checked.counts.items()}
            draft.add_figures("executed", sum(checked.counts.values(), cpu.Counts()).per_thread(), kernels)

    def _once(self, key: object, make: Callable[[], Value]) -> Value:
        if key not in self._done:
            try:
                self._done[key] = make()
            except Exception as error:
                self._done[key] = error
        if isinstance(done := self._done[key], Exception):
            raise done
        return cast(Value, done)
