"""`ptxlab.build` and `ptxlab.run`."""

from __future__ import annotations

import atexit
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from uuid import uuid4

from ptxlab import gpu
from ptxlab.benchmarks.corpus import Selector
from ptxlab.pipeline import building as pipeline
from ptxlab.pipeline import study as studies
from ptxlab.pipeline.cluster import ClusterRunner, connected
from ptxlab.pipeline.measuring import measure
from ptxlab.pipeline.runner import LocalRunner
from ptxlab.pipeline.task import Settings
from ptxlab.results import store
from ptxlab.results.folder import Row
from ptxlab.results.frames import Lab, load
from ptxlab.toolchains.sass.assembler import DEFAULT_ARCH

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Request:
    """What to build, as `build` takes it."""

    benchmarks: Selector | Iterable[Selector] | None = None
    study: str | os.PathLike[str] | None = None
    toolchains: Names = None
    aggregates: Names = None
    opt: Names = None
    passes: Names = None
    arch: str | None = None
    out: str | os.PathLike[str] | None = None
    check: bool = True
    fresh: bool = False
    jobs: int | None = None
    scheduler: Any = None


@dataclass(frozen=True)
class Outcome:
    """The whole folder; the rows that this call made; and why it timed none, where it was meant to."""

    lab: Lab
    rows: list[Row]
    untimed: str = ""


def build(
    benchmarks: Selector | Iterable[Selector] | None = None,
    *,
    study: str | os.PathLike[str] | None = None,
    toolchains: Names = None,
    aggregates: Names = None,
    opt: Names = None,
    passes: Names = None,
    arch: str | None = None,
    out: str | os.PathLike[str] | None = None,
    check: bool = True,
    fresh: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
) -> Lab:
    """Compile, rewrite, assemble and check each benchmark in each variant, into the results folder `out`.

    A benchmark is a name in the corpus, `tag:NAME`, a folder or a C file. What is given here replaces what
    the study says. Earlier rows in `out` stay unless `fresh` is set; without `out`, the folder goes with the
    process. `jobs` limits the processes, and `scheduler`, a Dask client or address, replaces them.
    """
    return carry_out(Request(**locals()), timed=False).lab


def run(benchmarks: Selector | Iterable[Selector] | None = None, **options: Any) -> Lab:
    """`build` with the same options, and then `measure` where there is a GPU."""
    return carry_out(Request(benchmarks, **options), timed=True).lab


def carry_out(request: Request, timed: bool) -> Outcome:
    given = {name: getattr(request, name) for name in ("benchmarks", "aggregates", "opt", "passes", "arch")}
    study = studies.load(request.study, given | {"toolchain": request.toolchains})
    timed = timed and study.measure
    path = Path(request.out).expanduser() if request.out is not None else _temporary()
    earlier = store.prepare(path)
    settings = Settings(
        study.arch or _arch(earlier.rows, timed and not request.scheduler),
        study.seed,
        request.check,
        uuid4().hex,
    )
    with connected(request.scheduler) as client:
        entries = pipeline.build(
            study, settings, ClusterRunner(client) if client else LocalRunner(request.jobs)
        )
    lab, rows = Lab(store.store(path, study, entries, request.fresh)), [entry.row for entry in entries]
    if not timed or not any(row["status"] == "ok" and row["run_key"] for row in rows):
        return Outcome(lab, rows)
    try:
        return Outcome(measure(path, scheduler=request.scheduler), rows)
    except gpu.NoGpu as error:
        return Outcome(load(path), rows, str(error))


def _arch(earlier: list[Row], timed: bool) -> str:
    """That of the folder, or else of the GPU about to time it."""
    if earlier:
        return earlier[0]["arch"]
    return studies.architecture(gpu.card().arch) if timed and gpu.available() else DEFAULT_ARCH


def _temporary() -> Path:
    path = Path(mkdtemp(prefix="ptxlab-results-"))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path
