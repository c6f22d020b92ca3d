"""A row of a results folder, with all that it takes to build it again in some other way."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ptxlab import passes, paths, toolchains
from ptxlab.diagnose.diff.selection import select
from ptxlab.diagnose.transcript import Transcript, transcript
from ptxlab.errors import UsageError, choose
from ptxlab.pipeline import building
from ptxlab.pipeline import study as studies
from ptxlab.pipeline.lines.origin import Origin
from ptxlab.pipeline.task import Settings
from ptxlab.results.folder import Folder
from ptxlab.results.manifest import figure_cells
from ptxlab.results.records import FIGURE_COLUMNS, KEY, Result, Row, Variant
from ptxlab.runners import in_this_process
from ptxlab.toolchains import Toolchain, tools

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

Location = str | os.PathLike[str]
COMPILERS = ("gcc", "clang", "nvrtc")
METRICS = tuple(
    name for columns in FIGURE_COLUMNS.values() for name, type in columns.items() if type is not str
)
_FROM_LISTINGS = {*FIGURE_COLUMNS["sass"], *FIGURE_COLUMNS["predicted"]} - {"sass_instructions"}
# The parts of the cache that grow with each source that is built.
_BUILT = ("built", "failures", "modules")


@dataclass(frozen=True)
class Subject(Origin):
    seed: int

    @classmethod
    def of(
        cls,
        results: Location | Lab | Folder,
        row: str | int,
        like: Subject | None = None,
        study: Location | None = None,
    ) -> Subject:
        """The row that `row` names, as for `diff`. `study` defines toolchains and passes of its own."""
        folder = folder_of(results)
        found = row_of(folder, row, like.row if like else None)
        named = studies.load(study, {}).toolchains if study else {}
        try:
            toolchain = _toolchain(found, named)
        except UsageError as error:
            named = _of_shipped_study(folder) if not study else {}
            if not named:
                raise UsageError(f"{error} If a study defines it, give that study with --study.") from None
            toolchain = _toolchain(found, named)
        benchmark = folder.benchmark(found.benchmark)
        return cls(found, benchmark, toolchain, folder.benchmarks[found.benchmark].seed)

    def evaluate(
        self, toolchain: Toolchain | None = None, sites: int | None = None, metric: str = "cost"
    ) -> Result:
        """The row as it comes out now, or with another compiler, or with only some `sites` rewritten.

        nvdisasm would take longer than all the rest, and runs only if `metric` needs it.
        """
        # A name of its own keeps it apart from the usual compilers, which judge it where nothing is expected.
        own = self.variant._replace(toolchain="this")
        study = studies.Study(seed=self.seed, toolchains={own.toolchain: toolchain or self.toolchain})
        judges = [study.variant(*Variant(name)) for name in COMPILERS if self.benchmark.lacks_reference]
        study.add(self.benchmark, [own, *judges])
        settings = Settings(
            self.row.arch, self.seed, check=True, sites=sites, disassemble=metric in _FROM_LISTINGS
        )
        return building.results(study, settings, in_this_process)[self.benchmark.name, own]

    def transcript(self, toolchain: Toolchain | None = None) -> Transcript:
        return transcript(self.benchmark, toolchain or self.toolchain, self.variant, self.row.arch)


def folder_of(results: Location | Lab | Folder) -> Folder:
    if isinstance(results, str | os.PathLike):
        return Folder.open(results)
    return results if isinstance(results, Folder) else results.folder


def row_of(folder: Folder, row: str | int, like: Row | None = None) -> Row:
    keys = [key_of(own) for own in folder.rows]
    return folder.rows[keys.index(dict(select(keys, row, key_of(like) if like else None)))]


def metric_called(typed: str, *others: str) -> str:
    if typed.strip().casefold().endswith("_us"):
        raise UsageError(
            f"{typed} comes from a GPU, and these builds run on the CPU; `cost` stands in for it"
        )
    return choose("metric", typed, [*others, *METRICS])


def figure(result: Result, metric: str) -> float | None:
    """None where the row did not get that far, or is broken."""
    value = ({"sass_instructions": result.sass_length} | figure_cells(result.figures)).get(metric)
    return value if result.status.has_code and isinstance(value, int | float) else None


def shown(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


@contextmanager
def passing_cache() -> Iterator[None]:
    """Build into an empty cache that goes with the block, with the real one's compilers and libraries."""
    real, before = paths.cache(), os.environ.get("PTXLAB_CACHE")
    with suppress(OSError):
        paths.compilers().mkdir(parents=True, exist_ok=True)
    with tools.scratch() as passing:
        for entry in real.glob("*"):
            if entry.name not in _BUILT:
                (passing / entry.name).symlink_to(entry)
        os.environ["PTXLAB_CACHE"] = str(passing)
        try:
            yield
        finally:
            del os.environ["PTXLAB_CACHE"]
            if before is not None:
                os.environ["PTXLAB_CACHE"] = before


def key_of(row: Row) -> dict[str, str]:
    return dict(zip(KEY, map(str, row.key), strict=True))


def _toolchain(row: Row, named: Mapping[str, Toolchain]) -> Toolchain:
    passes.canonical(row.variant.passes)
    toolchain = toolchains.resolve(row.variant.toolchain, named, Path.cwd())
    then, now = row.result.compiler_flags, shlex.join(toolchain.flags)
    if row.result.compiler and then != now:
        raise UsageError(f"{row.name} was built with the flags {then!r}, and its toolchain now has {now!r}.")
    return toolchain


def _of_shipped_study(folder: Folder) -> dict[str, Toolchain]:
    is_shipped = folder.study.name in (file.stem for file in paths.STUDIES.glob("*.toml"))
    return studies.load(paths.STUDIES / f"{folder.study.name}.toml", {}).toolchains if is_shipped else {}
