"""Shrinking a row that is wrong, crashes its compiler or is worse than another, into a bug report."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ptxlab import toolchains
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.diagnose.reduce import cvise
from ptxlab.diagnose.reduce.candidates import Files, code_of, lines, opened, size, with_code
from ptxlab.diagnose.reduce.goals import Worse
from ptxlab.diagnose.reduce.judge import Judge, Verdict, goal_of
from ptxlab.diagnose.reduce.report import README, Report
from ptxlab.diagnose.reduce.server import Server
from ptxlab.diagnose.subject import Location, Subject, passing_cache
from ptxlab.display.words import counted
from ptxlab.errors import UsageError
from ptxlab.files import write_atomically
from ptxlab.toolchains import SUFFIXES, Language
from ptxlab.toolchains.files.given import GivenFile

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

__all__ = ["USUAL_SECONDS", "Reduction", "reduce"]

USUAL_SECONDS = 260  # with the checks before and the report after, under five minutes
_TELL_EVERY_S = 5
# A candidate may take this many times the original's work, beyond which it is taken to loop for ever.
_SLOWER, _LEAST_CPU_S = 4, 1.0
_UNFINISHED = (
    "This reduction has not finished. The source here is its best so far, and still shows the bug.\n"
)
_FATES = {
    Verdict.KEPT: "kept",
    Verdict.INVALID: "invalid",
    Verdict.BUG_GONE: "without the bug",
    Verdict.UNDEFINED: "with undefined behaviour",
    Verdict.HAZARD: "with a hazard",
    Verdict.TOO_SLOW: "too slow",
}


@dataclass(frozen=True)
class Reduction:
    """`ending` is "finished", "out of time" or "interrupted". `candidates` counts them by their fate."""

    folder: Path
    title: str
    lines_before: int
    lines: int
    ending: str
    candidates: dict[str, int]

    def __str__(self) -> str:
        fates = ", ".join(f"{count:,} {fate}" for fate, count in self.candidates.items())
        return (
            f"{self.title}.\n"
            f"{self.ending.capitalize()}: from {counted(self.lines_before, 'line')} to {self.lines}, "
            f"after {counted(sum(self.candidates.values()), 'candidate')}{f' ({fates})' if fates else ''}.\n"
            f"The report is {self.folder / README}."
        )


def reduce(
    results: Location | Lab,
    row: str | int,
    better: str | int | None = None,
    *,
    out: Location,
    metric: str | None = None,
    factor: float | None = None,
    oracle: str | None = None,
    seconds: float = USUAL_SECONDS,
    jobs: int | None = None,
    study: Location | None = None,
) -> Reduction:
    """Shrink a row's source with C-Vise, and write a report into `out`, a new or empty folder.

    The row stays wrong, or keeps failing, where the toolchain `oracle` does not. With a `better` row, its
    `metric` stays `factor` times that row's. After `seconds`, or an interrupt, the best so far is reported.
    """
    folder = Path(out).expanduser()
    if not seconds >= 0 or (jobs is not None and jobs < 1):
        raise UsageError("the time cannot be negative, and there must be a job at least")
    if (better is None and (metric or factor is not None)) or (better is not None and oracle):
        raise UsageError("--metric and --factor go with a second row, and --oracle without one")
    _refuse_if_used(folder)
    subject = Subject.of(results, row, study=study)
    _refuse_unless_kernels(subject)
    cvise.program()
    original = opened(subject.benchmark)
    with passing_cache():
        try:
            if better is None:
                goal = goal_of(subject, toolchains.resolve(oracle) if oracle else None)
            else:
                goal = Worse.between(subject, Subject.of(results, better, subject, study), metric, factor)
            judge = Judge.calibrated(goal, original)
        except UsageError as error:
            raise UsageError(f"cannot reduce {subject.name}: {error}") from None
    with passing_cache():
        began = time.process_time()
        judge.verdict(original)
        allowed = max(_LEAST_CPU_S, _SLOWER * (time.process_time() - began))
        headers = [header for header in goal.other.transcript(original).read if header.name == "stddef.h"]
    server = Server(lambda code: judge.verdict(with_code(original, code)), code_of(original), allowed)
    _refuse_if_used(folder)
    _write(folder, original.sources.files | {README: _UNFINISHED.encode()})
    with _noting_interrupts() as interrupted:
        watch = _Watch(server, folder, seconds, interrupted)
        finished = server.reduce(jobs or len(os.sched_getaffinity(0)), headers, watch.should_stop)
        ending = "finished" if finished else "interrupted" if interrupted.is_set() else "out of time"
        _write(folder, server.best)
        with passing_cache():
            reduced = _laid_out(judge, original, server.best)
            report = Report(judge, reduced)
            before, after = lines(code_of(original)), lines(code_of(reduced))
            stopped = "" if finished else ", and was stopped before it had tried all that it can"
            origin = f"C-Vise reduced `{subject.row.benchmark}` from {counted(before, 'line')} to {after}"
            _write(folder, report.files(f"{origin}{stopped}."))
    fates = {fate: server.verdicts[verdict] for verdict, fate in _FATES.items() if server.verdicts[verdict]}
    return Reduction(folder, report.title, before, after, ending, fates)


class _Watch:
    """Saves each improvement, tells of progress, and keeps the time."""

    def __init__(self, server: Server, folder: Path, seconds: float, interrupted: threading.Event) -> None:
        self._server, self._folder, self._seconds, self._interrupted = server, folder, seconds, interrupted
        self._began, self._saved, self._next_word = time.monotonic(), server.best, 0.0

    def should_stop(self) -> bool:
        best, spent = self._server.best, time.monotonic() - self._began
        if best is not self._saved:
            _write(self._folder, best)
            self._saved = best
        if spent >= self._next_word:
            self._next_word = spent + _TELL_EVERY_S
            tried = counted(self._server.verdicts.total(), "candidate")
            print(f"{spent:4.0f} s of {self._seconds:g}: {size(best):,} characters, {tried}", file=sys.stderr)
        return spent >= self._seconds or self._interrupted.is_set()


def _refuse_if_used(folder: Path) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder; a report needs one of its own")


def _refuse_unless_kernels(subject: Subject) -> None:
    if subject.benchmark.program:
        raise UsageError(
            f"{subject.name} is a whole program, whose host code nothing checks for undefined behaviour; "
            "move the region into a kernel with a case"
        )
    language = SUFFIXES[subject.benchmark.suffix]
    if language in (Language.IR, Language.PTX) or isinstance(subject.toolchain, GivenFile):
        raise UsageError(
            f"{subject.name} comes from LLVM IR or PTX, and only C, C++ and CUDA have other compilers to "
            "hold a candidate to; llvm-reduce shrinks IR"
        )


def _laid_out(judge: Judge, original: Benchmark, code: Files) -> Benchmark:
    tidy = with_code(original, {name: cvise.formatted(text) for name, text in code.items()})
    return tidy if judge.verdict(tidy) is Verdict.KEPT else with_code(original, code)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


@contextmanager
def _noting_interrupts() -> Iterator[threading.Event]:
    """The first signal only sets the event, so that the report is still written. A second acts as usual."""
    noted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    usual = {
        ending: signal.getsignal(ending) for ending in endings if signal.getsignal(ending) != signal.SIG_IGN
    }

    def restore() -> None:
        for ending, handler in usual.items():
            signal.signal(ending, handler)

    def note(*_: object) -> None:
        noted.set()
        restore()

    for ending in usual:
        signal.signal(ending, note)
    try:
        yield noted
    finally:
        restore()
