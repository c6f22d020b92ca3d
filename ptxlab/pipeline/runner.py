"""Running a function over jobs in this machine's processes."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Protocol, TypeVar

from ptxlab.errors import CompileError, Error

Job = TypeVar("Job")
Result = TypeVar("Result")

_PR_SET_PDEATHSIG = 1
_work: tuple[Callable[[Any], Any], Sequence[Any]]


class Runner(Protocol):
    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], /
    ) -> Iterator[tuple[int, Result | Error]]:
        """Each job's index and result as they finish; an Error for a job that kills whatever runs it."""


class LocalRunner:
    """Workers are forked: they then know a notebook's own passes, and a script needs no `__main__` guard."""

    def __init__(self, processes: int | None = None) -> None:
        self.processes = processes or len(os.sched_getaffinity(0))

    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], /
    ) -> Iterator[tuple[int, Result | Error]]:
        pending = dict.fromkeys(range(len(jobs)))
        while pending:
            try:
                for index, result in _pooled(function, jobs, list(pending), self.processes):
                    del pending[index]
                    yield index, result
            except BrokenProcessPool:
                # Jobs start in order, so the culprit is among the first that are left. Try each by itself.
                for index in list(pending)[: self.processes]:
                    del pending[index]
                    try:
                        yield from _pooled(function, jobs, [index], 1)
                    except BrokenProcessPool:
                        yield index, CompileError("the process building it died: a crash, or out of memory")


def _pooled(
    function: Callable[[Job], Result], jobs: Sequence[Job], indices: list[int], processes: int
) -> Iterator[tuple[int, Result]]:
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(processes, len(indices)), context, _start, (function, jobs))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
            futures = {pool.submit(_run, index): index for index in indices}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    except BaseException:
        for process in list((pool._processes or {}).values()):
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[Any], Any], jobs: Sequence[Any]) -> None:
    """A worker leaves Ctrl-C to its parent, and goes when that does."""
    global _work
    _work = function, jobs
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _run(index: int) -> Any:
    """On SIGTERM, unwind first: that ends the running compiler and removes its scratch folder."""
    function, jobs = _work
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return function(jobs[index])
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
