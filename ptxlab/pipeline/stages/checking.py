"""Running a row's PTX on the CPU, and holding it to the benchmark's case."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptxlab import cpu
from ptxlab.benchmarks.agreement import Buffers, Output
from ptxlab.benchmarks.benchmark import Benchmark, digest_of
from ptxlab.benchmarks.binding import plans_to_check
from ptxlab.benchmarks.case import BadCase, Case
from ptxlab.cpu.watchdog import LIMIT_VARIABLE
from ptxlab.errors import Fault, Unsupported, Wrong
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.stages.rewriting import Parser
from ptxlab.ptx import Module
from ptxlab.results.records import Failure, Stage, Unchecked
from ptxlab.signature import Signature

# The executor runs every thread, and more than this is a mistake in CHECK_SIZE.
MAX_THREADS = 1 << 24


@dataclass(frozen=True)
class Checked:
    """`launches` has each launch's kernel and counts. `output` is there if nothing was expected of it."""

    failure: Failure | None = None
    launches: tuple[tuple[str, cpu.Counts], ...] = ()
    output: Output | None = None
    threads: tuple[tuple[int, ...], ...] = ()  # what each case asked for, before rounding up to blocks


CACHE = Cache[Checked]("check", ("cpu/**/*.py", "benchmarks/*.py"))


@dataclass
class Checker:
    """Without `run`, it only sees that the case fits the code."""

    benchmark: Benchmark
    seed: int
    run: bool

    def check(self, text: str, signatures: tuple[Signature, ...], parse: Parser) -> Checked:
        benchmark = self.benchmark
        if not benchmark.has_case:
            return Checked(Failure.unchecked(Unchecked.NO_CASE, "not run: there is no case.py"))
        # The key holds the cases' own values, so an edit to whatever case.py reads changes it.
        key = (
            text,
            signatures,
            benchmark.sources.digest,
            benchmark.outside,
            self.run,
            os.getenv(LIMIT_VARIABLE),
        )
        if found := CACHE.get((*key, benchmark.cases_digest or self._cases_digest)):
            return found
        return CACHE.put((*key, self._cases_digest), self._checked(parse(text), signatures))

    def _checked(self, module: Module, signatures: tuple[Signature, ...]) -> Checked:
        plans = plans_to_check(self._cases, signatures, module)
        if not self.run:
            return Checked(Failure.unchecked(Unchecked.NOT_ASKED, "not run: the check was turned off"))
        if (most := max(launch.threads for launch in plans[-1].launches)) > MAX_THREADS:
            raise BadCase(
                f"case.py asks for {most:,} threads at CHECK_SIZE; the limit on the CPU is {MAX_THREADS:,}"
            )
        threads = tuple(tuple(map(int, np.ravel(case.threads))) for case in self._cases)
        try:
            for plan in plans:
                launches: tuple[tuple[str, cpu.Counts], ...] = ()
                counts = cpu.run(module, plan.launches)
                launches = tuple(zip((launch.kernel for launch in plan.launches), counts, strict=True))
                plan.check()
        except Unsupported as error:
            return Checked(Failure.unchecked(Unchecked.CANNOT_RUN, f"not run on the CPU: {error}"))
        except (Wrong, Fault) as error:
            return Checked(Failure.of(Stage.CHECK, error), launches, None, threads)
        return Checked(None, launches, Buffers.observed(plan.watched) if plan.watched else None, threads)

    @cached_property
    def _cases(self) -> list[Case]:
        return self.benchmark.cases(self.benchmark.check_size, self.seed)

    @cached_property
    def _cases_digest(self) -> str:
        return digest_of(self._cases)
