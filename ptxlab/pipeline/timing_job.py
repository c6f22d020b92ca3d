"""The unit of a measurement: all of one benchmark's rows, on one card.

A job carries its sources and PTX and returns a value, so it runs the same here and on a cluster.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.binding import bind
from ptxlab.benchmarks.case import Case
from ptxlab.benchmarks.plan import Plan as Bound
from ptxlab.errors import CompileError, Error
from ptxlab.gpu.contest import Contest, Settings, hold
from ptxlab.ptx import parse
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.results.records import Row
from ptxlab.signature import Signature


@dataclass(frozen=True)
class Job:
    benchmark: Benchmark
    rows: list[Row]
    ptx: list[str]
    signatures: list[Signature]
    seed: int
    size: int
    settings: Settings

    @classmethod
    def of(cls, folder: Folder, rows: list[Row], size: int, settings: Settings) -> Job:
        name = rows[0]["benchmark"]
        ptx, signatures = list(map(folder.ptx, rows)), list(map(folder.signature, rows))
        return cls(
            folder.benchmark(name), rows, ptx, signatures, folder.benchmarks[name]["seed"], size, settings
        )

    def run(self) -> times.Run | Error:
        """What the benchmark's file of times is to hold, or why the GPU could not time it."""
        start = time.perf_counter()
        try:
            outcome = hold(Contest(self.ptx, Trials(self), self.settings))
        except Error as error:
            return error
        seconds = round(time.perf_counter() - start, 3)
        return times.record(self.rows, outcome, self.settings, self.size) | {"seconds": seconds}


@dataclass
class Trials:
    """Makes the case once, and packs its arguments once for each way in which the rows take them."""

    job: Job
    _by_text: dict[tuple[Signature, str], Bound] = field(default_factory=dict)
    _by_convention: dict[tuple[Any, ...], Bound] = field(default_factory=dict)

    def __call__(self, index: int) -> Bound:
        if isinstance(case := self._case, CompileError):
            raise case
        signature, text = self.job.signatures[index], self.job.ptx[index]
        if (signature, text) not in self._by_text:
            declared = parse(text).function(signature.name).params
            convention = signature, *((variable.size, variable.shape) for variable in declared)
            if convention not in self._by_convention:
                self._by_convention[convention] = bind(case, signature, declared)
            self._by_text[signature, text] = self._by_convention[convention]
        return self._by_text[signature, text]

    @cached_property
    def _case(self) -> Case | CompileError:
        try:
            return self.job.benchmark.case(self.job.size, self.job.seed)
        except CompileError as error:
            if isinstance(error.__cause__, MemoryError):
                raise error.__cause__ from None
            return CompileError(f"with n = {self.job.size:,}: {error}")
