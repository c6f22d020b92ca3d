"""Check a benchmark's variants on the GPU and time them against each other, whatever some of them do.

This is the parent's side. The worker's is in attempt.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ptxlab.errors import RowError, Timeout
from ptxlab.gpu.measurement import Measurement, Variants
from ptxlab.gpu.records import DeviceLost, GpuError, WorkerDied
from ptxlab.gpu.worker import WORKER


def time_variants(variants: Variants) -> Measurement:
    """PTX that takes the worker down is noted as failed, and the other variants start again."""
    from ptxlab.gpu.attempt import attempt  # which takes a while to import cuda-bindings

    return persevere(attempt, variants, variants.ptx)


def persevere(attempt: Callable[..., Measurement], job: object, code: Sequence[object]) -> Measurement:
    """Repeat `attempt(context, announce, job, indices, singly)` in the worker until one comes to its end.

    Variants with equal `code` fail together.
    """
    remaining = list(range(len(code)))
    fatal: dict[int, RowError] = {}
    one_by_one = False
    with WORKER.lock:
        while True:
            try:
                measurement = WORKER.call(attempt, job, remaining, one_by_one)
                return replace(measurement, failures=measurement.failures | fatal)
            except (DeviceLost, Timeout, WorkerDied) as error:
                culprit = WORKER.culprit
                if culprit is not None:
                    fatal |= {index: error for index in remaining if code[index] == code[culprit]}
                    # Those not yet tried go first, so that the next failure wastes less work.
                    at = remaining.index(culprit)
                    remaining = [index for index in remaining[at:] + remaining[:at] if index not in fatal]
                elif not one_by_one:
                    one_by_one = True
                elif isinstance(error, WorkerDied):  # as when making the case crashes it
                    return Measurement(WORKER.card(), failures=dict.fromkeys(remaining, error) | fatal)
                else:
                    raise GpuError(str(error)) from None
