"""`ptxlab.measure`: which benchmarks of which folders still need times, and keeping each as it arrives."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptxlab import gpu
from ptxlab.errors import Error, UsageError, choose
from ptxlab.files import write_atomically
from ptxlab.gpu.contest import Settings
from ptxlab.gpu.records import LAUNCH_TIMEOUT, MIN_CLOCK, GpuError
from ptxlab.pipeline.cluster import ClusterGpus, connected
from ptxlab.pipeline.progress import progress
from ptxlab.pipeline.timing_job import Job
from ptxlab.results import times
from ptxlab.results.folder import MANIFEST, Folder
from ptxlab.results.records import Row

if TYPE_CHECKING:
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


def measure(folder: PathLike, *, out: PathLike | None = None, scheduler: Any = None, **options: Any) -> Lab:
    """Check and time on a GPU the rows of a results folder that lack times. This runs its case.py files.

    With `out`, a copy of the folder is timed there. `scheduler` is a Dask client or address.
    The other options are `budget` (seconds), `l2`, `size`, `min_clock`, `timeout`, `again` and `replace`.
    """
    from ptxlab.results.frames import load

    tallies = measure_all([folder], Options(**options), out, scheduler)
    raise_problems(tallies)
    return load(tallies[0].path)


def measure_all(
    paths: Sequence[PathLike], options: Options, out: PathLike | None = None, scheduler: Any = None
) -> list[Tally]:
    """Measure several folders in order, under one budget. A wrong call changes none of them."""
    start = time.monotonic()
    folders = list({folder.path.resolve(): folder for folder in map(Folder.open, paths)}.values())
    if out is not None and len(folders) > 1:
        raise UsageError("-o takes the copy of one folder; measure the folders one by one")
    targets = folders if out is None else [_copy_of(folders[0], Path(out).expanduser())]
    known = list(map(times.join, targets))
    models = {run["card"]["name"] for joined in known for run in joined.runs.values()}
    with (
        connected(scheduler) as client,
        closing(ClusterGpus(client, models) if client else _LocalGpu()) as gpus,
    ):
        tallies, work = [Tally(target.path) for target in targets], []
        for source, joined, tally in zip(folders, known, tallies, strict=True):
            pending = list(_pending(source, joined, tally, gpus.model, options))
            tally.left = [item.name for item in pending]
            work += pending
        if out is not None:
            _copy(folders[0], targets[0])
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
    source: Folder
    tally: Tally
    rows: list[Row]
    size: int
    settings: Settings

    @property
    def name(self) -> str:
        return self.rows[0]["benchmark"]

    def task(self) -> Callable[[], times.Run | Error]:
        return Job.of(self.source, self.rows, self.size, self.settings).run

    def finish(self, result: times.Run | Error) -> None:
        self.tally.left.remove(self.name)
        if isinstance(result, Error):
            self.tally.problems[self.name] = result
        else:
            write_atomically(
                times.path_of(self.tally.path, self.name), json.dumps(result, separators=(",", ":"))
            )
            self.tally.timed.append(self.name)


def _pending(
    source: Folder, known: times.Times, tally: Tally, model: str, options: Options
) -> Iterator[_Work]:
    """The benchmarks with a row that has not been run as asked. All of their rows are run again."""
    others = sorted({run["card"]["name"] for run in known.runs.values()} - {model})
    if others and not options.replace:
        raise UsageError(
            f"{tally.path} has times from {', '.join(others)}, and this GPU is {model}. "
            "Give -o DIR to time a second folder, or --replace to lose those times"
        )
    runnable: dict[str, list[Row]] = {}
    lacking = set()
    for row, entry in zip(known.rows, known.entries, strict=True):
        if row["status"] == "ok" and row.get("run_key"):
            runnable.setdefault(row["benchmark"], []).append(row)
            if entry is None:
                lacking.add(row["benchmark"])
    # A comparison has an interval for each row, and one for each variant's mean.
    intervals = sum(map(len, runnable.values())) + max(map(len, runnable.values()), default=0)
    usual_l2 = next((run["l2"] for run in known.runs.values()), L2_POLICIES[0])
    for name, rows in runnable.items():
        before = known.runs.get(name, {})
        l2 = options.l2 or before.get("l2", usual_l2)
        size = options.size or before.get("size", source.benchmarks[name]["time_size"])
        done = name not in lacking and (before["l2"], before["size"], before["card"]["name"]) == (
            l2,
            size,
            model,
        )
        if options.again or not done:
            yield _Work(
                source, tally, rows, size, Settings(l2, options.min_clock, options.timeout, intervals)
            )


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
        self.model = gpu.card().name

    def map(
        self, task_of: Callable[[_Work], Callable[[], Any]], work: Iterable[_Work]
    ) -> Iterator[tuple[_Work, Any]]:
        return ((item, task_of(item)()) for item in work)

    def close(self) -> None:
        gpu.shutdown()


def _copy_of(source: Folder, path: Path) -> Folder:
    """The source's build as it will be at `path`, where the times of an earlier copy may be waiting."""
    if (path / MANIFEST).exists():
        strangers = set(map(key, Folder.open(path).rows)) - set(map(key, source.rows))
        if strangers:
            raise UsageError(
                f"{path} holds other results, such as {'/'.join(min(strangers))}; choose another -o"
            )
    return Folder(path, source.rows, source.benchmarks, source.study, source.provenance)


def _copy(source: Folder, target: Folder) -> None:
    for name in sorted(source.files()):
        try:
            content = source.inside(name).read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {source.path / name}: {error.strerror}; build again") from None
        write_atomically(target.inside(name), content)
    target.save()
