"""A benchmark: one C kernel, and the case.py that gives its inputs and expected outputs."""

from __future__ import annotations

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ptxlab.benchmarks.case import Case, poisoning
from ptxlab.benchmarks.sources import Sources
from ptxlab.errors import CompileError, Error, UsageError

# Two blocks, and like TIME_SIZE a power of two: a case that suits one size then suits the other.
CHECK_SIZE = 512
# A kernel that only streams its data then runs for some 25 µs on an H100.
TIME_SIZE = 1 << 23
_SWEPT = re.compile(r"[\w.+-]+")


@dataclass(frozen=True)
class Benchmark:
    """`family` is the folder's name, and `name` adds the value of a sweep: `table@256`."""

    name: str
    family: str
    sources: Sources
    defines: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    tags: tuple[str, ...] = ()
    check_size: int = CHECK_SIZE
    time_size: int = TIME_SIZE

    @property
    def has_case(self) -> bool:
        return self.sources.case is not None

    def case(self, n: int, seed: int) -> Case:
        """Run the benchmark's own code. Whatever goes wrong there is a CompileError with the line."""
        with _running(self.sources, self.family) as module:
            if not callable(getattr(module, "case", None)):
                raise UsageError("it must define case(n, rng)")
            case = module.case(n, np.random.default_rng(seed), **self.defines)
            if not isinstance(case, Case):
                raise UsageError(f"case() must return a ptxlab.Case, not {type(case).__name__}")
            return case


def read(path: Path) -> list[Benchmark]:
    """The benchmark in a folder, or one for each value of its sweep. A bare C file has no case."""
    path = path.resolve()
    if path.is_file() and path.name not in ("kernel.c", "case.py"):
        if path.suffix.lower() != ".c":
            raise UsageError(f"{path} is neither a C file nor a benchmark's folder")
        return [Benchmark(path.stem, path.stem, Sources.gather(path, with_case=False))]
    folder = path.parent if path.is_file() else path
    if not (folder / "kernel.c").is_file():
        raise UsageError(f"{folder} is not a benchmark: it has no kernel.c")
    plain = Benchmark(folder.name, folder.name, Sources.gather(folder / "kernel.c", with_case=True))
    try:
        return _described(plain) if plain.has_case else [plain]
    except CompileError:  # its rows will say why, when they run the case
        return [plain]


def _described(plain: Benchmark) -> list[Benchmark]:
    with _running(plain.sources, plain.family) as module:
        settings = _settings(module)
    sweep = settings.pop("sweep")
    one = replace(plain, **settings)
    swept = [(key, value) for key, values in sweep.items() for value in dict.fromkeys(values)]
    return [replace(one, name=f"{one.name}@{value}", defines={key: value}) for key, value in swept] or [one]


def _settings(module: ModuleType) -> dict[str, Any]:
    tags, sweep = getattr(module, "TAGS", ()), getattr(module, "SWEEP", {})
    sizes = {name.lower(): getattr(module, name, globals()[name]) for name in ("CHECK_SIZE", "TIME_SIZE")}
    for name, size in sizes.items():
        if not isinstance(size, int | np.integer) or size < 1:
            raise UsageError(f"{name.upper()} must be a positive whole number, not {size!r}")
    lists = [list(values) for values in sweep.values()] if isinstance(sweep, dict) else [[]]
    plain = all(isinstance(v, int | float | str) and _SWEPT.fullmatch(str(v)) for part in lists for v in part)
    if len(lists) > 1 or not all(lists) or not plain:
        raise UsageError("SWEEP must give one name a list of numbers or words, as in dict(BYTES=[8, 64])")
    return {name: int(size) for name, size in sizes.items()} | {
        "description": (module.__doc__ or "").strip().partition("\n")[0],
        "tags": (tags,) if isinstance(tags, str) else tuple(map(str, tags)),
        "sweep": sweep,
    }


@contextmanager
def _running(sources: Sources, family: str) -> Iterator[ModuleType]:
    """case.py as a module that can import its neighbours, all forgotten afterwards."""
    with poisoning(), sources.unpacked() as root:
        path = root / str(sources.case)
        module = sys.modules["ptxlab_case"] = ModuleType("ptxlab_case")
        module.__file__ = str(path)
        before = set(sys.modules)
        sys.path.insert(0, str(path.parent))
        try:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            _settings(module)
            yield module
        except (Exception, SystemExit) as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
            where = "".join(f", line {line}" for line in lines[-1:])
            cause = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            raise CompileError(f"{family}/case.py{where}: {cause.replace(f'{root}/', '')}") from error
        finally:
            sys.path.remove(str(path.parent))
            sys.path_importer_cache.pop(str(path.parent), None)
            for name in sys.modules.keys() - before:
                if str(getattr(sys.modules[name], "__file__", "")).startswith(str(root)):
                    del sys.modules[name]
