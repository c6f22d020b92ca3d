"""Timing all the rows of one program on one card. Like a kernel's job, this one carries all that it needs."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from ptxlab import gpu
from ptxlab.benchmarks.agreement import Witness, agreement
from ptxlab.benchmarks.programs import Expect
from ptxlab.benchmarks.programs.output import Printed
from ptxlab.errors import Error, RowError, Status, Unsupported, Wrong
from ptxlab.gpu.measurement import Settings
from ptxlab.gpu.timing import persevere
from ptxlab.gpu.worker import WORKER
from ptxlab.hosting import Conditions, Outcome, shim
from ptxlab.hosting.api import Api
from ptxlab.hosting.driver import Driver
from ptxlab.hosting.serving import NoLaunch
from ptxlab.hosting.timing import Program, Programs, attempt, run_once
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
    """What a row has of its build. `library` is its stand-in for `api`."""

    row: Row
    text: str
    program: Runnable
    reference: bytes | None
    api: type[Api]
    library: bytes

    @classmethod
    def of(cls, folder: Folder, row: Row) -> _Stored:
        benchmark, api = folder.benchmark(row.benchmark), Driver
        assert benchmark.program
        files = {name: folder.attachment(row, name) for name in row.attachment_files or {}}
        binary, reference, library = (
            files.pop("binary"),
            files.pop("reference", None),
            files.pop(api.files[0]),
        )
        program = Runnable(benchmark.sources, benchmark.program, binary, files)
        return cls(row, folder.ptx(row), program, reference, api, library)

    def here(self) -> Runnable:
        """clang's runtime is too large to travel with a row, so it is this machine's."""
        is_there = self.row.result.compiler.startswith("clang") and clang_runtime.is_installed()
        return replace(self.program, folders=tuple(clang_runtime.library_folders()) if is_there else ())

    @contextmanager
    def installed(self, environment: Mapping[str, str]) -> Iterator[tuple[list[str], Conditions]]:
        args, environment = self.program.settings.time_args, {**running.ON_DEVICE, **environment}
        with self.here().installed(args, environment) as (command, conditions), tools.scratch() as place:
            shim.install(self.library, place, self.api)
            yield command, replace(conditions, api=self.api, shim=place)

    def judge(self, arch: str, expected: Printed | None, outcome: Outcome[object]) -> RowError | None:
        """`arch` is the card's."""
        error = checking.failure_of(outcome, None)
        if isinstance(outcome.failure, NoLaunch):  # no device code has run, so none is to blame
            if missing := _missing_library(outcome.stderr):
                return missing
            if self.row.arch.rstrip("af") != arch:
                return Unsupported(f"{error}\nit was built for {self.row.arch}; build with --arch {arch}")
            return RowError(str(error))
        failure = None if error or not expected else checking.held_to(expected, outcome.stdout)
        return Wrong(failure.message) if failure and failure.status is Status.WRONG else error


def _missing_library(said: str) -> RowError | None:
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
class ProgramJob:
    rows: list[_Stored]
    lacks_reference: bool
    settings: Settings

    @classmethod
    def of(cls, folder: Folder, rows: list[Row], settings: Settings) -> ProgramJob:
        lacks_reference = folder.benchmark(rows[0].benchmark).lacks_reference
        return cls([_Stored.of(folder, row) for row in rows], lacks_reference, settings)

    def run(self) -> times.Run | Error:
        """What the program's file of times is to hold, or why the GPU could not time it."""
        start = time.perf_counter()
        try:
            with _own_worker():
                expected = self._expected()
                programs = [_program(row, own) for row, own in zip(self.rows, expected, strict=True)]
                code = [(row.text, row.program.binary) for row in self.rows]
                measurement = persevere(attempt, Programs(programs, self.settings), code)
        except Error as error:
            return error
        run = times.record([stored.row for stored in self.rows], measurement, self.settings, times.NO_SIZE)
        for entry, own in zip(run.rows, expected, strict=True):
            if own and own.idle:
                entry.doubt(own.idle)
        run.seconds = round(time.perf_counter() - start, 3)
        return run

    def _expected(self) -> list[Printed | None]:
        """What each row should print with the arguments for timing."""
        if self.rows[0].program.settings.expect is Expect.EXIT:
            return [None for _ in self.rows]
        if self.lacks_reference:
            agreed = self._agreed()
            return [agreed for _ in self.rows]
        by_binary = {row.reference: row for row in self.rows}
        printed = {binary: _printed_on_host(row) for binary, row in by_binary.items()}
        return [printed[row.reference] for row in self.rows]

    def _agreed(self) -> Printed:
        settings, witnesses = self.rows[0].program.settings, []
        for stored in self.rows:
            with suppress(RowError):  # timing it will fail in the same way, and say so
                start, rerun = time.monotonic(), partial(self._run_once, stored)
                if not (first := rerun({}, settings.seconds)).failure:
                    printed = running.steady(first.stdout, time.monotonic() - start, rerun, settings)
                    idle = printed.idle or ("" if printed.text else "the program prints nothing")
                    witnesses.append(
                        Witness(stored.row.name, stored.row.result.compiler, replace(printed, idle=idle))
                    )
        if not witnesses:
            return Printed("", settings, "no row ran")
        found = agreement(witnesses)
        return found.reference or Printed("", settings, found.verdicts[0][1])

    def _run_once(self, stored: _Stored, environment: Mapping[str, str], seconds: float) -> Outcome[object]:
        limits = msgspec.structs.replace(stored.program.settings, seconds=seconds)
        limited = replace(stored, program=replace(stored.program, settings=limits))
        try:
            return WORKER.call(run_once, _program(limited, None, environment), self.settings)
        except RowError as error:
            return Outcome(0, "", "", [], error)


def _program(stored: _Stored, expected: Printed | None, environment: Mapping[str, str] = {}) -> Program:
    names = {entry: name for name, entry in stored.row.result.entries.items()}
    judge = partial(stored.judge, gpu.card().arch, expected)
    return Program(partial(stored.installed, environment), judge, DeviceImage.split(stored.text), names)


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
