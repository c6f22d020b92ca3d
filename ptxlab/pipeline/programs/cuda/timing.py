"""Timing the rows of a CUDA program on one card. Each run there is held to what the compilers agree on."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from ptxlab.benchmarks.agreement import Witness, agreement
from ptxlab.benchmarks.programs import Expect
from ptxlab.errors import Error, RowError, Wrong
from ptxlab.gpu.context import Context
from ptxlab.gpu.measurement import Settings
from ptxlab.gpu.records import Announce
from ptxlab.gpu.worker import WORKER
from ptxlab.hosting import Outcome
from ptxlab.hosting.timing import Program, run_once
from ptxlab.pipeline.programs.cuda.results import Produced
from ptxlab.pipeline.programs.cuda.running import TABLE, Runner
from ptxlab.pipeline.programs.timing import Prepared, missing_library, timed
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.results.records import Row
from ptxlab.toolchains.cuda_programs.table import Table
from ptxlab.toolchains.offload.image import DeviceImage


@dataclass(frozen=True)
class _Stored:
    row: Row
    text: str
    runner: Runner
    expected: Produced | None = None

    @classmethod
    def of(cls, folder: Folder, row: Row) -> _Stored:
        benchmark = folder.benchmark(row.benchmark)
        settings = benchmark.program
        assert settings
        files = {name: folder.attachment(row, name) for name in row.attachment_files or {}}
        table = msgspec.json.decode(files[TABLE], type=Table)
        return cls(
            row, folder.ptx(row), Runner(benchmark.sources, settings, files, table, settings.time_args)
        )

    @property
    def program(self) -> Program:
        names = {entry: name for name, entry in self.row.result.entries.items()}
        return Program(self.runner.installed, self.judge, DeviceImage((self.text,)), names, is_whole=True)

    def judge(self, outcome: Outcome[object]) -> RowError | None:
        if failure := self.runner.failure(outcome):
            return missing_library(outcome.stderr) or failure
        own = self.runner.produced(outcome)
        found = own.difference(self.expected) if own and self.expected else None
        return Wrong("\n".join(filter(None, [found, self.runner.refusal]))) if found else None


@dataclass(frozen=True)
class CudaJob:
    rows: list[_Stored]
    settings: Settings

    @classmethod
    def of(cls, folder: Folder, rows: list[Row], settings: Settings) -> CudaJob:
        return cls([_Stored.of(folder, row) for row in rows], settings)

    def run(self) -> times.Run | Error:
        return timed(self._prepared, self.settings)

    def _prepared(self) -> list[Prepared]:
        expected, doubt = self._agreed()
        return [
            Prepared(each.row, replace(each, expected=expected).program, each.runner.files["binary"], doubt)
            for each in self.rows
        ]

    def _agreed(self) -> tuple[Produced | None, str]:
        """What a run with the arguments for timing must produce, or else why nothing can be said."""
        if self.rows[0].runner.settings.expect is Expect.EXIT:
            return None, ""
        witnesses = []
        for stored in self.rows:
            with suppress(RowError):  # timing it will fail in the same way, and say so
                produced = WORKER.call(_produced, stored, self.settings)
                witnesses.append(Witness(stored.row.name, stored.row.result.compiler, produced))
        if not witnesses:
            return None, "no row ran"
        found = agreement(witnesses)
        return found.reference, "" if found.reference else found.verdicts[0][1]


def _produced(context: Context, announce: Announce, stored: _Stored, settings: Settings) -> Produced:
    produced = stored.runner.produced(run_once(context, announce, stored.program, settings))
    assert produced
    return produced
