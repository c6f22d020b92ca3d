"""A benchmark's files as a value, so that what is hashed, compiled, stored and sent away is the same."""

from __future__ import annotations

import ast
import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path, PurePosixPath

from ptxlab.errors import UsageError
from ptxlab.files import digest
from ptxlab.toolchains import tools
from ptxlab.toolchains.languages import SUFFIXES

CASE = "case.py"
# Inputs are meant to come from a seed, and every results folder gets a copy of these files.
MAX_BYTES = 64 << 20
KERNEL_SUFFIXES = tuple(SUFFIXES)
_HEADER_SUFFIXES = (".h", ".cuh", ".hpp")
_CODE_SUFFIXES = (
    *KERNEL_SUFFIXES,
    *_HEADER_SUFFIXES,
    ".hh",
    ".hxx",
    ".inc",
    ".def",
    ".f",
    ".f90",
    ".f95",
    ".f03",
    ".f08",
)
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Sources:
    """`files` by their paths below a common root; `kernel` is the main file's."""

    files: dict[str, bytes]
    kernel: str

    @classmethod
    def gather(cls, kernel: Path, with_case: bool, headers: Iterable[Path] = ()) -> Sources:
        """The kernel's file, the Python beside it, and whatever files these name, however indirectly."""
        folder = kernel.parent
        own_headers = [file for suffix in _HEADER_SUFFIXES for file in sorted(folder.glob(f"*{suffix}"))]
        beside = [folder / CASE, folder / "device.py", *own_headers] if with_case else []
        return cls._with_all_named(kernel, {}, [kernel, *headers, *beside])

    def paths(self, home: Path) -> set[Path]:
        """Where the files came from, if `home` is the kernel's folder."""
        return set(self._located(home))

    def including(self, home: Path, read_by_case: set[Path]) -> Sources:
        """With the files below `home` that a run of case.py has read.

        A data file brings its neighbours of the same type along, since another size may read those.
        """
        found = self._located(home)
        new = sorted(read_by_case - found.keys())
        kinds = sorted({(file.parent, file.suffix) for file in new if file.suffix != ".py"})
        alike = [
            file for folder, suffix in kinds for file in sorted(folder.iterdir()) if file.suffix == suffix
        ]
        visible = [file for file in alike if not file.name.startswith(".")]
        return self._with_all_named(home / PurePosixPath(self.kernel).name, found, new + visible)

    def _located(self, home: Path) -> dict[Path, bytes]:
        root = (home / "kernel").parents[len(PurePosixPath(self.kernel).parts) - 1]
        return {root / name: content for name, content in self.files.items()}

    @classmethod
    def _with_all_named(cls, kernel: Path, found: dict[Path, bytes], pending: list[Path]) -> Sources:
        while pending:
            path = Path(os.path.normpath(pending.pop(0)))
            if path in found or not os.path.isfile(path):  # noqa: PTH113 (a string in a case.py may be any text)
                continue
            if path.stat().st_size + sum(map(len, found.values())) > MAX_BYTES:
                raise UsageError(f"{path} takes its benchmark's files beyond {MAX_BYTES >> 20} MB")
            found[path] = read(path)
            names = _named_by_python(found[path]) if path.suffix == ".py" else _included(found[path])
            pending += [path.parent / name for name in names if not name.startswith("/")]
        root = os.path.commonpath([path.parent for path in found])
        files = {path.relative_to(root).as_posix(): content for path, content in sorted(found.items())}
        return cls(files, kernel.relative_to(root).as_posix())

    @cached_property
    def case(self) -> str | None:
        name = str(PurePosixPath(self.kernel).with_name(CASE))
        return name if name in self.files else None

    @cached_property
    def digest(self) -> str:
        return digest(self.kernel, *self._contents(self.files))

    @cached_property
    def code_digest(self) -> str:
        """Of all that a compiler may read."""
        return digest(self.kernel, *self._contents(name for name in self.files if name != self.case))

    @cached_property
    def case_digest(self) -> str:
        """Of all but the code, whose part in a result is the PTX made from it."""
        return digest(
            *self._contents(name for name in self.files if not name.lower().endswith(_CODE_SUFFIXES))
        )

    def _contents(self, names: Iterable[str]) -> list[str | bytes]:
        return [part for name in sorted(names) for part in (name, self.files[name])]

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        with tools.scratch() as root:
            for name, content in self.files.items():
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                Path(root, name).write_bytes(content)
            yield root


def kernel_in(folder: Path) -> Path | None:
    """The kernel.c, kernel.cu or the like that makes a folder a benchmark.

    IR or PTX beside a source is taken for something made from it.
    """
    found = files_called(folder, *(f"kernel{suffix}" for suffix in KERNEL_SUFFIXES))
    written = [file for file in found if file.suffix.lower() not in (".ll", ".ptx")]
    if len(written) > 1:
        raise UsageError(f"{folder} has both {written[0].name} and {written[1].name}; a benchmark has one")
    return next(iter(found), None)


def files_called(folder: Path, *names: str) -> list[Path]:
    """In any letter case, and in the order of `names`."""
    found = [file for file in sorted(folder.glob("*")) if file.name.lower() in names and file.is_file()]
    return sorted(found, key=lambda file: names.index(file.name.lower()))


def read(path: Path) -> bytes:
    try:
        return normalised(path, path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def normalised(path: Path, content: bytes) -> bytes:
    """Source code is the same whichever line ends and byte-order mark an editor chose. Data is untouched."""
    if path.suffix.lower() not in (*_CODE_SUFFIXES, ".py"):
        return content
    if b"\0" in content:
        raise UsageError(f"{path} holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return b"".join(line + b"\n" for line in content.removeprefix(codecs.BOM_UTF8).rstrip().splitlines())


def _included(content: bytes) -> list[str]:
    return [os.fsdecode(name) for name in _INCLUDE.findall(content)]


def _named_by_python(content: bytes) -> Iterator[str]:
    """Each string, in case it is a data file's name, and the file of each import."""
    with suppress(SyntaxError, ValueError):  # running it will say so
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None) or ""
                for alias in node.names:
                    parts = f"{package}.{alias.name}".strip(".").split(".")
                    for stem in accumulate(parts, lambda folder, part: f"{folder}/{part}"):
                        yield from (f"{stem}.py", f"{stem}/__init__.py")
