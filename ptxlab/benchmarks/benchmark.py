"""A benchmark: a C file of kernels, and the case.py that gives their inputs and expected outputs."""

from __future__ import annotations

import hashlib
import pickle
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from uuid import uuid4

import numpy as np

from ptxlab.benchmarks import case_file
from ptxlab.benchmarks.case import BadCase, Case
from ptxlab.benchmarks.sources import CASE, Sources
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
    home: Path | None = None  # the user's folder, for one that was not read from a results folder
    # `surveyed` fills these in: a hash of each file that case.py reads from elsewhere, and one of its cases.
    outside: tuple[str, ...] = ()
    cases_digest: str = ""

    @property
    def has_case(self) -> bool:
        return self.sources.case is not None

    def cases(self, n: int, seed: int) -> list[Case]:
        """The launches, from a copy of the benchmark's own code. Whatever goes wrong there is a BadCase."""
        with self.sources.unpacked() as root:
            return self._cases(root / str(self.sources.case), n, seed)

    def surveyed(self, seed: int) -> Benchmark:
        """With what one run of case.py in its own folder shows: the files it needs, and what it makes."""
        if not self.has_case or not self.home:
            return self
        files, cases_digest = set[Path](), ""
        with case_file.noting_reads(files), suppress(BadCase):  # its rows will say why
            cases_digest = digest_of(self._cases(self.home / CASE, self.check_size, seed))
        own = {file for file in files if file.is_relative_to(self.home)}
        sources = self.sources.including(self.home, own)
        outside = sorted(map(_hashed, files - own - sources.paths(self.home)))
        return replace(self, sources=sources, outside=tuple(outside), cases_digest=cases_digest)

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


def read(path: Path) -> list[Benchmark]:
    """The benchmark in a folder, or one for each value of its sweep. A bare C file has no case."""
    path = path.resolve()
    if path.is_file() and path.name not in ("kernel.c", CASE):
        if path.suffix.lower() != ".c":
            raise UsageError(f"{path} is neither a C file nor a benchmark's folder")
        return [Benchmark(path.stem, path.stem, Sources.gather(path, with_case=False))]
    folder = path.parent if path.is_file() else path
    if not (folder / "kernel.c").is_file():
        raise UsageError(f"{folder} is not a benchmark: it has no kernel.c")
    sources = Sources.gather(folder / "kernel.c", with_case=True)
    plain = Benchmark(folder.name, folder.name, sources, home=folder)
    if sources.case:
        # The rows of a case.py that fails will say why, when they run it.
        with (
            suppress(BadCase),
            case_file.running(sources.files[sources.case], folder / CASE, plain.family) as module,
        ):
            return _described(plain, module)
    return [plain]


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
