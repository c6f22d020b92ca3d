"""From a row's machine code and what the CPU counted to its predicted cost."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ptxlab.errors import Error, RowError
from ptxlab.files import digest
from ptxlab.model import bottleneck
from ptxlab.model.calibration import Calibration
from ptxlab.model.records import Prediction
from ptxlab.model.work import Code, Launched, Work, works
from ptxlab.pipeline.cache import Cache
from ptxlab.runners import Runner, in_this_process
from ptxlab.toolchains.sass.assembler import Assembled
from ptxlab.toolchains.sass.sections import Section

Value = TypeVar("Value")

# Starting workers takes as long as predicting this many rows.
_BATCH_ROWS = 24
_DIGITS = 5


@dataclass(frozen=True)
class Job:
    """`code` has each kernel that was launched. The launches to be predicted are `growth` times as large."""

    code: Mapping[str, Code]
    launches: Sequence[Launched]
    growth: float = 1

    @property
    def key(self) -> tuple[object, ...]:
        return *self.code.values(), self.launches, *(own.profile.packed for own in self.launches), self.growth


@dataclass(frozen=True)
class Predicted:
    whole: Prediction
    kernels: dict[str, Prediction]


_CODE = ("model/*.py", "hosting/cards.py")
WORKS, PREDICTIONS = Cache[list[Work]]("work", _CODE), Cache[Predicted]("predict", _CODE)


def code_of(kernel: str, assembled: Assembled, listing: str, arch: str) -> Code:
    """That of a kernel whose whole module went through one run of ptxas."""
    needs, section = assembled.resources, Section(kernel, listing, assembled.code.text, assembled.lines)
    return Code(kernel, [section], needs.registers, needs.shared_bytes, needs.stack_bytes, arch)


def predict(jobs: Sequence[Job], calibration: Calibration, runner: Runner) -> list[Predicted | Error]:
    return _cached(PREDICTIONS, partial(predicted, calibration=calibration), jobs, calibration, runner)


def work_of(jobs: Sequence[Job], runner: Runner) -> list[list[Work] | Error]:
    """What each job asks of any card."""
    return _cached(WORKS, _works, jobs, None, runner)


def predicted(job: Job, calibration: Calibration) -> Predicted:
    found = _works(job)
    kernels = dict.fromkeys(work.kernel for work in found)
    whole = _prediction(found, calibration)
    if len(kernels) == 1:
        return Predicted(whole, dict.fromkeys(kernels, whole))
    return Predicted(
        whole, {name: _prediction([w for w in found if w.kernel == name], calibration) for name in kernels}
    )


def _works(job: Job) -> list[Work]:
    return works(job.code, job.launches, job.growth)


def _prediction(found: Sequence[Work], calibration: Calibration) -> Prediction:
    card = calibration.card
    shares = bottleneck.shares(found, card, calibration.speeds)
    cost = float(f"{sum(shares.values()):.{_DIGITS}g}")
    return Prediction(
        cost, next(iter(shares)), card.name, card.arch, calibration.error, calibration.fingerprint
    )


def _cached(
    cache: Cache[Value], make: Callable[[Job], Value], jobs: Sequence[Job], besides: object, runner: Runner
) -> list[Value | Error]:
    keys = [(digest(*job.key, besides),) for job in jobs]
    distinct = dict(zip(keys, jobs, strict=True))
    found: dict[tuple[str], Value | Error] = {key: known for key in distinct if (known := cache.get(key))}
    missing = [key for key in distinct if key not in found]
    batches = [missing[start : start + _BATCH_ROWS] for start in range(0, len(missing), _BATCH_ROWS)]
    chosen: Runner = runner if len(batches) > 1 else in_this_process
    for index, made in chosen(partial(_each, make), [[distinct[key] for key in batch] for batch in batches]):
        for place, key in enumerate(batches[index]):
            own = made if isinstance(made, Error) else made[place]
            found[key] = own if isinstance(own, Error) else cache.put(key, own)
    return [found[key] for key in keys]


def _each(make: Callable[[Job], Value], jobs: Sequence[Job]) -> list[Value | Error]:
    """Code that the model cannot read costs its row the prediction, and nothing else."""
    made: list[Value | Error] = []
    for job in jobs:
        try:
            made.append(make(job))
        except Exception as error:
            made.append(RowError(f"no cost, by a fault in ptxlab's model: {error!r}"))
    return made
