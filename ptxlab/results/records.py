"""What the pipeline makes of a benchmark and a variant. docs/columns.md defines each figure."""

from __future__ import annotations

import traceback
from enum import StrEnum
from typing import NamedTuple, get_args, get_type_hints

from msgspec import Struct

from ptxlab.figures import Counters, Executed
from ptxlab.errors import Error, RowError, Status
from ptxlab.model.records import Prediction
from ptxlab.modes import Aggregates
from ptxlab.ptx.metrics import PtxMetrics
from ptxlab.signature import Signature
from ptxlab.toolchains.offload.figures import Linkage, Totals
from ptxlab.figures import Resources
from ptxlab.figures import SassMetrics

KEY = ("benchmark", "toolchain", "opt", "aggregates", "passes")


class Variant(NamedTuple):
    toolchain: str
    opt: str = "O2"
    aggregates: Aggregates = Aggregates.DEFAULT
    passes: str = "none"


class Stage(StrEnum):
    COMPILE = "compile"
    PASSES = "passes"
    ASSEMBLE = "assemble"
    CHECK = "check"


class Unchecked(StrEnum):
    """Why code that was built was not checked."""

    NO_CASE = "no-case"
    NOT_ASKED = "not-asked"
    CANNOT_RUN = "cannot-run"
    NO_AGREEMENT = "no-agreement"
    NO_REFERENCE = "no-reference"


class Failure(Struct, frozen=True, omit_defaults=True):
    """Where a row stopped short of `ok`, and why."""

    stage: Stage
    status: Status
    message: str
    why_unchecked: Unchecked | None = None

    @classmethod
    def of(cls, stage: Stage, error: Exception) -> Failure:
        if isinstance(error, Error):
            return cls(stage, error.status if isinstance(error, RowError) else Status.ERROR, str(error))
        trace = "".join(traceback.format_exception(error, limit=-3))
        return cls(stage, Status.ERROR, f"a fault in ptxlab: {trace}")

    @classmethod
    def unchecked(cls, why: Unchecked, message: str) -> Failure:
        return cls(Stage.CHECK, Status.UNCHECKED, message, why)


class PassReport(Struct, frozen=True):
    """How many sites a pass changed, and how many it left for each reason."""

    name: str
    changed: int
    reasons: dict[str, int]


class Figures(Struct, frozen=True, omit_defaults=True):
    """What each stage counted, for one kernel or for all of a row's. A stage not reached has None."""

    ptx: PtxMetrics | None = None
    sass: SassMetrics | None = None
    resources: Resources | None = None
    linkage: Linkage | None = None
    executed: Executed | None = None
    counters: Counters | None = None
    totals: Totals | None = None
    predicted: Prediction | None = None


FIGURE_TYPES: dict[str, type] = {stage: get_args(hint)[0] for stage, hint in get_type_hints(Figures).items()}
# For each field of Figures, the names and types of its own fields, which are columns of the frames.
FIGURE_COLUMNS = {stage: get_type_hints(record) for stage, record in FIGURE_TYPES.items()}


class Result(Struct, frozen=True):
    """A row as far as it got."""

    failure: Failure | None = None
    figures: Figures = Figures()
    kernels: dict[str, Figures] = {}
    signatures: tuple[Signature, ...] = ()  # of the kernels
    entries: dict[str, str] = {}
    aggregates_effective: Aggregates | None = None
    reports: tuple[PassReport, ...] = ()
    hazards: tuple[str, ...] | None = None  # None where nothing has looked for any
    note: str = ""  # such as why a parameter had to be copied
    warnings: str = ""
    libraries: str = ""
    commands: str = ""
    compiler: str = ""
    compiler_flags: str = ""
    compiler_id: str = ""  # changes whenever the compiler is rebuilt or installed again
    assembler: str = ""
    printed: str = ""  # by a program
    sass_length: int | None = None  # `sass_instructions`, in a build that makes no listing
    # A results folder keeps these in files, and leaves them empty here.
    ptx: str = ""
    sass: str = ""
    attachments: dict[str, bytes] = {}

    @property
    def status(self) -> Status:
        return self.failure.status if self.failure else Status.OK

    @property
    def detail(self) -> str:
        return "\n".join(filter(None, [self.failure.message if self.failure else "", self.note]))

    @property
    def was_run(self) -> bool:
        """Whether the CPU has run the code."""
        verdicts = Status.WRONG, Status.FAULT, Status.TIMEOUT
        if self.failure and self.failure.why_unchecked in (Unchecked.NO_AGREEMENT, Unchecked.NO_REFERENCE):
            return True
        return not self.failure or (self.failure.stage is Stage.CHECK and self.failure.status in verdicts)


class Row(Struct, frozen=True):
    """A result in a results folder. `run_key` is a hash of all that a time depends on, apart from the GPU."""

    benchmark: str
    variant: Variant
    arch: str
    result: Result
    expected: bool = True
    run_key: str | None = None
    ptx_file: str | None = None
    sass_file: str | None = None
    attachment_files: dict[str, str] | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return self.benchmark, *self.variant

    @property
    def name(self) -> str:
        return "/".join(self.key)
