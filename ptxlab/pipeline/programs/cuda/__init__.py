"""Taking a whole CUDA program through the stages. Up to the check, it is treated as kernels are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from msgspec import structs

from ptxlab.benchmarks.programs import ProgramSettings
from ptxlab.pipeline import kernels
from ptxlab.pipeline.programs.cuda.checking import Checker
from ptxlab.pipeline.programs.cuda.compiling import Compiler
from ptxlab.pipeline.programs.totals import add_counts
from ptxlab.pipeline.task import Draft, Task, identified
from ptxlab.results.records import Stage, Variant
from ptxlab.toolchains.cuda_programs.joining import original
from ptxlab.toolchains.names import demangled, source_name


def run(task: Task, program: ProgramSettings) -> list[Draft]:
    settings = task.settings
    with ExitStack() as scratch:
        toolchain = identified(task.toolchain, settings.build_id)
        compiler = Compiler(task.benchmark, program, toolchain, settings.arch, scratch)
        checker = Checker(compiler, settings.check)
        builder = kernels.Builder(compiler, checker, settings)
        return [_as_program(builder, checker, program, variant) for variant in task.variants]


def _as_program(
    builder: kernels.Builder, checker: Checker, program: ProgramSettings, variant: Variant
) -> Draft:
    checker.variant = variant
    draft = builder.build(variant)
    files = {
        entry: program.units[n].path for n, own in checker.names.items() for entry in own.kernels.values()
    }
    names = _source_names(list(draft.result.kernels), files)
    draft.assembled = {names[entry]: own for entry, own in draft.assembled.items()}
    draft.update(
        kernels={names[entry]: figures for entry, figures in draft.result.kernels.items()},
        entries={name: entry for entry, name in names.items()},
    )
    if ran := checker.runs.get(draft.result.ptx):
        note = "\n".join(filter(None, [draft.result.note, ran.note]))
        draft.update(attachments=checker.attachments(ran), printed=ran.printed, note=note)
        add_counts(draft, ran.launches, ran.counted)
        if ran.hazard:
            draft.update(hazards=(ran.hazard, *(draft.result.hazards or ())))
    if (failure := draft.result.failure) and failure.stage is Stage.CHECK:
        draft.update(failure=structs.replace(failure, message=_readable(failure.message, names)))
    if draft.result.hazards:
        draft.update(hazards=tuple(_readable(hazard, names) for hazard in draft.result.hazards))
    return draft


def _readable(message: str, names: Mapping[str, str]) -> str:
    """With the names that the source has for its kernels and functions."""
    message = re.sub(r"\bkernel (\S+), function \1(?![\w$])", r"kernel \1", message)
    return re.sub(
        r"\b(?:(?<=kernel )|(?<=function ))_Z[\w$]+", lambda m: names.get(m[0]) or source_name(m[0]), message
    )


def _source_names(entries: Sequence[str], files: Mapping[str, str]) -> dict[str, str]:
    """Overloads get their parameters too, and kernels that are still alike then, their files."""
    names = {entry: source_name(original(entry)) for entry in entries}
    spellings = Counter(name for name, _ in {(names[entry], original(entry)) for entry in entries})
    for entry, name in names.items():
        if spellings[name] > 1:
            whole = demangled(original(entry))
            names[entry] = whole[whole.find(name) :]
    uses = Counter(names.values())
    return {entry: f"{files[entry]}:{name}" if uses[name] > 1 else name for entry, name in names.items()}
