"""The pieces of a report, made on all the cores."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from operator import call
from typing import ParamSpec, TypeVar, cast

from ptxlab.errors import Error
from ptxlab.runners import LocalRunner, in_this_process

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Jobs:
    def __init__(self) -> None:
        self._waiting: list[Callable[[], object]] = []
        self._results: list[object] = []

    def add(
        self, job: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Callable[[], _Result]:
        """Returns a function that gives the job's result, once `run` has been called."""
        place = len(self._results) + len(self._waiting)
        self._waiting.append(partial(job, *args, **kwargs))
        return lambda: cast(_Result, self._results[place])

    def run(self, together: bool = False, meanwhile: Callable[[], object] = tuple) -> None:
        """`together` gives all the jobs to one other process, and leaves this one free for `meanwhile`."""
        batches = [self._waiting] if together else [[job] for job in self._waiting]
        runner = LocalRunner(meanwhile=meanwhile) if len(os.sched_getaffinity(0)) > 1 else in_this_process
        for _, results in sorted(runner(_carry_out, batches), key=lambda done: done[0]):
            if isinstance(results, Error):
                raise results
            self._results += results
        self._waiting = []


def _carry_out(batch: list[Callable[[], object]]) -> list[object]:
    return list(map(call, batch))
