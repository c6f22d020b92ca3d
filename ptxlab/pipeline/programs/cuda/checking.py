"""Running a CUDA program with a row's device code on the CPU."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
from msgspec import structs

from ptxlab import cpu, hosting
from ptxlab.cpu.watchdog import LIMIT_VARIABLE
from ptxlab.errors import Fault, Status, Unsupported, Wrong
from ptxlab.hosting import Hosting, Launched, Outcome, shim
from ptxlab.hosting.cudart import Runtime
from ptxlab.hosting.running import TooLarge
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.programs.checking import KEPT_CHARACTERS, counted, too_large
from ptxlab.pipeline.programs.cuda import running
from ptxlab.pipeline.programs.cuda.compiling import Compiler
from ptxlab.pipeline.programs.cuda.running import Runner
from ptxlab.pipeline.programs.sampling import Counted, Sampler
from ptxlab.pipeline.stages.checking import Checked
from ptxlab.pipeline.stages.rewriting import Parser
from ptxlab.results.records import Failure, Stage, Unchecked, Variant
from ptxlab.signature import Signature
from ptxlab.toolchains.cuda_programs.table import Names, Table
from ptxlab.toolchains.offload import preloads
from ptxlab.toolchains.offload.image import DeviceImage

_STRAY_LOAD = re.compile(r"\bload at .*(of allocation \d+|(global|generic) address \w+) is out of bounds")


@dataclass(frozen=True)
class Ran:
    """All that the check has found. `hazard` is a read out of bounds that the program got away with."""

    table: Table
    checked: Checked
    launches: list[Launched[cpu.Counts]] = field(default_factory=list)
    printed: str = ""
    note: str = ""
    hazard: str = ""
    counted: Counted = field(default_factory=Counted)


_OWN_CODE = ("pipeline/programs/**/*.py", "benchmarks/**/*.py", "hosting/**/*.py", "toolchains/**/*.py")
RUNS = Cache[Ran]("run-cuda", (*_OWN_CODE, "cpu/**/*.py"))


class Checker:
    """Without `run`, it only prepares what a run on a GPU needs. `runs` goes by the text of the PTX."""

    def __init__(self, compiler: Compiler, run: bool) -> None:
        self._compiler, self._is_asked = compiler, run
        self.runs: dict[str, Ran] = {}
        self.variant = Variant(compiler.toolchain.name)  # the one that is being built

    @property
    def names(self) -> dict[int, Names]:
        return self._compiler.names_in(self.variant)

    def attachments(self, ran: Ran) -> dict[str, bytes]:
        return {**self._files, running.TABLE: msgspec.json.encode(ran.table)}

    def check(self, text: str, signatures: tuple[Signature, ...], parse: Parser) -> Checked:
        compiler = self._compiler
        program = compiler.benchmark.sources.digest, compiler.program, *self._files.values()
        key = (
            *program,
            text,
            signatures,
            self.names,
            compiler.arch,
            self._is_asked,
            os.getenv(LIMIT_VARIABLE),
        )
        if not (ran := RUNS.get(key)):
            ran = self._ran(text, Table.of(self.names, signatures, parse(text)))
            # A busy machine causes a timeout.
            status = ran.checked.failure.status if ran.checked.failure else Status.OK
            if status not in (Status.TIMEOUT, Status.ERROR) and not ran.counted.timed_out:
                RUNS.put(key, ran)
        self.runs[text] = ran
        return ran.checked

    @cached_property
    def _files(self) -> Mapping[str, bytes]:
        libraries = {
            name: preloads.library(source).read_bytes() for name, source in running.PRELOADED.items()
        }
        return {
            "binary": self._compiler.host.built.binary,
            Runtime.files[0]: shim.binary(Runtime),
            **libraries,
        }

    def _ran(self, text: str, table: Table) -> Ran:
        if not self._is_asked:
            return Ran(
                table, Checked(Failure.unchecked(Unchecked.NOT_ASKED, "not run: the check was turned off"))
            )
        runner, outcome = self._run(text, table)
        hazard = ""
        # Published stencils often load a neighbour that is not there, and then discard it. A GPU lets them.
        if isinstance(outcome.failure, Fault) and _STRAY_LOAD.search(str(outcome.failure)):
            roomy, again = self._run(text, structs.replace(table, margins=True))
            if not isinstance(roomy.failure(again), Fault | Wrong):
                runner, outcome, hazard = roomy, again, str(outcome.failure)
        sampler = Sampler(
            lambda args: replace(runner, args=args).installed(),
            runner.settings,
            DeviceImage((text,)),
            self._compiler.arch,
        )
        if isinstance(outcome.failure, TooLarge):
            verdict, sample = too_large(sampler, outcome.failure)
            return Ran(runner.table, Checked(verdict), counted=sample)
        if isinstance(error := runner.failure(outcome), Unsupported):
            return Ran(
                table, Checked(Failure.unchecked(Unchecked.CANNOT_RUN, f"not run on the CPU: {error}"))
            )
        failure, output = (
            (Failure.of(Stage.CHECK, error), None) if error else (None, runner.produced(outcome))
        )
        printed = outcome.stdout[:KEPT_CHARACTERS]
        return Ran(
            runner.table,
            Checked(failure, (), output),
            outcome.launches,
            printed,
            runner.refusal,
            hazard,
            counted(sampler, failure, outcome),
        )

    def _run(self, text: str, table: Table) -> tuple[Runner, Outcome[cpu.Counts]]:
        compiler, program = self._compiler, self._compiler.program
        runner = Runner(compiler.benchmark.sources, program, self._files, table, program.args)
        with runner.installed() as (command, conditions):
            machine = Hosting(
                **vars(conditions), arch=compiler.arch, image=DeviceImage((text,)), foresight=True
            )
            return runner, hosting.run(command, machine)
