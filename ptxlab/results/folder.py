"""A results folder. Nothing here executes what it reads.

ptxlab.json                      the format's version, provenance, benchmarks and rows; see manifest.py
code/<benchmark>/<hash>.ptx      each row's PTX, and .sass its machine code
code/<hash>.bin                  a program's binary, and what it needs to run
sources/<benchmark>-<hash>/      kernel.c, case.py and what they name
code.tar.xz                      in a packed folder, code/ and sources/; see contents.py
times/<benchmark>.json           see times.py

Files are named by their content and the manifest is replaced last, so a folder is whole at every moment.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ptxlab.benchmarks import sources
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.errors import UsageError
from ptxlab.files import digest, locked, write_atomically
from ptxlab.results import manifest
from ptxlab.results.contents import Contents
from ptxlab.results.manifest import About, Manifest, StoredBenchmark
from ptxlab.results.records import Row

MANIFEST = "ptxlab.json"
_LOCK = ".ptxlab.lock"


@dataclass
class Folder:
    path: Path
    rows: list[Row] = field(default_factory=list)
    benchmarks: dict[str, StoredBenchmark] = field(default_factory=dict)
    study: About = field(default_factory=About)
    provenance: dict[str, str] = field(default_factory=dict)
    _text: bytes = field(default=b"", init=False, repr=False, compare=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str], earlier: Folder | None = None) -> Folder:
        """`earlier` is what the same path gave before, and stands unless the manifest has changed."""
        path = Path(path).expanduser()
        file = path / MANIFEST
        if not file.is_file():
            raise UsageError(f"{path} is not a results folder: it has no {MANIFEST}")
        try:
            text = file.read_bytes()
            if earlier and earlier._text == text:
                return earlier
            stored = manifest.decode(text)
        except manifest.NewerFormat as format:
            raise UsageError(
                f"{path} is in format {format}; upgrade ptxlab, which reads up to {manifest.FORMAT}"
            ) from None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{file} is damaged, or is not ptxlab's: {error!r}") from None
        folder = cls(path, stored.rows, stored.benchmarks, stored.study, stored.provenance)
        folder._text = text
        return folder

    def save(self) -> None:
        text = manifest.encode(Manifest(self.rows, self.benchmarks, self.study, self.provenance))
        write_atomically(self.path / MANIFEST, text)

    @property
    def contents(self) -> Contents:
        return Contents(self.path)

    def files(self) -> set[str]:
        """What the manifest refers to."""
        code = {name for row in self.rows for name in (row.ptx_file, row.sass_file) if name}
        code.update(name for row in self.rows for name in (row.attachment_files or {}).values())
        return code.union(*(benchmark.paths for benchmark in self.benchmarks.values()))

    def with_rows(self, rows: list[Row]) -> Folder:
        """With these rows alone, and their benchmarks."""
        names = dict.fromkeys(row.benchmark for row in rows)
        return replace(self, rows=rows, benchmarks={name: self.benchmarks[name] for name in names})

    def copy_to(self, path: Path) -> Folder:
        """The rows with their code and sources, but not their times."""
        copy = replace(self, path=path)
        copy.contents.add({name: self.contents.read(name) for name in self.files()})
        if self.contents.is_packed:
            copy.contents.pack(self.files())
        copy.save()
        return copy

    def ptx(self, row: Row) -> str:
        return self._code(row, row.ptx_file, "PTX")

    def sass(self, row: Row) -> str:
        return self._code(row, row.sass_file, "SASS")

    def attachment(self, row: Row, name: str) -> bytes:
        """One of the row's `attachment_files`, such as a program's binary."""
        file = (row.attachment_files or {})[name]
        if code_name(content := self.contents.read(file)) != PurePosixPath(file).stem:
            raise UsageError(f"{self.path / file} was edited after the build; build again")
        return content

    def benchmark(self, name: str) -> Benchmark:
        known = self.benchmarks[name]
        if any(PurePosixPath(file).is_absolute() for file in known.files):
            raise UsageError(f"{self.path / MANIFEST} names a source outside the folder")
        files = {
            file: sources.normalised(self.path / path, self.contents.read(path))
            for file, path in zip(known.files, known.paths, strict=True)
        }
        found = sources.Sources(files, known.kernel)
        if found.digest != known.digest:
            raise UsageError(f"{self.path / known.folder} was edited after the build; build again")
        settings = known.defines, known.description, known.tags, known.check_size, known.time_size
        return Benchmark(
            name,
            known.family,
            found,
            *settings,
            known.flags,
            known.program,
            outside=known.outside,
            lacks_reference=known.lacks_reference,
        )

    def _code(self, row: Row, name: str | None, kind: str) -> str:
        if name is None:
            raise UsageError(f"{row.name} has no {kind}: {row.result.status}")
        text = self.contents.read(name).decode("utf-8-sig", "replace").replace("\r\n", "\n")
        if code_name(text) != PurePosixPath(name).stem:
            raise UsageError(f"{self.path / name} was edited after the build; build again")
        return text


def code_name(text: str | bytes) -> str:
    return digest(text)[:12]


@contextmanager
def changing(path: Path, earlier: Folder | None = None) -> Iterator[Folder]:
    """The folder, or a new empty one, which no other process changes meanwhile."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot use {path} as a results folder: {error.strerror}") from None
    with locked(path / _LOCK):
        if not (path / MANIFEST).exists():
            Folder(path).save()
        yield Folder.open(path, earlier)


def pack(path: str | os.PathLike[str], undo: bool = False) -> None:
    """Pack a results folder's code and sources into one archive, which ptxlab then reads and writes in place.

    With `undo`, they become loose files again.
    """
    with changing(Folder.open(path).path) as folder:
        if undo:
            folder.contents.unpack()
        else:
            folder.contents.pack(folder.files())
