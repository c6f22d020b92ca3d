"""The unit of a measurement: all of one benchmark's rows, on one card.

A job carries its sources and PTX and returns a value, so it runs the same here and on a cluster.
"""

from __future__ import annotations

import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ptxlab import gpu
from ptxlab.benchmarks.agreement import Buffers, Witness, agreement
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.binding import bind, plans_to_check
from ptxlab.benchmarks.case import BadCase, Case
from ptxlab.benchmarks.plan import Plan
from ptxlab.errors import Error, RowError, Status
from ptxlab.gpu.measurement import Settings, Variants
from ptxlab.gpu.timing import time_variants
from ptxlab.ptx import Module, parse
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.results.records import Row


@dataclass(frozen=True)
class Job:
    benchmark: Benchmark
    rows: list[Row]
    ptx: list[str]
    seed: int
    size: int
    settings: Settings

    @classmethod
    def of(cls, folder: Folder, rows: list[Row], size: int, settings: Settings) -> Job:
        name = rows[0].benchmark
        ptx = list(map(folder.ptx, rows))
        return cls(folder.benchmark(name), rows, ptx, folder.benchmarks[name].seed, size, settings)

    def run(self) -> times.Run | Error:
        """What the benchmark's file of times is to hold, or why the GPU could not time it."""
        start = time.perf_counter()
        try:
            reference, doubt = self._agreed() if self.benchmark.lacks_reference else (None, "")
            measurement = time_variants(Variants(self.ptx, Trials(self, reference), self.settings))
        except Error as error:
            return error
        run = times.record(self.rows, measurement, self.settings, self.size)
        for entry in run.rows if doubt else ():
            entry.doubt(doubt)
        run.seconds = round(time.perf_counter() - start, 3)
        return run

    def _agreed(self) -> tuple[Buffers | None, str]:
        """The output that the rows agree on at this size, or else why there is none."""
        trials, outputs, witnesses = Trials(self), dict[str, Buffers](), []
        for index, (row, text) in enumerate(zip(self.rows, self.ptx, strict=True)):
            with suppress(RowError):  # timing it will fail in the same way, and say so
                if text not in outputs:
                    plan = trials.bound(index, parse(text))
                    gpu.run(text, plan.launches, self.settings.timeout)
                    outputs[text] = Buffers.observed(plan.watched)
                witnesses.append(Witness(row.name, row.result.compiler, outputs[text]))
        if not witnesses:
            return None, "no row ran"
        found = agreement(witnesses)
        return found.reference, "" if found.reference else found.verdicts[0][1]


@dataclass
class Trials:
    """Makes the cases once, and packs their arguments once for each way in which the rows take them."""

    job: Job
    reference: Buffers | None = None  # what the rows have agreed on, where the case expects nothing
    _by_convention: dict[Hashable, Plan] = field(default_factory=dict)
    _partial: dict[Plan, list[Plan]] = field(default_factory=dict)

    def __call__(self, index: int) -> list[Plan]:
        """The whole plan. For a row that the CPU has not checked, those that stop on the way come first."""
        if isinstance(cases := self._cases, BadCase):
            raise cases
        result, module = self.job.rows[index].result, parse(self.job.ptx[index])
        declared = (
            variable for kernel in result.signatures for variable in module.function(kernel.name).params
        )
        convention = result.signatures, *((variable.size, variable.shape) for variable in declared)
        if convention not in self._by_convention:
            self._by_convention[convention] = self.bound(index, module)
        whole = self._by_convention[convention]
        if result.status is Status.OK or not whole.overtaken:
            return [whole]
        if whole not in self._partial:
            self._partial[whole] = plans_to_check(cases, result.signatures, module)[:-1]
        return [*self._partial[whole], whole]

    def bound(self, index: int, module: Module) -> Plan:
        """A new plan for a row, whose buffers nothing has run on."""
        if isinstance(cases := self._cases, BadCase):
            raise cases
        plan = bind(cases, self.job.rows[index].result.signatures, module)
        if self.reference:
            plan.expectations = self.reference.as_expectations(plan.watched)
        return plan

    @cached_property
    def _cases(self) -> list[Case] | BadCase:
        try:
            return self.job.benchmark.cases(self.job.size, self.job.seed)
        except BadCase as error:
            if isinstance(error.__cause__, MemoryError):
                raise error.__cause__ from None
            return BadCase(f"with n = {self.job.size:,}: {error}")
