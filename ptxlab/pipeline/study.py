"""A study: which benchmarks to build in which variants."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Struct, structs

from ptxlab import passes, paths, toolchains
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.corpus import Finder
from ptxlab.benchmarks.options import Options
from ptxlab.benchmarks.programs import Model
from ptxlab.benchmarks.simd import with_simd
from ptxlab.errors import Status, UsageError, choose
from ptxlab.modes import Aggregates
from ptxlab.results.manifest import About
from ptxlab.results.records import Variant
from ptxlab.toolchains import Toolchain, targets, tools
from ptxlab.toolchains.sass import assembler

# A hundred times the largest published study.
MAX_ROWS = 100_000

Names = str | int | list[str | int] | None
Table = TypeVar("Table", bound=Struct)


class _Axes(Struct):
    toolchain: Names = None
    opt: Names = None
    aggregates: Names = None
    passes: Names = None


class _Matrix(_Axes):
    benchmarks: Names = None
    exclude: Names = None


class _Variants(_Matrix):
    """With a `label`, each benchmark is one more beside itself, called `name@label`."""

    label: Annotated[str, msgspec.Meta(pattern=r"^[\w.+-]+$")] | None = None
    flags: str | None = None
    args: str | None = None
    simd: bool = False


class _Rule(_Axes):
    benchmark: Names = None
    status: Names = None


class _File(_Matrix):
    description: str = ""
    arch: str | int | None = None
    baseline: str | None = None
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    measure: bool = True
    plugins: str | tuple[str, ...] = ()
    toolchains: dict[str, dict[str, object]] | Names = None
    variants: tuple[dict[str, object], ...] = ()
    expect: tuple[dict[str, object], ...] = ()


@dataclass
class Study:
    about: About = field(default_factory=About)
    arch: str | None = None
    seed: int = 0
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    variants: dict[str, list[Variant]] = field(default_factory=dict)  # of each benchmark
    toolchains: dict[str, Toolchain] = field(default_factory=dict)
    expected: list[dict[str, list[str]]] = field(default_factory=list)

    def add(self, benchmark: Benchmark, variants: Iterable[Variant]) -> None:
        self.benchmarks[benchmark.name] = benchmark
        self.variants[benchmark.name] = list(
            dict.fromkeys([*self.variants.get(benchmark.name, []), *variants])
        )

    def variant(self, *words: str) -> Variant:
        """The variant that a user means by a toolchain, a level, a mode and a chain."""
        toolchain, opt, aggregates, chain = map(self.spelt, Variant._fields, words)
        return Variant(toolchain, opt, Aggregates(aggregates), chain)

    def spelt(self, axis: str, word: str, base: Path | None = None) -> str:
        """As the results spell it. A toolchain joins the study's; a file's path starts at `base`."""
        if axis == "toolchain":
            toolchain = toolchains.resolve(word, self.toolchains, base=base or Path.cwd())
            if self.toolchains.setdefault(toolchain.name, toolchain) != toolchain:
                raise UsageError(f"two toolchains would both be called {toolchain.name!r}; rename a file")
            return toolchain.name
        if axis == "opt":
            return str(choose("optimisation level", "O" + word.lstrip("-oO"), toolchains.OPT_LEVELS))
        if axis == "aggregates":
            return choose("aggregate mode", word, map(str, Aggregates))
        return choose("status", word, map(str, Status)) if axis == "status" else passes.canonical(word)

    def expects(self, benchmark: str, variant: Variant, status: Status) -> bool:
        """Whether a row either has not failed, or has failed as the study says that it will."""
        row = {"benchmark": benchmark, **variant._asdict(), "status": status}
        return not status.is_broken or any(
            all(row[key] in rule[key] for key in rule) for rule in self.expected
        )


def load(
    study: str | os.PathLike[str] | None, overrides: Mapping[str, object], options: Options | None = None
) -> Study:
    """A study by name or file, with the matrix keys and `arch` in `overrides` replacing its own.

    Without one, the benchmarks in `overrides` get the usual variants; without those too, it is `default`.
    """
    given = {key: value for key, value in overrides.items() if value is not None and value != []}
    if study is None and "benchmarks" in given:
        return _Reader(None, given, options).read({})
    path = _located("default" if study is None else study)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None
    if not document:
        raise UsageError(f"{path} is empty")
    return _Reader(path, given, options).read(document)


def architecture(typed: str) -> str:
    match = re.fullmatch(r"(?:sm_?)?(\d{2,3})([af]?)", typed.strip().lower())
    if not match or int(match[1]) < targets.number(toolchains.OLDEST_ARCH):
        raise UsageError(f"the architecture must be {toolchains.OLDEST_ARCH} or a later one, not {typed!r}")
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
    def __init__(self, path: Path | None, overrides: Mapping[str, object], options: Options | None) -> None:
        self.study, self.path, self.overrides = Study(), path, overrides
        self.base = path.parent if path else Path.cwd()
        self.finder = Finder(self.base, options)

    def read(self, document: Mapping[str, object]) -> Study:
        study = self.study
        with self._naming_the_file():
            top = _table("key", document, _File)
            matrices = [_table("key of [[variants]]", own, _Variants) for own in top.variants or [{}]]
            for plugin in _listed("plugins", top.plugins):
                passes.load(self.base / plugin)
            if isinstance(top.toolchains, dict):
                study.toolchains = {
                    n: toolchains.define(n, entry, self.base) for n, entry in top.toolchains.items()
                }
            elif top.toolchains:  # the plural is an easy slip for the list
                top.toolchain = top.toolchains
        for matrix in matrices:
            self._add(matrix, top)
        with self._naming_the_file():
            study.expected = [self._rule(_table("key of [[expect]]", rule, _Rule)) for rule in top.expect]
            if not study.benchmarks:
                raise UsageError("there is no benchmark to build")
            if top.baseline and self.overrides.keys() <= {"arch"}:
                self._check_baseline(top.baseline)
        with self._naming_the_file(unless="arch"):
            if arch := self.overrides.get("arch", top.arch):
                study.arch = architecture(str(arch))
        # With other variants than the study's, its baseline may not be among them.
        baseline = None if self.overrides.keys() & set(Variant._fields) else top.baseline
        study.about = About(self.path.stem if self.path else "", top.description, baseline, top.measure)
        study.seed = top.seed
        return study

    @contextmanager
    def _naming_the_file(self, unless: str = "") -> Iterator[None]:
        """A mistake is the file's, unless it lies in a value that the caller has replaced."""
        try:
            yield
        except UsageError as error:
            if not self.path or unless in self.overrides:
                raise
            raise UsageError(f"{self.path}: {error}") from None

    def _add(self, matrix: _Variants, top: _Matrix) -> None:
        def value(key: str, usual: object) -> object:
            choices = self.overrides.get(key), getattr(matrix, key), getattr(top, key), usual
            return next(choice for choice in choices if choice is not None)

        with self._naming_the_file(unless="benchmarks"):
            selectors = _listed("benchmarks", value("benchmarks", "all"))
            finder = self._finder_for(matrix)
            if "benchmarks" in self.overrides:
                benchmarks = Finder(Path.cwd(), finder.options).find(selectors)
            else:
                excluded = {b.name for b in finder.find(_listed("exclude", value("exclude", [])))}
                benchmarks = [b for b in finder.find(selectors) if b.name not in excluded]
            if matrix.simd:
                benchmarks = list(map(with_simd, benchmarks))
            if matrix.label:
                benchmarks = [replace(b, name=f"{b.name}@{matrix.label}") for b in benchmarks]
                if any(self.study.benchmarks.get(b.name, b) != b for b in benchmarks):
                    raise UsageError(f"the label {matrix.label!r} stands for two different settings")

        @cache
        def variants(*usual: str) -> list[Variant]:
            axes = []
            for axis, own in zip(Variant._fields, usual, strict=True):
                with self._naming_the_file(unless=axis):
                    axes.append(self._values(axis, value(axis, own)))
            _refuse_beyond_limit(prod(map(len, axes)))
            return [Variant(name, opt, Aggregates(mode), chain) for name, opt, mode, chain in product(*axes)]

        wanted = [variants(*_usual_axes(benchmark)) for benchmark in benchmarks]
        _refuse_beyond_limit(sum(map(len, [*wanted, *self.study.variants.values()])))
        for benchmark, own in zip(benchmarks, wanted, strict=True):
            self.study.add(benchmark, own)

    def _finder_for(self, matrix: _Variants) -> Finder:
        if matrix.flags is None and matrix.args is None and not matrix.simd:
            return self.finder
        if not matrix.label:
            raise UsageError(
                "[[variants]] with `flags`, `args` or `simd` need a `label`, which names their rows"
            )
        typed, own = self.finder.options, Options.typed(matrix.flags, matrix.args)
        options = replace(typed, flags=(*typed.flags, *own.flags))
        return Finder(
            self.base, options if own.args is None else replace(options, args=own.args, time_args=None)
        )

    def _values(self, axis: str, given: object) -> list[str]:
        words = [word.strip() for item in _listed(axis, given) for word in item.split(",") if word.strip()]
        if not words:
            raise UsageError(f"{axis} names nothing")
        base = None if axis in self.overrides else self.base
        return list(dict.fromkeys(self.study.spelt(axis, word, base) for word in words))

    def _check_baseline(self, baseline: str) -> None:
        """Tables fall back on clang where the rows lack the study's baseline, which would hide a slip."""
        variants = [variant._asdict() for own in self.study.variants.values() for variant in own]
        for axis, equals, word in (part.rpartition("=") for part in baseline.split(",") if part.strip()):
            axes = [choose("baseline column", axis, Variant._fields)] if equals else Variant._fields
            choose("baseline", word, dict.fromkeys(str(own[axis]) for own in variants for axis in axes))

    def _rule(self, entry: _Rule) -> dict[str, list[str]]:
        given = {key: value for key, value in structs.asdict(entry).items() if value is not None}
        rule = {key: self._values(key, value) for key, value in given.items() if key != "benchmark"}
        if "status" not in rule:
            raise UsageError('[[expect]] needs a status, such as "wrong"')
        if Status.ERROR in rule["status"]:
            raise UsageError("[[expect]] cannot name `error`, which is never a compiler's doing")
        if "benchmark" in given:
            names = _listed("benchmark", entry.benchmark)
            others = self.finder.find(name for name in names if name not in self.study.benchmarks)
            rule["benchmark"] = names + [benchmark.name for benchmark in others]
        return rule


def _usual_axes(benchmark: Benchmark) -> tuple[str, ...]:
    """The aggregate modes need a source of kernels to work on."""
    if benchmark.program:
        is_clangs_too = benchmark.program.model is not Model.OPENACC and not benchmark.suffix.startswith(".f")
        return "gcc,clang" if is_clangs_too else "gcc", "O2", "default", "none"
    modes = "default" if benchmark.suffix in (".ll", ".ptx") else ",".join(Aggregates)
    return ",".join(toolchains.usual(benchmark.suffix)), "O2", modes, "none"


def _refuse_beyond_limit(rows: int) -> None:
    if rows > MAX_ROWS:
        raise UsageError(f"this would be {rows:,} rows, and the limit is {MAX_ROWS:,}")


def _table(what: str, table: Mapping[str, object], kind: type[Table]) -> Table:
    """Keys may be in any letter case, and a misspelt one gets the nearest match."""
    try:
        return msgspec.convert(
            {choose(what, key, kind.__struct_fields__): v for key, v in table.items()}, kind
        )
    except msgspec.ValidationError as error:
        raise UsageError(str(error).replace("`$.", "`")) from None


def _listed(what: str, value: object) -> list[str]:
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    if not all(isinstance(item, str | os.PathLike | int) for item in items):
        raise UsageError(f"{what} must be a name or a list of names, not {value!r}")
    return [str(item) for item in items]
