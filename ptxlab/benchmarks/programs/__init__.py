"""Whole programs, whose own `main` launches their kernels: finding one, and reading all of it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import structs

from ptxlab.benchmarks.programs import settings
from ptxlab.benchmarks.programs.gathering import Gatherer, Word, flag_words, normal
from ptxlab.benchmarks.programs.guessing import Guesser, is_source
from ptxlab.benchmarks.programs.settings import Expect, ProgramSettings, Written
from ptxlab.benchmarks.sources import CASE, Sources
from ptxlab.errors import UsageError, choose
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.offload.languages import Model, TranslationUnit

__all__ = ["Expect", "Model", "Program", "ProgramSettings", "members", "read"]

_OWN_FLAGS = "-o", "-c", "-S", "-E"
_TUNED = "rtol", "atol", "seconds", "output_bytes"


class Options(Protocol):
    """What the user has typed. The flags follow a program.toml's, and the rest replaces what it says."""

    @property
    def flags(self) -> tuple[str, ...]: ...
    @property
    def args(self) -> tuple[str, ...] | None: ...
    @property
    def time_args(self) -> tuple[str, ...] | None: ...
    @property
    def expect(self) -> str | None: ...


class Program(NamedTuple):
    """`sources.kernel` is the file with the `main`. Paths in `flags` start at the settings' folder."""

    sources: Sources
    settings: ProgramSettings
    flags: tuple[str, ...]
    description: str
    tags: tuple[str, ...]


def read(path: Path, options: Options) -> Program | None:
    """The program that a file, a folder or a program.toml is. Kernels and folders of programs give None."""
    path = path.resolve()
    if path.is_file() and path.name.casefold() == settings.FILE:
        path = path.parent
    whole = path.is_dir()
    if not whole and not (is_source(path) and path.is_file()):
        return None
    file = settings.file_in(path) if whole else None
    if whole and not file and _holds_benchmarks(path):
        return None
    reader = _Reader(
        path if whole else path.parent, settings.load(file) if file else Written(), options, whole
    )
    main = reader.main(None if whole else path)
    if file and not main:
        raise UsageError(f"{file}: no one source has the `main`; list the program's files as `sources`")
    return reader.program(main) if main else None


def members(folder: Path) -> list[Path]:
    """The programs in a folder of several: its files with a `main`, and its folders that have one."""
    guesser = Guesser(Gatherer(folder, ()), (), whole=True)
    mains = [path for path in guesser.sources if guesser.compiled(path).has_main]
    return list(dict.fromkeys(folder / path.relative_to(folder).parts[0] for path in mains))


def _holds_benchmarks(folder: Path) -> bool:
    marks = (CASE, f"*/{CASE}", f"*/{settings.FILE}")
    kernels = [*folder.glob("kernel.c"), *folder.glob("*/kernel.c")]
    ours = any(
        re.search(rb"include\s*[<\"]ptxlab\.h", path.read_bytes()) for path in kernels if path.is_file()
    )
    return ours or any(any(folder.glob(mark)) for mark in marks)


class _Reader:
    def __init__(self, home: Path, written: Written, options: Options, whole: bool) -> None:
        self._home, self._written, self._options = home, written, options
        # A typed path starts where the user stands, as it does for a compiler, or else at the program.
        self._typed = Path.cwd(), home
        self._flags = [
            *flag_words(settings.words(written.flags), [home]),
            *flag_words(options.flags, self._typed),
        ]
        self._gatherer = Gatherer(home, self._flags)
        self._guesser = Guesser(self._gatherer, self._flags, whole)
        self._listed = self._matching("sources", settings.listed(written.sources))
        for path in self._listed:
            if not is_source(path):
                raise UsageError(f"{path} is among the `sources`, and is not C, C++, Fortran or CUDA")

    def _matching(self, key: str, patterns: Sequence[str]) -> list[Path]:
        found: list[Path] = []
        for pattern in patterns:
            exact = normal(self._home / pattern)
            is_pattern = not exact.exists() and not pattern.startswith("/")
            matches = sorted(self._home.glob(pattern)) if is_pattern else [exact]
            if not matches or not matches[0].exists():
                raise UsageError(f"{self._home / settings.FILE}: no file matches {pattern!r} in `{key}`")
            found += map(normal, matches)
        return list(dict.fromkeys(found))

    def main(self, file: Path | None) -> Path | None:
        compiled = self._guesser.compiled
        if file:
            return file if compiled(file).has_main and "ptxlab.h" not in compiled(file).includes else None
        if self._listed:
            return next((path for path in self._listed if compiled(path).has_main), self._listed[0])
        mains = self._guesser.mains()
        return mains[0] if len(mains) == 1 else None

    def program(self, main: Path) -> Program:
        written, guesser, gatherer = self._written, self._guesser, self._gatherer
        if taken := next((flag for flag in self._flags if flag in _OWN_FLAGS), None):
            raise UsageError(f"leave {taken} out of the flags: ptxlab compiles and links the program itself")
        loose = [word for word in self._flags if isinstance(word, tuple) and not word[0]]
        given = [path for _, path in loose if is_source(path)]
        units = guesser.ordered(
            list(dict.fromkeys([*self._listed, *given])) if self._listed else guesser.units(main, given)
        )
        guessed = guesser.model(units)
        model = Model(choose("model", written.model, map(str, Model))) if written.model else guessed
        args, time_args, count_args = self._arguments()
        gatherer.add_code([*units, *gatherer.forced, *guesser.headers])
        named = [path for _, path in loose if path not in given]
        for path in (*named, *self._matching("data", settings.listed(written.data))):
            gatherer.add_data(path)
        layout = gatherer.layout()
        expect = self._options.expect or written.expect or Expect.OUTPUT
        usual = ProgramSettings(
            tuple(TranslationUnit(layout.relative(path), self._language(path, model)) for path in units),
            model,
            layout.folder,
            layout.words(args),
            layout.words(time_args),
            Expect(choose("expectation", expect, map(str, Expect))),
            ignore=settings.listed(written.ignore),
            count_args=None if count_args is None else layout.words(count_args),
        )
        tuned: dict[str, float] = settings.seconds_from_environment()
        tuned |= settings.SINGLE_PRECISION if guesser.uses_single_precision(units) else {}
        tuned |= {key: value for key in _TUNED if (value := getattr(written, key)) is not None}
        flags = [word for word in self._flags if word not in [("", path) for path in given]]
        return Program(
            Sources(layout.files, layout.name(main)),
            structs.replace(usual, **tuned),
            layout.words([*flags, *(("-I", folder) for folder in guesser.implied)]),
            written.description.strip(),
            settings.listed(written.tags),
        )

    def _arguments(self) -> tuple[list[Word], list[Word], list[Word] | None]:
        """For checking, for timing, and for counting where those differ from the timed ones."""
        written, options = self._written, self._options

        def given(typed: tuple[str, ...] | None, own: settings.Words) -> list[Word]:
            if typed is not None:
                return self._gatherer.arguments(typed, self._typed)
            return self._gatherer.arguments(settings.words(own), [self._home])

        typed = options.args if options.time_args is None else options.time_args
        return (
            given(options.args, written.args),
            given(typed, written.args if written.time_args is None else written.time_args),
            given(None, written.count_args) if typed is None and written.count_args is not None else None,
        )

    def _language(self, path: Path, model: Model) -> Language:
        language = self._gatherer.scan(path).language or Language.C
        is_cuda = model is Model.CUDA and Model.CUDA in self._guesser.compiled(path).models
        return Language.CUDA if is_cuda else language
