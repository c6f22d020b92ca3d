"""A results folder: its format, and reading it. Nothing here executes what it reads.

ptxlab.json                      the format's version, provenance, benchmarks and rows
code/<benchmark>/<hash>.ptx      each row's PTX, and .sass its machine code
sources/<benchmark>-<hash>/      kernel.c, case.py and what they name
times/<benchmark>.json           see times.py

Files are named by their content and the manifest is replaced last, so a folder is whole at every moment.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ptxlab.errors import UsageError
from ptxlab.files import digest, write_atomically
from ptxlab.signature import Signature

if TYPE_CHECKING:
    from ptxlab.benchmarks.benchmark import Benchmark

Row = dict[str, Any]

FORMAT = 1
MANIFEST = "ptxlab.json"
KEY = ("benchmark", "toolchain", "opt", "aggregates", "passes")
# Long values that many rows have in common. The manifest lists each once, and rows hold its index.
_SHARED = ("commands", "signature", "pass_report", "compiler", "compiler_id", "assembler")


@dataclass
class Entry:
    """A row on its way into a folder, with the texts that become files."""

    row: Row
    ptx: str
    sass: str
    signature: dict[str, Any] | None


@dataclass
class Folder:
    """`study` holds the name, description, baseline, seed and `measure` of the last build."""

    path: Path
    rows: list[Row] = field(default_factory=list)
    benchmarks: dict[str, dict[str, Any]] = field(default_factory=dict)
    study: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Folder:
        path = Path(path).expanduser()
        manifest = path / MANIFEST
        if not manifest.is_file():
            raise UsageError(f"{path} is not a results folder: it has no {MANIFEST}")
        try:
            stored = json.loads(manifest.read_bytes())
            if stored["format"] > FORMAT:
                raise UsageError(
                    f"{path} is in format {stored['format']}; upgrade ptxlab, which reads {FORMAT}"
                )
            rows = [
                {
                    name: value
                    for name, value in zip(stored["columns"], values, strict=True)
                    if value is not None
                }
                for values in stored["rows"]
            ]
            for row in rows:
                row |= {name: stored["shared"][row[name]] for name in _SHARED if name in row}
            return cls(path, rows, stored["benchmarks"], stored["study"], stored["provenance"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UsageError(f"{manifest} is damaged, or is not ptxlab's: {error!r}") from None

    def save(self) -> None:
        """A line for each row, so that a change reads well in a diff."""
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        shared: dict[str, int] = {}

        def cell(name: str, value: Any) -> Any:
            return shared.setdefault(value, len(shared)) if name in _SHARED and value is not None else value

        def lines(items: list[Any]) -> str:
            return "[\n" + ",\n".join(json.dumps(item, separators=(",", ":")) for item in items) + "\n]"

        rows = lines([[cell(name, row.get(name)) for name in columns] for row in self.rows])
        head = {
            "format": FORMAT,
            "provenance": self.provenance,
            "study": self.study,
            "benchmarks": self.benchmarks,
        }
        parts = {name: json.dumps(value, indent=1) for name, value in head.items()}
        parts |= {"shared": lines(list(shared)), "columns": json.dumps(columns), "rows": rows}
        text = ",\n".join(f'"{name}": {part}' for name, part in parts.items())
        write_atomically(self.path / MANIFEST, f"{{\n{text}\n}}\n")

    def files(self) -> set[str]:
        """What the manifest refers to."""
        code = {row[name] for row in self.rows for name in ("ptx_file", "sass_file") if name in row}
        return code | {f"{b['folder']}/{name}" for b in self.benchmarks.values() for name in b["files"]}

    def inside(self, name: str) -> Path:
        path = (self.path / name).resolve()
        if ".." in PurePosixPath(name).parts or not path.is_relative_to(self.path.resolve()):
            raise UsageError(f"{self.path / MANIFEST} names {name}, which is outside the folder")
        return path

    def ptx(self, row: Row) -> str:
        return self._code(row, "ptx_file")

    def sass(self, row: Row) -> str:
        return self._code(row, "sass_file")

    def signature(self, row: Row) -> Signature:
        return Signature.from_json(json.loads(row["signature"]))

    def benchmark(self, name: str) -> Benchmark:
        from ptxlab.benchmarks import sources
        from ptxlab.benchmarks.benchmark import Benchmark

        known = self.benchmarks[name]
        if any(PurePosixPath(file).is_absolute() for file in known["files"]):
            raise UsageError(f"{self.path / MANIFEST} names a source outside the folder")
        files = {file: sources.read(self.inside(f"{known['folder']}/{file}")) for file in known["files"]}
        found = sources.Sources(files, known["kernel"])
        if found.digest != known["digest"]:
            raise UsageError(f"{self.path / known['folder']} was edited after the build; build again")
        settings = {
            key: known[key] for key in ("family", "defines", "description", "check_size", "time_size")
        }
        return Benchmark(name, sources=found, tags=tuple(known["tags"]), **settings)

    def _code(self, row: Row, column: str) -> str:
        if not isinstance(name := row.get(column), str):
            label = "/".join(row[part] for part in KEY)
            raise UsageError(f"{label} has no {column.removesuffix('_file').upper()}: {row['status']}")
        try:
            text = self.inside(name).read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot read {self.path / name}: {error}; build again") from None
        if code_name(text) != PurePosixPath(name).stem:
            raise UsageError(f"{self.path / name} was edited after the build; build again")
        return text


def code_name(text: str) -> str:
    return digest(text)[:12]


def key(row: Row) -> tuple[str, ...]:
    return tuple(row[column] for column in KEY)
