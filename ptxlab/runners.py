"""Running a function over jobs in this machine's processes."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Protocol, TypeVar, cast

from ptxlab.errors import Error, RowError
from ptxlab.ptx import collector

Job = TypeVar("Job")
Result = TypeVar("Result")

_PR_SET_PDEATHSIG = 1
# How long a worker that was told to stop may take to clean up.
_GRACE_SECONDS = 2
_work: Callable[[int], object]


class Runner(Protocol):
    processes: int  # how many jobs it runs at once

    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], /
    ) -> Iterator[tuple[int, Result | Error]]:
        """Each job's index and result as they finish; an Error for a job that kills whatever runs it."""


class _InThisProcess:
    processes = 1

    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], /
    ) -> Iterator[tuple[int, Result | Error]]:
        return enumerate(map(function, jobs))


in_this_process: Runner = _InThisProcess()


class LocalRunner:
    """Workers are forked: they then know a notebook's own passes, and a script needs no `__main__` guard.

    `meanwhile` is called in this process whenever the jobs are too few to fill the cores.
    """

    def __init__(self, processes: int | None = None, meanwhile: Callable[[], object] = tuple) -> None:
        self.meanwhile = meanwhile
        self.processes = processes or len(os.sched_getaffinity(0))

    def __call__(
        self, function: Callable[[Job], Result], jobs: Sequence[Job], /
    ) -> Iterator[tuple[int, Result | Error]]:
        pending = dict.fromkeys(range(len(jobs)))
        while pending:
            try:
                for index, result in _pooled(function, jobs, list(pending), self.processes, self.meanwhile):
                    del pending[index]
                    yield index, result
            except BrokenProcessPool:
                # Jobs start in order, so the culprit is among the first that are left. Try each by itself.
                for index in list(pending)[: self.processes]:
                    del pending[index]
                    try:
                        yield from _pooled(function, jobs, [index], 1)
                    except BrokenProcessPool:
                        yield index, RowError("the process building it died: a crash, or out of memory")


def _pooled(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    indices: list[int],
    processes: int,
    meanwhile: Callable[[], object] = tuple,
) -> Iterator[tuple[int, Result]]:
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(
        min(processes, len(indices)), context, _start, (lambda index: function(jobs[index]), os.getpid())
    )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
            futures = {pool.submit(_run, index): index for index in indices}
        if len(indices) < processes:
            meanwhile()
        for future in as_completed(futures):
            yield futures.pop(future), cast(Result, future.result())
    except BaseException:
        for process in list((pool._processes or {}).values()):
            process.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], object], parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and goes when that does."""
    global _work
    _work = work
    gc.freeze()  # a collection would copy every page of the parent's objects
    collector.relax()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for ending in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(ending, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != parent:  # it went before the request above
        os._exit(1)


def _run(index: int) -> object:
    signal.signal(signal.SIGTERM, _unwind)
    try:
        return _work(index)
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _unwind(*_: object) -> None:
    """End the running compiler and remove its scratch folder.

    A `__del__` or a bare `except` can swallow the exception, so an alarm ends the process in any case.
    """
    signal.alarm(_GRACE_SECONDS)
    raise KeyboardInterrupt
