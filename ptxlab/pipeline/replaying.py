"""What the cost model needs of stored rows, made again from their PTX, sources and cases with ptxas alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from ptxlab.errors import Error, RowError, Unsupported
from ptxlab.model.work import Launched
from ptxlab.pipeline.progress import progress
from ptxlab.pipeline.stages import assembling, disassembling, predicting
from ptxlab.pipeline.stages.checking import Checker
from ptxlab.pipeline.stages.predicting import Job
from ptxlab.ptx import parse
from ptxlab.results.folder import Folder
from ptxlab.results.records import Row
from ptxlab.runners import Runner
from ptxlab.toolchains.sass.assembler import Assembled


@dataclass(frozen=True)
class _Run:
    assembled: dict[str, Assembled]
    launches: Sequence[Launched]


def jobs_of(folder: Folder, rows: Sequence[Row], arch: str, runner: Runner) -> list[Job | Error]:
    """A job for each row, at its benchmark's TIME_SIZE. This runs the folder's case.py files."""
    parts = [list(own) for _, own in groupby(rows, lambda row: row.benchmark)]
    runs: dict[int, Sequence[_Run | Error]] = {}
    with progress("Counting", len(rows)) as advance:
        for index, made in runner(partial(_runs, folder.with_rows([*rows]), arch), parts):
            runs[index] = [made] * len(parts[index]) if isinstance(made, Error) else made
            advance(len(parts[index]), parts[index][0].benchmark)
    ordered = [run for index in sorted(runs) for run in runs[index]]
    kernels = (own for run in ordered if isinstance(run, _Run) for own in run.assembled.values())
    listings = disassembling.disassemble(kernels, arch, runner)

    def job(row: Row, run: _Run | Error) -> Job | Error:
        if isinstance(run, Error):
            return run
        code = {}
        for name, assembled in run.assembled.items():
            if isinstance(listed := listings[assembled.code], Error):
                return listed
            code[name] = predicting.code_of(name, assembled, listed.text, arch)
        known = folder.benchmarks[row.benchmark]
        return Job(code, run.launches, known.time_size / known.check_size)

    return list(map(job, rows, ordered))


def _runs(folder: Folder, arch: str, rows: list[Row]) -> list[_Run | Error]:
    name = rows[0].benchmark
    checker = Checker(folder.benchmark(name), folder.benchmarks[name].seed, True)
    runs: list[_Run | Error] = []
    for row in rows:
        try:
            runs.append(_run(folder.ptx(row), row, checker, arch))
        except Error as error:
            runs.append(error)
    return runs


def _run(text: str, row: Row, checker: Checker, arch: str) -> _Run:
    if checker.benchmark.program:
        raise Unsupported("a whole program's work at the arguments for timing is not known")
    checked = checker.check(text, row.result.signatures, parse)
    if checked.failure:
        raise RowError(checked.failure.message)
    launches = Launched.each([counts for _, counts in checked.launches], checked.threads)
    kernels = tuple(row.result.kernels)
    return _Run(dict(zip(kernels, assembling.assemble(text, kernels, arch), strict=True)), launches)
