"""Runs of a CUDA program, on any machine, under conditions that make them repeatable."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ptxlab.benchmarks.programs import Expect, ProgramSettings
from ptxlab.benchmarks.sources import Sources
from ptxlab.errors import RowError, Wrong
from ptxlab.hosting import Conditions, Outcome
from ptxlab.hosting.cudart import Runtime, Trace, runtime_for
from ptxlab.hosting.serving import NoLaunch
from ptxlab.pipeline.programs.checking import failure_of
from ptxlab.pipeline.programs.cuda.results import Produced
from ptxlab.pipeline.programs.running import CLOCK, Runnable
from ptxlab.toolchains.cuda_programs.table import Table

# Among a row's attachments: its Table, and the libraries that make runs repeatable, with their sources.
TABLE = "kernels.json"
PRELOADED = {CLOCK: "clock", "libptxlab-entropy.so": "entropy"}
# A reading moves the clocks on by about 0.1 s, so a loop that runs for some seconds ends soon.
_STEADY = {"LD_PRELOAD": " ".join(PRELOADED), "PTXLAB_CLOCK": f"{1_500_000_000 * 10**9} {50 * 10**6}"}


@dataclass
class Runner:
    """One row's program. `files` are its attachments. What is asked about an outcome is of the latest run."""

    sources: Sources
    settings: ProgramSettings
    files: Mapping[str, bytes]
    table: Table
    args: Sequence[str]
    _trace: Trace = field(default_factory=Trace)

    @contextmanager
    def installed(self) -> Iterator[tuple[list[str], Conditions]]:
        """The command and conditions of a new run, for a machine that has the row's PTX."""
        self._trace = Trace()
        libraries = {name: self.files[name] for name in (*PRELOADED, *Runtime.files)}
        program = Runnable(self.sources, self.settings, self.files["binary"], libraries)
        with program.installed(self.args, _STEADY) as (command, conditions):
            # The runtime is among the libraries, so none is to be built.
            yield command, replace(conditions, api=runtime_for(self.table, self._trace), shim=conditions.cwd)

    @property
    def refusal(self) -> str:
        """The first launch that did not take place, which the program may not have noticed."""
        return next(iter(self._trace.refusals), "")

    def failure(self, outcome: Outcome[object]) -> RowError | None:
        failure = failure_of(outcome, None)
        if not isinstance(outcome.failure, NoLaunch):
            return failure
        if self.refusal:
            blame = RowError if self._trace.bad_shapes == len(self._trace.refusals) else Wrong
            return blame(f"the program {outcome.ending}, and none of its launches took place")
        # No device code has run, so none is to blame.
        return RowError(
            str(failure) if outcome.status else "the program launched no kernel; does it need --args?"
        )

    def produced(self, outcome: Outcome[object]) -> Produced | None:
        """Of a run that ended well, unless that is all that is expected."""
        if self.settings.expect is Expect.EXIT:
            return None
        shapes = tuple((launch.grid, launch.block) for launch in outcome.launches if self._trace.is_tuned)
        return Produced(outcome.stdout, self._trace.seen, shapes, self.table.prints, self.settings)
