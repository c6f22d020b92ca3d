"""From a study to its results: tasks go to a runner, and then all new code to one disassembler."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import cast

from msgspec import structs

from ptxlab import passes
from ptxlab.benchmarks.agreement import Witness, agreement
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.errors import Error, RowError, Status
from ptxlab.model import calibration
from ptxlab.model.calibration import Calibration
from ptxlab.model.work import Code
from ptxlab.pipeline import kernels, programs, task
from ptxlab.pipeline.lines.mapping import source_map
from ptxlab.pipeline.lines.origin import Origin
from ptxlab.pipeline.progress import progress
from ptxlab.pipeline.stages import checking, compiling, disassembling, predicting
from ptxlab.pipeline.stages.disassembling import Listed, Listings, text_of
from ptxlab.pipeline.study import Study
from ptxlab.pipeline.task import Draft, Settings, Task
from ptxlab.results.records import Failure, Result, Row, Stage, Unchecked, Variant
from ptxlab.runners import Runner
from ptxlab.toolchains.sass import assembler

Results = dict[tuple[str, Variant], Result]


def surveyed(benchmarks: Iterable[Benchmark], seed: int, runner: Runner) -> dict[str, Benchmark]:
    """Each with all that its case.py reads. One that kills its worker stays as it is, and its rows say so."""
    found = {benchmark.name: benchmark for benchmark in benchmarks}
    with_case = [benchmark for benchmark in found.values() if benchmark.has_case]
    for _, benchmark in runner(partial(Benchmark.surveyed, seed=seed), with_case):
        if not isinstance(benchmark, Error):
            found[benchmark.name] = benchmark
    return found


def results(study: Study, settings: Settings, runner: Runner) -> Results:
    """A result for each benchmark and variant, whatever became of it."""
    card = calibration.for_arch(settings.arch)
    tasks, drafts = _tasks(study, settings), dict[tuple[str, Variant], Draft]()
    with progress("Building", sum(len(each.variants) for each in tasks)) as advance:
        for index, made in runner(_run, tasks):
            name, variants = tasks[index].benchmark.name, tasks[index].variants
            if isinstance(made, Error):
                made = [Draft(Result(Failure.of(Stage.COMPILE, made))) for _ in variants]
            drafts |= {(name, variant): draft for variant, draft in zip(variants, made, strict=True)}
            advance(len(variants), name)
    for name, own in study.variants.items():
        _hold_to_one_another({variant: drafts[name, variant] for variant in own})
    if settings.disassemble:
        code = (kernel for draft in drafts.values() for kernel in draft.to_list)
        listings = disassembling.disassemble(code, settings.arch, runner)
        for draft in drafts.values():
            _add_sass(draft, listings)
        rows = [(study.benchmarks[name], draft) for (name, _), draft in drafts.items()]
        _add_costs(rows, listings, settings.arch, card, runner)
    else:
        for draft in drafts.values():
            draft.update(sass_length=sum(own.code.length for own in draft.assembled.values()) or None)
    wanted = ((name, variant) for name, variants in study.variants.items() for variant in variants)
    return {key: drafts[key].result for key in wanted}


def _tasks(study: Study, settings: Settings) -> list[Task]:
    tasks = []
    for name, variants in study.variants.items():
        for toolchain in dict.fromkeys(variant.toolchain for variant in variants):
            own = tuple(variant for variant in variants if variant.toolchain == toolchain)
            users = {key: function for v in own for key, function in passes.user_passes(v.passes).items()}
            tasks.append(
                Task(study.benchmarks[name], replace(study.toolchains[toolchain]), own, settings, users)
            )
    # Forked workers inherit these answers. The rows of a missing tool say so, unless a cluster has it.
    _ = compiling.CACHE.version, checking.CACHE.version
    for used in {each.toolchain for each in tasks}:
        with suppress(RowError):
            _ = assembler.identity(), task.identified(used, settings.build_id).identity
    return tasks


def _run(work: Task) -> list[Draft]:
    for name, function in work.user_passes.items():
        passes.register(name, function)
    drafts = programs.run(work) if work.benchmark.program else kernels.run(work)
    for variant, draft in zip(work.variants, drafts, strict=True):
        if draft.result.hazards or draft.result.status is Status.FAULT:
            _name_source_lines(draft, variant, work)
    return drafts


def _name_source_lines(draft: Draft, variant: Variant, work: Task) -> None:
    """In the hazards and the fault. That takes a second compilation, so other rows go without."""
    result, settings = draft.result, work.settings
    row = Row(work.benchmark.name, variant, settings.arch, result)
    lines = source_map(
        Origin(row, work.benchmark, task.identified(work.toolchain, settings.build_id)), result.ptx
    )
    if result.hazards:
        draft.update(hazards=tuple(map(lines.annotated, result.hazards)))
    if result.failure:
        draft.update(failure=structs.replace(result.failure, message=lines.annotated(result.failure.message)))


def _hold_to_one_another(drafts: dict[Variant, Draft]) -> None:
    ran = [(variant, draft, draft.output) for variant, draft in drafts.items() if draft.output]
    if not ran:
        return
    witnesses = [Witness("/".join(variant), draft.result.compiler, output) for variant, draft, output in ran]
    for (_, draft, _), (status, why) in zip(ran, agreement(witnesses).verdicts, strict=True):
        if status is not Status.OK:
            unchecked = Unchecked.NO_AGREEMENT if status is Status.UNCHECKED else None
            draft.update(failure=Failure(Stage.CHECK, status, why, unchecked))


def _add_sass(draft: Draft, listings: Listings) -> None:
    for kernel in draft.to_list:
        if isinstance(listed := listings[kernel.code], Error):
            draft.update(failure=Failure.of(Stage.ASSEMBLE, listed))
            return
    if own := {name: cast(Listed, listings[kernel.code]) for name, kernel in draft.assembled.items()}:
        whole = disassembling.together(own)
        draft.add_figures("sass", whole.metrics, {name: listed.metrics for name, listed in own.items()})
        draft.update(sass=whole.text)


def machine_code(draft: Draft, listings: Listings, arch: str) -> dict[str, Code]:
    """For the cost model, by entry."""
    ran = [section.listed(text_of(section, listings)) for section in draft.code]
    code = {}
    for entry, name in draft.names.items():
        own = draft.assembled[name]
        alone = predicting.code_of(entry, own, text_of(own, listings), arch)
        code[entry] = replace(alone, sections=ran) if ran else alone
    return code


def _add_costs(
    drafts: list[tuple[Benchmark, Draft]],
    listings: Listings,
    arch: str,
    card: Calibration,
    runner: Runner,
) -> None:
    """They are made here, and not by the workers, so that a cluster uses this machine's calibration."""

    def job(benchmark: Benchmark, draft: Draft) -> predicting.Job:
        growth = 1 if benchmark.program else benchmark.time_size / benchmark.check_size
        return predicting.Job(machine_code(draft, listings, arch), draft.launched, growth)

    ran = [
        (benchmark, draft)
        for benchmark, draft in drafts
        if draft.launched and draft.assembled and draft.result.status.has_code
    ]
    made = predicting.predict([job(*pair) for pair in ran], card, runner)
    for (_, draft), predicted in zip(ran, made, strict=True):
        if isinstance(predicted, Error):
            draft.update(warnings="\n".join(filter(None, [draft.result.warnings, str(predicted)])))
        else:
            names = draft.names
            draft.add_figures(
                "predicted", predicted.whole, {names[e]: own for e, own in predicted.kernels.items()}
            )
