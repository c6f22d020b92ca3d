"""Finding benchmarks by name, tag or path."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ptxlab import paths, toolchains
from ptxlab.benchmarks import benchmark, programs
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.options import Options
from ptxlab.benchmarks.sources import kernel_in
from ptxlab.errors import UsageError, choose

Selector = str | os.PathLike[str]

# The words that stand for all of a shipped folder.
_COLLECTIONS = {"all": paths.CORPUS, "programs": paths.PROGRAMS, "held-out": paths.HELD_OUT}


class Finder:
    """Reads each folder once. Relative paths start at `base`."""

    def __init__(self, base: Path, options: Options | None = None) -> None:
        self.base, self.options = base, options or Options()
        self._read: dict[Path, list[Benchmark]] = {}
        self._homes: dict[str, Path] = {}

    def find(self, selectors: Iterable[Selector]) -> list[Benchmark]:
        """Each is a path, a shipped name (`table`, `table@256`), `tag:NAME`, or a collection (`all`)."""
        pairs = (pair for selector in selectors for pair in self._one(os.fspath(selector)))
        return list({found.name: self._claimed(home, found) for home, found in pairs}.values())

    def _one(self, typed: str) -> list[tuple[Path, Benchmark]]:
        if not typed.strip():  # as from an unset variable; it would mean the working folder
            raise UsageError("a benchmark's name is empty")
        path = self.base / Path(typed).expanduser()
        if "," in typed and not path.exists():
            return [pair for part in typed.split(",") if part.strip() for pair in self._one(part.strip())]
        if path.exists() and (found := self._in([path])):
            return found
        if typed.casefold() == "all" or (typed.casefold() in _COLLECTIONS and not path.exists()):
            return self._in(_shipped(_COLLECTIONS[typed.casefold()]))
        if typed.casefold().startswith("tag:"):
            return self._tagged(typed[4:])
        if path.is_dir() and (found := self._in(_members(path))):
            return found
        shipped = {folder.name: folder for parent in _COLLECTIONS.values() for folder in _shipped(parent)}
        family, swept, _ = typed.partition("@")
        if family.casefold() not in shipped and (os.sep in typed or path.exists() or Path(family).suffix):
            lack = "has no kernel.c or the like, and no file with a `main`"
            raise UsageError(f"{path} {lack if path.exists() else 'does not exist'}")
        if family.casefold() in toolchains.KINDS:
            raise UsageError(f"{typed} is a toolchain; join several with commas, as in --toolchain gcc,clang")
        if family.casefold() not in shipped and typed in (file.stem for file in paths.STUDIES.iterdir()):
            raise UsageError(f"{typed} is a study; build it with --study {typed}")
        members = {
            own.name: (home, own) for home, own in self._in([shipped[choose("benchmark", family, shipped)]])
        }
        return [members[choose("benchmark", typed, members)]] if swept else list(members.values())

    def _tagged(self, typed: str) -> list[tuple[Path, Benchmark]]:
        """Those with a tag, from the first collection in which any has it."""
        known: set[str] = set()
        for parent in _COLLECTIONS.values():
            pairs = self._in(_shipped(parent))
            known.update(tag for _, found in pairs for tag in found.tags)
            if tagged := [
                pair for pair in pairs if typed.strip().casefold() in map(str.casefold, pair[1].tags)
            ]:
                return tagged
        return self._tagged(choose("tag", typed, sorted(known)))

    def _in(self, homes: Iterable[Path]) -> list[tuple[Path, Benchmark]]:
        return [(home, found) for home in homes for found in self._at(home)]

    def _at(self, path: Path) -> list[Benchmark]:
        if path not in self._read:
            self._read[path] = benchmark.read(path, self.options)
        return self._read[path]

    def _claimed(self, path: Path, found: Benchmark) -> Benchmark:
        home = self._homes.setdefault(found.name, path)
        if self._at(home)[0].sources != found.sources:
            raise UsageError(f"{home} and {path} would both be called {found.name!r}; rename one")
        return found


def _shipped(parent: Path) -> list[Path]:
    return sorted(parent.glob("*/"))


def _members(parent: Path) -> list[Path]:
    """The benchmarks in a folder of several."""
    folders = [f for f in sorted(parent.glob("*/")) if kernel_in(f) or (f / programs.settings.FILE).is_file()]
    return folders or programs.members(parent)
