"""Timing all the rows of one program on one card. Like a kernel's job, this one carries all that it needs."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from ptxlab import gpu
from ptxlab.benchmarks.programs import Expect
from ptxlab.benchmarks.programs.output import Printed
from ptxlab.errors import Error, RowError, Status, Unsupported, Wrong
from ptxlab.gpu.measurement import Settings
from ptxlab.gpu.timing import persevere
from ptxlab.gpu.worker import WORKER
from ptxlab.hosting import Conditions, Outcome, shim
from ptxlab.hosting.driver import Driver
from ptxlab.hosting.serving import NoLaunch
from ptxlab.hosting.timing import Program, Programs, attempt
from ptxlab.pipeline.programs import checking, running
from ptxlab.pipeline.programs.running import Runnable
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.results.records import Row
from ptxlab.toolchains import tools
from ptxlab.toolchains.offload import clang_runtime
from ptxlab.toolchains.offload.image import DeviceImage

_NOT_LOADED = re.compile(r"error while loading shared libraries: (\S+):|(\S+: version `\w+[^']*' not found)")
_CLANGS_LIBRARIES = ("libomp", "libLLVM")


@dataclass(frozen=True)
class _Stored:
    """What a row has of its build. `library` is its stand-in for the driver."""

    row: Row
    text: str
    program: Runnable
    reference: bytes | None
    library: bytes

    @classmethod
    def of(cls, folder: Folder, row: Row) -> _Stored:
        benchmark = folder.benchmark(row.benchmark)
        assert benchmark.program
        files = {name: folder.attachment(row, name) for name in row.attachment_files or {}}
        binary, reference, library = (
            files.pop("binary"),
            files.pop("reference", None),
            files.pop(Driver.files[0]),
        )
        program = Runnable(benchmark.sources, benchmark.program, binary, files)
        return cls(row, folder.ptx(row), program, reference, library)

    def here(self) -> Runnable:
        """clang's runtime is too large to travel with a row, so it is this machine's."""
        is_there = self.row.result.compiler.startswith("clang") and clang_runtime.is_installed()
        return replace(self.program, folders=tuple(clang_runtime.library_folders()) if is_there else ())

    @contextmanager
    def installed(self) -> Iterator[tuple[list[str], Conditions]]:
        args, environment = self.program.settings.time_args, running.ON_DEVICE
        with self.here().installed(args, environment) as (command, conditions), tools.scratch() as place:
            shim.install(self.library, place)
            yield command, replace(conditions, shim=place)

    def judge(self, arch: str, expected: Printed | None, outcome: Outcome[object]) -> RowError | None:
        """`arch` is the card's."""
        error = checking.failure_of(outcome, None)
        if isinstance(outcome.failure, NoLaunch):  # no device code has run, so none is to blame
            if missing := missing_library(outcome.stderr):
                return missing
            if self.row.arch.rstrip("af") != arch:
                return Unsupported(f"{error}\nit was built for {self.row.arch}; build with --arch {arch}")
            return RowError(str(error))
        failure = None if error or not expected else checking.held_to(expected, outcome.stdout)
        return Wrong(failure.message) if failure and failure.status is Status.WRONG else error


def missing_library(said: str) -> RowError | None:
    if not (found := _NOT_LOADED.search(said)):
        return None
    if found[2]:
        return RowError(f"this machine's libraries are older than those of the build: {found[2]}")
    cure = "install it, or name its folder in LD_LIBRARY_PATH"
    if found[1].startswith(_CLANGS_LIBRARIES):
        release = next(iter(re.findall(r"\.so\.(\d\d)", found[1])), clang_runtime.RELEASE)
        cure = (
            f"it is part of clang's runtime; install Debian's liboffload-{release} and libomp5, "
            "name their folder in LD_LIBRARY_PATH, or let `ptxlab build` fetch them for any program on clang"
        )
    return RowError(f"this machine lacks {found[1]}: {cure}")


@dataclass(frozen=True)
class Prepared:
    """A row that is ready for the card. `doubt` says why its runs cannot be known to be right."""

    row: Row
    program: Program
    binary: bytes
    doubt: str


def timed(prepare: Callable[[], list[Prepared]], settings: Settings) -> times.Run | Error:
    """What a program's file of times is to hold, or why the GPU could not time it."""
    start = time.perf_counter()
    try:
        with _own_worker():
            rows = prepare()
            code = [(each.program.image.text, each.binary) for each in rows]
            measurement = persevere(attempt, Programs([each.program for each in rows], settings), code)
    except Error as error:
        return error
    run = times.record([each.row for each in rows], measurement, settings, times.NO_SIZE)
    for entry, each in zip(run.rows, rows, strict=True):
        if each.doubt:
            entry.doubt(each.doubt)
    run.seconds = round(time.perf_counter() - start, 3)
    return run


@dataclass(frozen=True)
class ProgramJob:
    rows: list[_Stored]
    settings: Settings

    @classmethod
    def of(cls, folder: Folder, rows: list[Row], settings: Settings) -> ProgramJob:
        return cls([_Stored.of(folder, row) for row in rows], settings)

    def run(self) -> times.Run | Error:
        return timed(lambda: list(map(_prepared, self.rows, self._expected())), self.settings)

    def _expected(self) -> list[Printed | None]:
        """What each row should print with the arguments for timing."""
        if self.rows[0].program.settings.expect is Expect.EXIT:
            return [None for _ in self.rows]
        by_binary = {row.reference: row for row in self.rows}
        printed = {binary: _printed_on_host(row) for binary, row in by_binary.items()}
        return [printed[row.reference] for row in self.rows]


def _prepared(stored: _Stored, expected: Printed | None) -> Prepared:
    names = {entry: name for name, entry in stored.row.result.entries.items()}
    judge = partial(stored.judge, gpu.card().arch, expected)
    program = Program(stored.installed, judge, DeviceImage.split(stored.text), names)
    return Prepared(stored.row, program, stored.program.binary, expected.idle if expected else "")


def _printed_on_host(stored: _Stored) -> Printed:
    settings = stored.program.settings
    if stored.reference is None:
        return Printed("", settings, "it does not build for the host alone; use --expect exit")
    host_only = replace(stored.here(), binary=stored.reference)
    try:
        return running.reference(host_only, settings.time_args, settings.seconds).printed
    except RowError as error:
        return Printed("", settings, str(error))


@contextmanager
def _own_worker() -> Iterator[None]:
    """A program gets the driver's heap and limits as they first are, and may leave them otherwise."""
    with WORKER.lock:
        gpu.shutdown()
        try:
            yield
        finally:
            gpu.shutdown()
