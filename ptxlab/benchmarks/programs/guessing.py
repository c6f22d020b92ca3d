"""Which files make up a program, where no program.toml says so."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from ptxlab.benchmarks.programs.gathering import Gatherer, Word, files_below
from ptxlab.benchmarks.programs.scanning import HEADER_SUFFIXES, SOURCE_SUFFIXES, Compiled, Macros
from ptxlab.errors import UsageError
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.offload.languages import Model

_MODEL_FLAGS = {"-fopenacc": Model.OPENACC, "-fopenmp": Model.OPENMP}


def is_source(path: Path) -> bool:
    return path.suffix.lower() in SOURCE_SUFFIXES


class Guesser:
    """With `whole`, the program is all of the gatherer's home; without, it is one file there."""

    def __init__(self, gatherer: Gatherer, flags: Sequence[Word], whole: bool) -> None:
        self._gatherer, self._flags, self._whole = gatherer, flags, whole
        files = files_below(gatherer.home) if whole else []
        self.sources = [path for path in files if is_source(path)]
        self.headers = [path for path in files if path.suffix.lower() in HEADER_SUFFIXES]
        self.implied: list[Path] = []  # folders of headers that no -I names
        self._compiled: dict[Path, Compiled] = {}

    def compiled(self, path: Path) -> Compiled:
        if path not in self._compiled:
            given = (
                flag[2:].partition("=")[0]
                for flag in self._flags
                if isinstance(flag, str) and flag[:2] == "-D"
            )
            scanned = self._gatherer.scan(path)
            self._compiled[path] = scanned.under(
                Macros(frozenset(given), self._defined | set(scanned.defines))
            )
        return self._compiled[path]

    @cached_property
    def _defined(self) -> frozenset[str]:
        return frozenset(name for path in self.headers for name in self._gatherer.scan(path).defines)

    def mains(self) -> list[Path]:
        """The files that could be the program's own `main`: those of its tests and tools lie deeper."""
        found = [path for path in self.sources if self.compiled(path).has_main]
        named = [
            path for path in found if path.stem.casefold() in ("main", self._gatherer.home.name.casefold())
        ]
        top = [path for path in found if path.parent in (self._gatherer.home, self._gatherer.home / "src")]
        return [path for path in top if path in named] or top or found

    def reached(self, starts: Iterable[Path]) -> list[Path]:
        """The files that these include under the flags, however indirectly."""
        found: dict[Path, None] = {}
        pending = [*starts, *self._gatherer.forced]
        for path in pending:
            for name in self.compiled(path).includes:
                if (header := self._located(name, path)) and header not in found:
                    found[header] = None
                    pending.append(header)
        return list(found)

    def _located(self, name: str, includer: Path) -> Path | None:
        """A header that the search path lacks, and just one folder of the program has, adds that folder."""
        if found := self._gatherer.locate(name, includer):
            return found[0]
        matches = self._matching(name)
        if len(matches) != 1 or f'"{name}"' not in self.compiled(includer).text:
            return None
        folder = matches[0].parents[len(Path(name).parts) - 1]
        self._gatherer.searched.append(folder)
        self.implied.append(folder)
        return matches[0]

    def _matching(self, name: str) -> list[Path]:
        return [path for path in self.headers if str(path).endswith(f"/{name}")]

    def units(self, main: Path, given: Sequence[Path]) -> list[Path]:
        chosen = self._in_folder(main) if self._whole else self._companions([main, *given])
        units = list(dict.fromkeys([main, *given, *chosen]))
        included = self.reached(units)
        return [path for path in units if path not in included or path == main]

    def _in_folder(self, main: Path) -> list[Path]:
        """All sources but other programs, and back ends whose header the flags turn off."""
        reached = self.reached([main])
        named = {name for path in (main, *reached) for name in self._gatherer.scan(path).includes}
        unused = [path for name in sorted(named) for path in self._matching(name) if path not in reached]
        other_mains = [path for path in self.sources if path != main and self.compiled(path).has_main]
        closed = {path.parent for path in (*unused, *other_mains)} - {
            path.parent for path in (main, *reached)
        }
        stems = {path.stem for path in unused} - {path.stem for path in reached}
        return [
            path
            for path in self.sources
            if path.parent not in closed and path.stem not in stems and path not in other_mains
        ]

    def _companions(self, units: list[Path]) -> list[Path]:
        """The source beside each header of its name, and the one that defines each Fortran module."""
        for unit in units:
            beside = [
                path
                for header in self.reached([unit])
                for suffix in SOURCE_SUFFIXES
                if (path := header.with_suffix(suffix)).is_file()
            ]
            wanted = [*beside, *self._providers(unit, units)]
            units += [
                path
                for path in dict.fromkeys(wanted)
                if path not in units and not self.compiled(path).has_main
            ]
        return units

    def _providers(self, unit: Path, units: Sequence[Path]) -> list[Path]:
        scan = self._gatherer.scan
        if scan(unit).language is not Language.FORTRAN:
            return []
        builtin = {"omp_lib", "omp_lib_kinds", "openacc", "iso_c_binding", "iso_fortran_env"}
        missing = scan(unit).used_modules - builtin.union(*(scan(path).modules for path in units))
        folders = [unit.parent, *self._gatherer.searched] if missing else []
        near = [
            path
            for folder in folders
            for path in sorted(folder.iterdir())
            if is_source(path) and path.is_file()
        ]
        fortran = [path for path in near if SOURCE_SUFFIXES[path.suffix.lower()] is Language.FORTRAN]
        return [path for path in fortran if scan(path).modules & missing]

    def ordered(self, units: Sequence[Path]) -> list[Path]:
        """A Fortran module comes before its users."""
        scan = self._gatherer.scan
        fortran = [path for path in units if scan(path).language is Language.FORTRAN]
        homes = {module: path for path in fortran for module in scan(path).modules}
        needs = {
            path: [homes[name] for name in sorted(scan(path).used_modules & homes.keys())] for path in fortran
        }
        try:
            return [
                *TopologicalSorter(needs).static_order(),
                *(path for path in units if path not in fortran),
            ]
        except CycleError as error:
            raise UsageError(
                f"the modules of {error.args[1][0]} and {error.args[1][1]} use each other"
            ) from None

    def uses_single_precision(self, units: Sequence[Path]) -> bool:
        return any(self.compiled(path).has_single_precision for path in (*units, *self.reached(units)))

    def model(self, units: Sequence[Path]) -> Model:
        if any(self._gatherer.scan(path).language is Language.CUDA for path in units):
            return Model.CUDA
        found = {model for path in (*units, *self.reached(units)) for model in self.compiled(path).models}
        asked = [model for flag, model in _MODEL_FLAGS.items() if flag in self._flags and model in found]
        return next(iter([*asked, *(model for model in Model if model in found)]), Model.OPENMP)
