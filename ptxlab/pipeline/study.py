"""A study: which benchmarks to build in which variants."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from ptxlab import passes, paths, toolchains
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.corpus import Finder
from ptxlab.errors import UsageError, choose
from ptxlab.toolchains import Toolchain, tools
from ptxlab.toolchains.sass import assembler

STATUSES = ("ok", "unsupported", "compile-error", "wrong", "fault", "timeout")
# A hundred times the largest published study.
MAX_ROWS = 100_000
_AXES = {
    "toolchain": ["gcc", "clang"],
    "opt": ["O2"],
    "aggregates": list(toolchains.AGGREGATE_MODES),
    "passes": ["none"],
}
_MATRIX = ("benchmarks", "exclude", *_AXES)
_SETTINGS = {
    "description": str, "arch": str, "baseline": str, "seed": int, "measure": bool,
    "plugins": list, "toolchains": dict, "variants": list, "expect": list,
}  # fmt: skip


class Variant(NamedTuple):
    toolchain: str
    opt: str
    aggregates: str
    passes: str


@dataclass
class Study:
    name: str = ""
    description: str = ""
    arch: str | None = None
    baseline: str | None = None
    seed: int = 0
    measure: bool = True
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    variants: dict[str, list[Variant]] = field(default_factory=dict)  # of each benchmark
    toolchains: dict[str, Toolchain] = field(default_factory=dict)
    expected: list[dict[str, list[str]]] = field(default_factory=list)

    def expects(self, row: Mapping[str, Any]) -> bool:
        """Whether the study says that a row will fail as it has."""
        return any(all(row[key] in values for key, values in rule.items()) for rule in self.expected)


def load(study: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Study:
    """A study by name or file, with the matrix keys and `arch` in `overrides` replacing its own.

    Without one, the benchmarks in `overrides` get the usual variants; without those too, it is `default`.
    """
    given = {key: value for key, value in overrides.items() if value is not None and value != []}
    if study is None and "benchmarks" in given:
        return _Reader(Path.cwd(), given).read({})
    path = _located("default" if study is None else study)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None
    if not document:
        raise UsageError(f"{path} is empty")
    reader = _Reader(path.parent, given)
    try:
        found = reader.read(document)
    except UsageError as error:
        raise UsageError(str(error) if reader.overriding else f"{path}: {error}") from None
    found.name = path.stem
    return found


def architecture(typed: str) -> str:
    match = re.fullmatch(r"(?:sm_?)?(\d{2,3})([af]?)", typed.strip().lower())
    if not match or int(match[1]) < int(toolchains.base.TARGET[3:]):
        raise UsageError(f"the architecture must be {toolchains.base.TARGET} or a later one, not {typed!r}")
    arch = f"sm_{match[1]}{match[2]}"
    with suppress(tools.MissingTool):  # a cluster's workers may have it
        if f"'{arch}'" not in tools.run([tools.find("ptxas"), "--help"]).stdout:
            raise UsageError(f"{assembler.identity().label.partition(',')[0]} does not know {arch}")
    return arch


def _located(study: str | os.PathLike[str]) -> Path:
    path = Path(study).expanduser()
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path.absolute()
    shipped = {file.stem: file for file in sorted(paths.STUDIES.glob("*.toml"))}
    return shipped[choose("study", str(study), shipped)]


class _Reader:
    def __init__(self, base: Path, overrides: Mapping[str, Any]) -> None:
        self.study, self.base, self.overrides = Study(), base, overrides
        self.finder = Finder(base.absolute())
        self.overriding = False  # whether the value being read is the caller's and not the file's

    def read(self, document: Mapping[str, Any]) -> Study:
        study = self.study
        # `toolchains` is a table of named ones, but the plural is an easy slip for the list.
        if not isinstance(document.get("toolchains", {}), dict):
            document = {"toolchain" if key == "toolchains" else key: value for key, value in document.items()}
        top = _table("key", document, [*_MATRIX, *_SETTINGS])
        for key, kind in _SETTINGS.items():
            if key in top and type(top[key]) is not kind:
                raise UsageError(f"{key} must be a {kind.__name__}, not {top[key]!r}")
        vars(study).update(
            {key: top[key] for key in ("description", "baseline", "seed", "measure") if key in top}
        )
        if study.seed < 0:
            raise UsageError("seed must not be negative")
        for plugin in _listed("plugins", top.get("plugins", [])):
            passes.load(self.base / plugin)
        for name, entry in top.get("toolchains", {}).items():
            study.toolchains[name] = toolchains.define(name, entry, self.base)
        matrices = [top | _table("key of [[variants]]", own, _MATRIX) for own in top.get("variants") or [{}]]
        for matrix in matrices:
            self._add(matrix)
        study.expected = [self._rule(rule) for rule in top.get("expect", [])]
        self.overriding = "arch" in self.overrides
        if arch := self.overrides.get("arch", top.get("arch")):
            study.arch = architecture(str(arch))
        if not study.benchmarks:
            raise UsageError("there is no benchmark to build")
        if self.overrides.keys() & _AXES.keys():
            study.baseline = None  # which may not be among the variants any more
        return study

    def _add(self, matrix: Mapping[str, Any]) -> None:
        self.overriding = "benchmarks" in self.overrides
        if self.overriding:
            benchmarks = Finder(Path.cwd()).find(_listed("benchmarks", self.overrides["benchmarks"]))
        else:
            excluded = {b.name for b in self.finder.find(_listed("exclude", matrix.get("exclude", [])))}
            listed = self.finder.find(_listed("benchmarks", matrix.get("benchmarks", "all")))
            benchmarks = [benchmark for benchmark in listed if benchmark.name not in excluded]
        axes = []
        for axis, usual in _AXES.items():
            self.overriding = axis in self.overrides
            axes.append(self._values(axis, self.overrides.get(axis, matrix.get(axis, usual))))
        self.overriding = False
        rows = len(benchmarks) * prod(map(len, axes)) + sum(map(len, self.study.variants.values()))
        if rows > MAX_ROWS:
            raise UsageError(f"this would be {rows:,} rows, and the limit is {MAX_ROWS:,}")
        variants = [Variant(*values) for values in product(*axes)]
        for benchmark in benchmarks:
            self.study.benchmarks[benchmark.name] = benchmark
            earlier = self.study.variants.get(benchmark.name, [])
            self.study.variants[benchmark.name] = list(dict.fromkeys([*earlier, *variants]))

    def _values(self, axis: str, given: Any) -> list[str]:
        words = [word.strip() for item in _listed(axis, given) for word in item.split(",") if word.strip()]
        if not words:
            raise UsageError(f"{axis} names nothing")
        return list(dict.fromkeys(self._value(axis, word) for word in words))

    def _value(self, axis: str, word: str) -> str:
        if axis == "toolchain":
            toolchain = toolchains.resolve(word, self.study.toolchains)
            return self.study.toolchains.setdefault(toolchain.name, toolchain).name
        if axis == "opt":
            return choose("optimisation level", "O" + word.lstrip("-oO"), toolchains.OPT_LEVELS)
        if axis == "aggregates":
            return choose("aggregate mode", word, toolchains.AGGREGATE_MODES)
        return choose("status", word, STATUSES) if axis == "status" else passes.canonical(word)

    def _rule(self, entry: Any) -> dict[str, list[str]]:
        given = _table("key of [[expect]]", entry, ["benchmark", *_AXES, "status"])
        if "status" not in given:
            raise UsageError('[[expect]] needs a status, such as "wrong"')
        rule = {key: self._values(key, value) for key, value in given.items() if key != "benchmark"}
        if "benchmark" in given:
            names = _listed("benchmark", given["benchmark"])
            others = self.finder.find(name for name in names if name not in self.study.benchmarks)
            rule["benchmark"] = names + [benchmark.name for benchmark in others]
        return rule


def _table(what: str, table: Any, keys: Iterable[str]) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise UsageError(f"expected a table, not {table!r}")
    return {choose(what, key, keys): value for key, value in table.items()}


def _listed(what: str, value: Any) -> list[str]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not all(isinstance(item, str | os.PathLike | int) for item in items):
        raise UsageError(f"{what} must be a name or a list of names, not {value!r}")
    return [str(item) for item in items]
