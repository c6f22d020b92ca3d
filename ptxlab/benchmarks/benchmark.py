"""A benchmark: kernels with the case.py that launches them, or a whole program that launches its own."""

from __future__ import annotations

import hashlib
import os
import pickle
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from types import ModuleType
from uuid import uuid4

import numpy as np

from ptxlab.benchmarks import case_file, programs
from ptxlab.benchmarks.case import BadCase, Case, is_without_reference
from ptxlab.benchmarks.options import Options
from ptxlab.benchmarks.programs import Expect, Model, ProgramSettings, gathering
from ptxlab.benchmarks.sources import CASE, KERNEL_SUFFIXES, Sources, files_called, kernel_in
from ptxlab.errors import UsageError
from ptxlab.files import digest

# Two blocks, and like TIME_SIZE a power of two: a case that suits one size then suits the other.
CHECK_SIZE = 512
# A kernel that only streams its data then runs for some 25 µs on an H100.
TIME_SIZE = 1 << 23
_SWEPT = re.compile(r"[\w.+-]+")

Defines = dict[str, bool | int | float | str]


@dataclass(frozen=True)
class Benchmark:
    """`family` is the folder's name, and `name` adds the value of a sweep: `table@256`."""

    name: str
    family: str
    sources: Sources
    defines: Defines = field(default_factory=dict)
    description: str = ""
    tags: tuple[str, ...] = ()
    check_size: int = CHECK_SIZE
    time_size: int = TIME_SIZE
    flags: tuple[str, ...] = ()  # for every compiler; their paths start at the source's folder
    program: ProgramSettings | None = None
    home: Path | None = None  # the user's folder, for one that was not read from a results folder
    # `surveyed` fills these in: a hash of each file that case.py reads from elsewhere, and one of its cases.
    outside: tuple[str, ...] = ()
    cases_digest: str = ""
    lacks_reference: bool = False  # whether its rows are held to one another

    @property
    def has_case(self) -> bool:
        return self.sources.case is not None and not self.program

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.sources.kernel).suffix.lower()

    def cases(self, n: int, seed: int) -> list[Case]:
        """The launches, from a copy of the benchmark's own code. Whatever goes wrong there is a BadCase."""
        with self.sources.unpacked() as root:
            return self._cases(root / str(self.sources.case), n, seed)

    def surveyed(self, seed: int) -> Benchmark:
        """With what one run of case.py in its own folder shows: the files it needs, and what it makes."""
        if not self.has_case or not self.home:
            return self
        files, cases = set[Path](), list[Case]()
        with case_file.noting_reads(files), suppress(BadCase):  # its rows will say why
            cases = self._cases(self.home / CASE, self.check_size, seed)
        own = {file for file in files if file.is_relative_to(self.home)}
        sources = self.sources.including(self.home, own)
        outside = sorted(map(_hashed, files - own - sources.paths(self.home)))
        found = replace(self, sources=sources, outside=tuple(outside))
        if not cases:
            return found
        return replace(found, cases_digest=digest_of(cases), lacks_reference=is_without_reference(cases))

    def _cases(self, path: Path, n: int, seed: int) -> list[Case]:
        with case_file.running(self.sources.files[str(self.sources.case)], path, self.family) as module:
            _described(self, module)
            if not callable(getattr(module, "case", None)):
                raise UsageError("it must define case(n, rng)")
            given = module.case(n, np.random.default_rng(seed), **self.defines)
            cases = list(given) if isinstance(given, list | tuple) and given else [given]
            for case in cases:
                if not isinstance(case, Case):
                    raise UsageError(
                        f"case() must return a ptxlab.Case or a list of them, not {type(case).__name__}"
                    )
            return cases


def digest_of(cases: list[Case]) -> str:
    """A hash of every value in the cases, wherever it came from. Cases that have none never match."""
    try:
        return digest(pickle.dumps(cases))
    except (pickle.PicklingError, TypeError, AttributeError):
        return uuid4().hex


def _hashed(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read(path: Path, options: Options) -> list[Benchmark]:
    """The benchmark that a folder or a file is, or one for each value of its sweep; none if it is neither.

    A file of kernels on its own has no case.
    """
    path = path.resolve()
    if (
        path.is_file()
        and (path.name == CASE or path == kernel_in(path.parent))
        and (path.parent / CASE).is_file()
    ):
        path = path.parent
    kernel = kernel_in(path) if path.is_dir() else path
    has_case = path.is_dir() and kernel and (path / CASE).is_file()
    if not has_case and (program := programs.read(path, options)):
        return [_program(path, program)]
    _refuse_unused_case(path if path.is_dir() else path.parent)
    if kernel is None:
        return []
    plain = of_kernels(kernel, options, with_case=kernel.stem.lower() == "kernel")
    if case := plain.sources.case:
        # The rows of a case.py that fails will say why, when they run it.
        with (
            suppress(BadCase),
            case_file.running(plain.sources.files[case], kernel.with_name(CASE), plain.family) as module,
        ):
            return _described(plain, module)
    return [plain]


def _refuse_unused_case(folder: Path) -> None:
    """A misnamed file would leave the kernels unchecked."""
    for file in files_called(folder, CASE):
        if not (folder / CASE).is_file():
            raise UsageError(f"{file} must be called {CASE}")
        if not kernel_in(folder) and b"ptxlab" in file.read_bytes():
            raise UsageError(
                f"{file} needs its source beside it, under the name kernel.c, kernel.cu or the like"
            )


def of_kernels(file: Path, options: Options, with_case: bool) -> Benchmark:
    """With the headers that the flags lead to, and with the flags' paths starting at the file's folder."""
    if file.suffix.lower() not in KERNEL_SUFFIXES:
        hint = "; a study goes after --study" if file.suffix.lower() == ".toml" else ""
        raise UsageError(
            f"{file} is not a program, nor a file of kernels ({', '.join(KERNEL_SUFFIXES)}){hint}"
        )
    words = list(gathering.flag_words(options.flags, [Path.cwd(), file.parent]))
    gatherer = gathering.Gatherer(file.parent, words)
    if gatherer.searched or gatherer.forced:
        gatherer.add_code([file, *gatherer.forced])
    flags = (w if isinstance(w, str) else w[0] + os.path.relpath(w[1], file.parent) for w in words)
    name = file.parent.name if file.stem.lower() == "kernel" else file.stem
    sources = Sources.gather(file, with_case, gatherer.paths)
    return Benchmark(name, name, sources, flags=tuple(flags), home=file.parent)


def _program(path: Path, program: programs.Program) -> Benchmark:
    name = path.name if path.is_dir() else path.parent.name if path.suffix.lower() == ".toml" else path.stem
    settings = program.settings
    return Benchmark(
        name, name, program.sources, description=program.description, tags=program.tags, flags=program.flags,
        program=settings, lacks_reference=settings.model is Model.CUDA and settings.expect is Expect.OUTPUT,
    )  # fmt: skip


def _described(plain: Benchmark, module: ModuleType) -> list[Benchmark]:
    """With the settings of its case.py."""
    tags, sweep = getattr(module, "TAGS", ()), getattr(module, "SWEEP", {})
    one = replace(
        plain,
        description=(module.__doc__ or "").strip().partition("\n")[0],
        tags=(tags,) if isinstance(tags, str) else tuple(map(str, tags)),
        check_size=_size(module, "CHECK_SIZE", CHECK_SIZE),
        time_size=_size(module, "TIME_SIZE", TIME_SIZE),
    )
    lists = [list(values) for values in sweep.values()] if isinstance(sweep, dict) else [[]]
    words = all(isinstance(v, int | float | str) and _SWEPT.fullmatch(str(v)) for part in lists for v in part)
    if len(lists) > 1 or not all(lists) or not words:
        raise UsageError("SWEEP must give one name a list of numbers or words, as in dict(BYTES=[8, 64])")
    swept = [
        (key, value) for key, values in zip(sweep, lists, strict=True) for value in dict.fromkeys(values)
    ]
    return [replace(one, name=f"{one.name}@{value}", defines={key: value}) for key, value in swept] or [one]


def _size(module: ModuleType, name: str, usual: int) -> int:
    size = getattr(module, name, usual)
    if not isinstance(size, int | np.integer) or size < 1:
        raise UsageError(f"{name} must be a positive whole number, not {size!r}")
    return int(size)
