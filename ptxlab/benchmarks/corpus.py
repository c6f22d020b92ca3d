"""Finding benchmarks by name, tag or path."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ptxlab import paths
from ptxlab.benchmarks import benchmark
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.errors import UsageError, choose

Selector = str | os.PathLike[str]


class Finder:
    """Reads each folder once. Relative paths start at `base`."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self._read: dict[Path, list[Benchmark]] = {}
        self._homes: dict[str, Path] = {}

    def find(self, selectors: Iterable[Selector]) -> list[Benchmark]:
        """Each is a path, a name in the corpus (`table`, `table@256`), `tag:NAME` or `all`."""
        return list({found.name: found for selector in selectors for found in self._one(selector)}.values())

    def _one(self, selector: Selector) -> list[Benchmark]:
        typed = os.fspath(selector)
        path = self.base / Path(typed).expanduser()
        corpus = {folder.name: folder for folder in _folders_in(paths.CORPUS)}
        if path.is_file() or (path / "kernel.c").is_file():
            return self._claimed(path, self._at(path))
        if typed.casefold() == "all":
            return [found for folder in corpus.values() for found in self._claimed(folder, self._at(folder))]
        if typed.casefold().startswith("tag:"):
            homes = [(folder, found) for folder in corpus.values() for found in self._at(folder)]
            tag = choose("tag", typed[4:], sorted({tag for _, found in homes for tag in found.tags}))
            return [self._claimed(folder, [found])[0] for folder, found in homes if tag in found.tags]
        if folders := _folders_in(path):
            return [found for folder in folders for found in self._claimed(folder, self._at(folder))]
        family, swept, _ = typed.partition("@")
        if family.casefold() not in corpus and (os.sep in typed or path.exists() or typed.endswith(".c")):
            raise UsageError(f"{path} {'has no kernel.c' if path.exists() else 'does not exist'}")
        folder = corpus[choose("benchmark", family, corpus)]
        members = {found.name: found for found in self._at(folder)}
        return self._claimed(
            folder, [members[choose("benchmark", typed, members)]] if swept else self._at(folder)
        )

    def _at(self, path: Path) -> list[Benchmark]:
        if path not in self._read:
            self._read[path] = benchmark.read(path)
        return self._read[path]

    def _claimed(self, path: Path, found: list[Benchmark]) -> list[Benchmark]:
        for one in found:
            home = self._homes.setdefault(one.name, path)
            if self._at(home)[0].sources != one.sources:
                raise UsageError(f"{home} and {path} would both be called {one.name!r}; rename one")
        return found


def _folders_in(parent: Path) -> list[Path]:
    return sorted(kernel.parent for kernel in parent.glob("*/kernel.c"))
