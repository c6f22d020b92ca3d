"""`ptxlab.build`, `ptxlab.run` and `ptxlab.evaluate`."""

from __future__ import annotations

import atexit
import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from ptxlab import gpu
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.corpus import Finder, Selector
from ptxlab.benchmarks.options import Options
from ptxlab.cpu.machine import engine
from ptxlab.errors import UsageError
from ptxlab.pipeline import building, revisiting, storing
from ptxlab.pipeline import study as studies
from ptxlab.pipeline.cluster import ClusterRunner, connected
from ptxlab.pipeline.measuring import measure
from ptxlab.pipeline.storing import Policy, Stored
from ptxlab.pipeline.task import Settings
from ptxlab.results.folder import changing
from ptxlab.results.records import Result, Row, Variant
from ptxlab.runners import LocalRunner, in_this_process
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.sass.assembler import DEFAULT_ARCH

if TYPE_CHECKING:
    from distributed import Client

    from ptxlab.results.frames import Lab

Names = str | Iterable[str] | None
Location = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Request:
    """What to build, as `build` takes it."""

    benchmarks: Selector | Iterable[Selector] | None = None
    study: Location = None
    toolchains: Names = None
    aggregates: Names = None
    opt: Names = None
    passes: Names = None
    arch: str | None = None
    out: Location = None
    check: bool = True
    fresh: bool = False
    drop_times: bool = False
    move_times: Location = None
    jobs: int | None = None
    scheduler: Client | str | None = None
    flags: Names = None
    args: Names = None
    expect: str | None = None
    time_args: Names = None


def build(
    benchmarks: Selector | Iterable[Selector] | None = None,
    *,
    study: Location = None,
    toolchains: Names = None,
    aggregates: Names = None,
    opt: Names = None,
    passes: Names = None,
    arch: str | None = None,
    out: Location = None,
    check: bool = True,
    fresh: bool = False,
    drop_times: bool = False,
    move_times: Location = None,
    jobs: int | None = None,
    scheduler: Client | str | None = None,
    flags: Names = None,
    args: Names = None,
    expect: str | None = None,
    time_args: Names = None,
) -> Lab:
    """Compile, rewrite, assemble and check each benchmark in each variant, into the results folder `out`.

    A benchmark is a name in the corpus, `tag:NAME`, a folder or a file. `flags` go to every compiler, and
    `args`, `time_args` and `expect` are for whole programs. What is given here replaces what
    the study says. Earlier rows in `out` stay unless `fresh` is set; without `out`, the folder goes with the
    process. A build that would outdate a measured time is refused, unless `move_times` names a new folder
    for those rows or `drop_times` is set. `jobs` limits the processes, and `scheduler`, a Dask client or
    address, replaces them.
    """
    return _lab(Request(**locals()), timed=False)


def run(benchmarks: Selector | Iterable[Selector] | None = None, **options: object) -> Lab:
    """`build` with the same options, and then `measure` where there is a GPU."""
    return _lab(Request(benchmarks, **options), timed=True)  # type: ignore[arg-type]


def _lab(request: Request, timed: bool) -> Lab:
    from ptxlab.results.frames import Lab

    if request.check and not request.scheduler:
        engine()  # a caller that builds again and again would otherwise load it in each new worker
    return Lab(carry_out(request, timed)[0].folder)


def evaluate(
    source: Selector | Benchmark,
    variant: Variant,
    *,
    arch: str = DEFAULT_ARCH,
    seed: int = 0,
    check: bool = True,
    flags: Names = None,
    toolchain: Toolchain | None = None,
    sites: int | None = None,
) -> Result:
    """One benchmark in one variant, through the same stages and caches as `build`, and into no folder.

    `toolchain` is the one that the variant names, where no configuration has it. With `sites`, the
    passes rewrite only that many.
    """
    found = (
        [source] if isinstance(source, Benchmark) else Finder(Path.cwd(), Options.typed(flags)).find([source])
    )
    if len(found) != 1:
        raise UsageError(f"{source} stands for {len(found)} benchmarks; name one, such as {found[0].name}")
    study = studies.Study(seed=seed, toolchains={toolchain.name: toolchain} if toolchain else {})
    study.add(found[0].surveyed(seed), [study.variant(*variant)])
    settings = Settings(studies.architecture(arch), seed, check, sites)
    return next(iter(building.results(study, settings, in_this_process).values()))


def carry_out(request: Request, timed: bool, meanwhile: Callable[[], object] = tuple) -> tuple[Stored, str]:
    """Build and store, and then measure if `timed`. Also gives the reason if that found no GPU.

    `meanwhile` is work of the caller's that can be done while a core is idle.
    """
    axes = {name: getattr(request, name) for name in ("benchmarks", "aggregates", "opt", "passes", "arch")}
    options = Options.typed(request.flags, request.args, request.expect, request.time_args)
    study = studies.load(request.study, axes | {"toolchain": request.toolchains}, options)
    timed = timed and study.about.measure
    moved_to = None if request.move_times is None else Path(request.move_times).expanduser()
    policy = Policy(request.fresh, request.drop_times, moved_to)
    path = _temporary() if request.out is None else Path(request.out).expanduser()
    with changing(path) as earlier:  # a bad place is refused before the work, not after it
        settings = Settings(
            study.arch or _arch(earlier.rows, timed and not request.scheduler), study.seed, request.check
        )
    local = LocalRunner(request.jobs, meanwhile)
    study.benchmarks = building.surveyed(study.benchmarks.values(), study.seed, local)
    if not policy.fresh:
        revisiting.add_dependent_rows(earlier, study)
    with connected(request.scheduler) as client:
        runner = ClusterRunner(client) if client else local
        results = building.results(study, settings, runner)
        foreign = (
            set()
            if policy.fresh
            else revisiting.rows_from_other_builds(earlier, study, results, settings, runner)
        )
    stored = storing.store(path, study, settings.arch, results, policy, foreign, earlier)
    if timed and any(row.result.status.has_code and row.run_key for row in stored.made):
        try:
            measure(path, scheduler=request.scheduler)
        except gpu.NoGpu as error:
            return stored, str(error)
    return stored, ""


def _arch(earlier: list[Row], timed: bool) -> str:
    """That of the folder, or else of the GPU about to time it."""
    if earlier:
        return earlier[0].arch
    return studies.architecture(gpu.card().arch) if timed and gpu.available() else DEFAULT_ARCH


def _temporary() -> Path:
    path = Path(mkdtemp(prefix="ptxlab-results-"))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path
