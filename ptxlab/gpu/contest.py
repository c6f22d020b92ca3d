"""Check a benchmark's variants on the GPU and time them against each other, whatever some of them do.

This is the parent's side. The worker's is in attempt.py.
"""

from dataclasses import replace

from ptxlab.errors import RowError, Timeout
from ptxlab.gpu.measurement import Contest, Outcome, Settings, Timing
from ptxlab.gpu.records import DeviceLost, GpuError, WorkerDied
from ptxlab.gpu.worker import WORKER

__all__ = ["Contest", "Outcome", "Settings", "Timing", "hold"]


def hold(contest: Contest) -> Outcome:
    """Run the contest. PTX that takes the worker down is struck off, and the other variants start again."""
    from ptxlab.gpu.attempt import attempt  # which takes a while to import cuda-bindings

    entrants = list(range(len(contest.ptx)))
    struck: dict[int, RowError] = {}
    one_by_one = False
    with WORKER.lock:
        while True:
            try:
                outcome = WORKER.call(attempt, contest, entrants, one_by_one)
                return replace(outcome, failures=outcome.failures | struck)
            except (DeviceLost, Timeout, WorkerDied) as error:
                culprit = WORKER.culprit
                if culprit is not None:
                    struck |= {
                        index: error for index in entrants if contest.ptx[index] == contest.ptx[culprit]
                    }
                    # Those not yet tried go first, so that the next failure wastes less work.
                    at = entrants.index(culprit)
                    entrants = [index for index in entrants[at:] + entrants[:at] if index not in struck]
                elif one_by_one:
                    raise GpuError(str(error)) from None
                else:
                    one_by_one = True
