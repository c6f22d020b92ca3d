"""`ptxlab.measure`: which benchmarks of which folders still need times, and keeping each as it arrives."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ptxlab import gpu
from ptxlab.benchmarks.programs import Model
from ptxlab.display.words import counted
from ptxlab.errors import Error, Status, UsageError, choose
from ptxlab.gpu.measurement import Settings
from ptxlab.gpu.records import LAUNCH_TIMEOUT, MIN_CLOCK, Card, GpuError
from ptxlab.pipeline.cluster import ClusterGpus, connected
from ptxlab.pipeline.progress import progress
from ptxlab.pipeline.timing_job import Job
from ptxlab.results import times
from ptxlab.results.folder import MANIFEST, Folder
from ptxlab.results.records import Row

if TYPE_CHECKING:
    from distributed import Client

    from ptxlab.results.frames import Lab

PathLike = str | os.PathLike[str]

L2_POLICIES = ("cold", "hot")


@dataclass(frozen=True)
class Options:
    """docs/timing.md describes these. Without `l2` or `size`, a benchmark is timed as it was before."""

    budget: float | None = None
    l2: str | None = None
    size: int | None = None
    min_clock: float = MIN_CLOCK
    timeout: float = LAUNCH_TIMEOUT
    again: bool = False
    replace: bool = False

    def __post_init__(self) -> None:
        if self.l2 is not None:
            object.__setattr__(self, "l2", choose("L2 policy", self.l2, L2_POLICIES))
        for name in ("budget", "size", "timeout"):
            if (value := getattr(self, name)) is not None and not 0 < value < float("inf"):
                raise UsageError(f"{name} must be more than zero, not {value}")
        if not 0 <= self.min_clock <= 1:
            raise UsageError(f"min-clock is a share of the rated clock, from 0 to 1, not {self.min_clock}")


@dataclass
class Tally:
    """What became of a folder's benchmarks that lacked times. `problems` are those the GPU could not do."""

    path: Path
    timed: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    problems: dict[str, Error] = field(default_factory=dict)


def measure(
    folder: PathLike,
    *,
    out: PathLike | None = None,
    scheduler: Client | str | None = None,
    budget: float | None = None,
    l2: str | None = None,
    size: int | None = None,
    min_clock: float = MIN_CLOCK,
    timeout: float = LAUNCH_TIMEOUT,
    again: bool = False,
    replace: bool = False,
) -> Lab:
    """Check and time on a GPU the rows of a results folder that lack times. This runs its case.py files.

    With `out`, a copy of the folder is timed there. `scheduler` is a Dask client or address.
    docs/timing.md describes the other options.
    """
    from ptxlab.results.frames import load

    tallies = measure_all(
        [folder], Options(budget, l2, size, min_clock, timeout, again, replace), out, scheduler
    )
    raise_problems(tallies)
    return load(tallies[0].path)


def measure_all(
    paths: Sequence[PathLike],
    options: Options,
    out: PathLike | None = None,
    scheduler: Client | str | None = None,
) -> list[Tally]:
    """Measure several folders in order, under one budget. A wrong call changes none of them."""
    start = time.monotonic()
    folders = list({folder.path.resolve(): folder for folder in map(Folder.open, paths)}.values())
    if out is not None and len(folders) > 1:
        raise UsageError("-o takes the copy of one folder; measure the folders one by one")
    targets = folders if out is None else [_copy_of(folders[0], Path(out).expanduser(), options)]
    known = list(map(times.join, targets))
    models = set().union(*map(_models, known))
    with (
        connected(scheduler) as client,
        closing(ClusterGpus(client, models) if client else _LocalGpu()) as gpus,
    ):
        tallies, work = [Tally(target.path) for target in targets], []
        for source, joined, tally in zip(folders, known, tallies, strict=True):
            pending = list(_pending(source, joined, tally, gpus.cards, options))
            tally.left = [item.name for item in pending]
            work += pending
        if out is not None:
            folders[0].copy_to(targets[0].path)
        work.sort(key=lambda item: item.is_retry)  # so that what keeps failing cannot use up a budget
        with progress("Measuring", sum(len(item.rows) for item in work)) as advance:
            advance(0, "")
            for item, result in gpus.map(_Work.task, _within(options.budget, start, work)):
                item.finish(result)
                advance(len(item.rows), item.name)
    return tallies


def raise_problems(tallies: list[Tally]) -> None:
    lines = [
        f"  {tally.path}, {name}: {error}" for tally in tallies for name, error in tally.problems.items()
    ]
    if lines:
        raise GpuError("\n".join(["these benchmarks were not timed; any other times are kept:", *lines]))


@dataclass(frozen=True)
class _Work:
    """`keep` are the rows whose stored times a new run may not take away."""

    source: Folder
    tally: Tally
    rows: list[Row]
    size: int
    settings: Settings
    keep: list[Row]
    is_retry: bool

    @property
    def name(self) -> str:
        return self.rows[0].benchmark

    def task(self) -> Callable[[], times.Run | Error]:
        if program := self.source.benchmarks[self.name].program:
            # These import cuda-bindings.
            from ptxlab.pipeline.programs.cuda.timing import CudaJob
            from ptxlab.pipeline.programs.timing import ProgramJob

            job = CudaJob if program.model is Model.CUDA else ProgramJob
            return job.of(self.source, self.rows, self.settings).run
        return Job.of(self.source, self.rows, self.size, self.settings).run

    def finish(self, result: times.Run | Error) -> None:
        self.tally.left.remove(self.name)
        if isinstance(result, Error):
            self.tally.problems[self.name] = result
        elif lost := [
            f"{row.name} is now {entry.columns.status} {entry.columns.detail}"
            for row, entry in zip(self.rows, result.rows, strict=True)
            if row in self.keep and not entry.is_timed
        ]:
            cure = "its stored times stay, unless --replace is given"
            self.tally.problems[self.name] = GpuError("\n    ".join([f"{cure}:", *lost]))
        else:
            times.write(self.tally.path, self.name, result)
            self.tally.timed.append(self.name)


def _models(known: times.Times) -> set[str]:
    """The GPU models that a folder has times from."""
    return {known.stored[name].card.name for name in known.timed}


def _pending(
    source: Folder, known: times.Times, tally: Tally, cards: list[Card], options: Options
) -> Iterator[_Work]:
    """The benchmarks with a row that has not been run as asked. All of their rows are run again."""
    model = cards[0].name
    if (others := sorted(_models(known) - {model})) and not options.replace:
        raise UsageError(
            f"{tally.path} has times from {', '.join(others)}, and this GPU is {model}. "
            "Give -o DIR to time a second folder, or --replace to lose those times"
        )
    runnable: dict[str, list[tuple[Row, times.Entry | None]]] = {}
    for row, entry in zip(known.rows, known.entries, strict=True):
        if row.result.status.has_code and row.run_key:
            runnable.setdefault(row.benchmark, []).append((row, entry))
    # A comparison has an interval for each row, and one for each variant's mean.
    intervals = sum(map(len, runnable.values())) + max(map(len, runnable.values()), default=0)
    usual_l2 = next((run.l2 for run in known.stored.values()), L2_POLICIES[0])
    for name, pairs in runnable.items():
        run = known.stored.get(name)
        l2 = options.l2 or (run.l2 if run else usual_l2)
        size = options.size or (run.size if run else source.benchmarks[name].time_size)
        if source.benchmarks[name].program:
            size = times.NO_SIZE
        entries = [entry for _, entry in pairs if entry]
        is_done = (
            len(entries) == len(pairs) and run and (run.l2, run.size, run.card.name) == (l2, size, model)
        )
        is_retry = bool(run and is_done and _may_do_better(entries, run.card, cards))
        if options.again or not is_done or is_retry:
            keep = [row for row, entry in pairs if entry and entry.is_timed and not options.replace]
            settings = Settings(l2, options.min_clock, options.timeout, intervals)
            yield _Work(source, tally, [row for row, _ in pairs], size, settings, keep, is_retry)


def _may_do_better(entries: list[times.Entry], then: Card, now: list[Card]) -> bool:
    """Whether a row failed for a reason outside its code, or was refused by a driver that is now gone."""
    statuses = {entry.columns.status for entry in entries}
    has_new_driver = all((card.cuda, card.driver) != (then.cuda, then.driver) for card in now)
    was_refused = not statuses.isdisjoint([Status.UNSUPPORTED, Status.COMPILE_ERROR])
    return Status.ERROR in statuses or (was_refused and has_new_driver)


def _within(budget: float | None, start: float, work: list[_Work]) -> Iterator[_Work]:
    """Stop before the benchmark that, at the pace so far, would overrun. The first always starts."""
    first, rows = time.monotonic(), 0
    for item in work:
        now = time.monotonic()
        if budget and rows and now + (now - first) / rows * len(item.rows) > start + budget:
            return
        rows += len(item.rows)
        yield item


class _LocalGpu:
    """This machine's card, with the interface of ClusterGpus."""

    def __init__(self) -> None:
        self.cards = [gpu.card()]

    def map(
        self, task_of: Callable[[_Work], Callable[[], times.Run | Error]], work: Iterable[_Work]
    ) -> Iterator[tuple[_Work, times.Run | Error]]:
        return ((item, task_of(item)()) for item in work)

    def close(self) -> None:
        gpu.shutdown()


def _copy_of(source: Folder, path: Path, options: Options) -> Folder:
    """The source's build as it will be at `path`, where the times of an earlier copy may be waiting."""
    copy = replace(source, path=path)
    if not (path / MANIFEST).exists():
        return copy
    earlier = Folder.open(path)
    if strangers := {row.name for row in earlier.rows} - {row.name for row in source.rows}:
        raise UsageError(f"{path} holds other results, such as {min(strangers)}; choose another -o")
    if (lost := _timed_names(earlier) - _timed_names(copy)) and not options.replace:
        raise UsageError(
            f"{path} has times of {counted(len(lost), 'changed row')}, such as {min(lost)}; "
            "choose another -o, or give --replace to lose those times"
        )
    return copy


def _timed_names(folder: Folder) -> set[str]:
    return {folder.rows[position].name for own in times.join(folder).timed.values() for position in own}
