"""Building again those rows of a results folder that a new build puts in doubt."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ptxlab.benchmarks.sources import Sources
from ptxlab.errors import UsageError
from ptxlab.pipeline import building, storing
from ptxlab.pipeline.study import Study
from ptxlab.pipeline.task import Settings
from ptxlab.results.folder import Folder
from ptxlab.runners import Runner


def add_dependent_rows(folder: Folder, study: Study) -> None:
    """Add to a study those of the folder's other rows that its build would affect.

    The timed rows of an edited benchmark would go with their old source; built from the new one, they may
    keep their times. Rows that are held to one another are judged together.
    """
    known = {name: benchmark for name, benchmark in study.benchmarks.items() if name in folder.benchmarks}
    edited = {
        name for name, own in known.items() if storing.record(own, study.seed) != folder.benchmarks[name]
    }
    judged = {name for name, own in known.items() if own.lacks_reference} - edited
    rows = storing.timed_rows(folder.with_rows([row for row in folder.rows if row.benchmark in edited]))
    for row in [*rows, *(row for row in folder.rows if row.benchmark in judged and row.result.was_run)]:
        with suppress(UsageError):  # a toolchain or a pass that only some other study defines
            study.add(study.benchmarks[row.benchmark], [study.variant(*row.variant)])


def rows_from_other_builds(
    folder: Folder, study: Study, results: building.Results, settings: Settings, runner: Runner
) -> set[storing.Key]:
    """The rows that a compiler of this build, though of the same version and flags, no longer makes.

    A packaged compiler is known by its version. One with a path or flags of its own may have been patched, or
    merely installed again, and only its output tells which.
    """
    records = folder.benchmarks | {
        name: storing.record(own, study.seed) for name, own in study.benchmarks.items()
    }
    builds = {
        storing.route(records[name], variant): result.compiler_id
        for (name, variant), result in results.items()
        if result.compiler and (study.toolchains[variant.toolchain].path or result.compiler_flags)
    }
    doubtful = [
        row
        for row in folder.rows
        if (row.benchmark, row.variant) not in results
        and row.result.compiler
        and row.result.compiler_id
        != builds.get(storing.route(records[row.benchmark], row.variant), row.result.compiler_id)
    ]
    trial = Study(toolchains=study.toolchains)
    for row in doubtful:
        benchmark = trial.benchmarks.get(row.benchmark) or folder.benchmark(row.benchmark)
        # Only the code matters here, so the folder's case.py does not run.
        files = {
            name: text for name, text in benchmark.sources.files.items() if name != benchmark.sources.case
        }
        with suppress(UsageError):
            trial.add(
                replace(benchmark, sources=Sources(files, benchmark.sources.kernel)),
                [trial.variant(*row.variant)],
            )
    again = building.results(trial, settings, runner) if doubtful else {}
    made = {key: storing.code_file(key[0], result.ptx, "ptx") for key, result in again.items()}
    return {row.key for row in doubtful if made.get((row.benchmark, row.variant), "") != row.ptx_file}
