"""ptxlab.json, in each format that has been released.

The rows are a table with a line for each, so that a change reads well in a diff. A long value that many rows
have in common stands once under `shared`, and the rows hold its index.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import repeat
from operator import itemgetter

import msgspec
from msgspec import Struct, structs

from ptxlab.benchmarks.programs import ProgramSettings
from ptxlab.errors import Status
from ptxlab.ptx import collector
from ptxlab.results.records import (
    FIGURE_COLUMNS,
    FIGURE_TYPES,
    Failure,
    Figures,
    PassReport,
    Row,
    Stage,
    Unchecked,
    Variant,
)
from ptxlab.signature import Signature

FORMAT = 2
Cells = dict[str, object]
Table = dict[str, Sequence[object]]

# The type of each column that is shared.
_SHARED: dict[str, object] = {
    **dict.fromkeys(
        ("commands", "compiler", "compiler_id", "assembler", "warnings", "libraries", "printed"), str
    ),
    "signatures": tuple[Signature, ...],
    "reports": tuple[PassReport, ...],
}
_SHARED_IN_FORMAT_1: dict[str, object] = dict.fromkeys(
    ("commands", "signature", "pass_report", "compiler", "compiler_id", "assembler"), str
)
# The column that shows whether a stage's figures are there.
_TELLTALES = {stage: next(iter(columns)) for stage, columns in FIGURE_COLUMNS.items()}
_FIGURE_NAMES = frozenset().union(*FIGURE_COLUMNS.values())
_variant_of = itemgetter(*Variant._fields)
_NOT_STORED = ("figures", "kernels", "ptx", "sass", "attachments")


class StoredBenchmark(Struct, frozen=True, omit_defaults=True):
    """A benchmark's settings, and its `files` below `folder`."""

    family: str
    defines: dict[str, bool | int | float | str]
    description: str
    tags: tuple[str, ...]
    check_size: int
    time_size: int
    seed: int
    folder: str
    files: tuple[str, ...]
    kernel: str
    digest: str
    outside: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    program: ProgramSettings | None = None
    lacks_reference: bool = False

    @property
    def paths(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self.files]


class About(Struct, frozen=True):
    """The study of the last build."""

    name: str = ""
    description: str = ""
    baseline: str | None = None
    measure: bool = True


class Manifest(Struct, frozen=True):
    rows: list[Row]
    benchmarks: dict[str, StoredBenchmark]
    study: About
    provenance: dict[str, str]


class NewerFormat(ValueError):
    """A manifest from a later ptxlab."""


class _Version(Struct):
    format: int


class _Stored(_Version):
    provenance: dict[str, str]
    study: About
    benchmarks: dict[str, StoredBenchmark]
    shared: list[object]
    columns: list[str]
    rows: list[list[object]]


def figure_cells(figures: Figures) -> Cells:
    """The figures by their columns' names."""
    cells: Cells = {}
    for record in filter(None, structs.astuple(figures)):
        cells |= vars(record)
    return cells


def encode(manifest: Manifest) -> str:
    table = list(map(_cells, manifest.rows))
    columns = list(dict.fromkeys(name for cells in table for name in cells))
    shared: dict[bytes, int] = {}

    def cell(name: str, value: object) -> object:
        if name not in _SHARED or value is None:
            return value
        if name == "signatures" and isinstance(value, tuple):
            value = list(map(as_json, value))
        return shared.setdefault(msgspec.json.encode(value), len(shared))

    def lines(items: list[bytes]) -> str:
        return "[\n" + b",\n".join(items).decode() + "\n]"

    as_json = cache(Signature.to_json)
    rows = [msgspec.json.encode([cell(name, cells.get(name)) for name in columns]) for cells in table]
    head = {"format": FORMAT, **{n: getattr(manifest, n) for n in ("provenance", "study", "benchmarks")}}
    parts = {name: json.dumps(msgspec.to_builtins(value), indent=1) for name, value in head.items()}
    parts |= {"shared": lines(list(shared)), "columns": json.dumps(columns), "rows": lines(rows)}
    return "{\n" + ",\n".join(f'"{name}": {part}' for name, part in parts.items()) + "\n}\n"


@collector.paused()
def decode(text: bytes) -> Manifest:
    """Raises ValueError or LookupError for a text that is no manifest."""
    document = json.loads(text)
    if (format := msgspec.convert(document, _Version).format) > FORMAT:
        raise NewerFormat(format)
    stored = msgspec.convert(document, _Stored)
    types = _SHARED if format == FORMAT else _SHARED_IN_FORMAT_1
    by_column = zip(*stored.rows, strict=True)
    table: Table = dict(zip(stored.columns, by_column, strict=True)) if stored.rows else {}

    def shared(name: str, index: int | None) -> object:
        return None if index is None else msgspec.convert(stored.shared[index], types[name])

    table |= {name: list(map(cache(partial(shared, name)), table[name])) for name in types if name in table}
    stages = [_records(table, stage) for stage in Figures.__struct_fields__]
    names = [name for name in table if name not in _FIGURE_NAMES or format < FORMAT]
    rest = map(partial(_present, names), zip(*(table[name] for name in names), strict=True))
    cells = rest if format == FORMAT else map(_from_format_1, rest)
    rows = msgspec.convert(list(map(_row, cells, map(Figures, *stages))), list[Row])
    return Manifest(rows, stored.benchmarks, stored.study, stored.provenance)


def _present(names: list[str], values: tuple[object, ...]) -> Cells:
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _records(table: Table, stage: str) -> Iterator[object]:
    """Each row's figures from one stage, or None. Rows with the same figures share a record."""
    names = [name for name in FIGURE_COLUMNS[stage] if name in table]
    if names[:1] != [_TELLTALES[stage]]:
        return repeat(None)

    @cache
    def record(*values: object) -> object:
        return None if values[0] is None else msgspec.convert(_present(names, values), FIGURE_TYPES[stage])

    return map(record, *(table[name] for name in names))


def _cells(row: Row) -> Cells:
    result = row.result
    own = {name: value for name, value in structs.asdict(result).items() if value and name not in _NOT_STORED}
    if result.hazards is not None:
        own["hazards"] = result.hazards
    if result.kernels != _implied_kernels(result.signatures, result.figures):
        own["kernels"] = result.kernels
    rest = {
        name: value
        for name, value in structs.asdict(row).items()
        if name not in ("variant", "result") and value is not None
    }
    return {
        "benchmark": row.benchmark,
        **row.variant._asdict(),
        **rest,
        **own,
        **figure_cells(result.figures),
    }


def _implied_kernels(signatures: tuple[Signature, ...], figures: Figures) -> dict[str, Figures]:
    """The figures of a row with one kernel are that kernel's, and are stored once."""
    return {signature.name: figures for signature in signatures}


def _row(cells: Cells, figures: Figures) -> Cells:
    """A Row and its Result each take from the cells those that they have fields for."""
    signatures = cells.get("signatures", ())
    assert isinstance(signatures, tuple)
    result = {"kernels": _implied_kernels(signatures, figures), **cells, "figures": figures}
    return {**cells, "variant": _variant_of(cells), "result": result}


def _from_format_1(cells: Cells) -> Cells:
    """Format 1 had one kernel, no `unchecked`, and sentences where there are records now."""
    status, detail = Status(str(cells["status"])), str(cells.get("detail", ""))
    if status is Status.OK and "checked_on" in cells:
        cells["note"] = detail
    elif status is Status.OK:
        why = Unchecked.CANNOT_RUN if detail.startswith("not run on") else Unchecked.NOT_ASKED
        cells["failure"] = Failure.unchecked(why if "run_key" in cells else Unchecked.NO_CASE, detail)
    else:
        reached = {"registers": Stage.CHECK, "ptx_instructions": Stage.ASSEMBLE, "kernel": Stage.PASSES}
        stage = next((stage for column, stage in reached.items() if column in cells), Stage.COMPILE)
        cells["failure"] = Failure(stage, status, detail)
    if "signature" in cells:
        cells["signatures"] = _signatures_of_format_1(cells["signature"])
    reports = re.finditer(
        r"([\w.-]+): (\d+) changed(?: \((.*?)\)(?=; [\w.-]+: \d+ changed|$))?",
        str(cells.get("pass_report", "")),
    )
    cells["reports"] = [
        PassReport(
            r[1],
            int(r[2]),
            {why: int(n) for n, why in re.findall(r"(\d+) left: (.*?)(?=, \d+ left: |$)", r[3] or "")},
        )
        for r in reports
    ]
    if flags := re.search(
        r" -O[0-3s] (?!-[Sc] )(.*?) -[Sc] ", str(cells.get("commands", "")).partition("\n")[0]
    ):
        cells["compiler_flags"] = flags[1]
    return cells


@cache
def _signatures_of_format_1(text: str) -> tuple[Signature]:
    return (msgspec.json.decode(text, type=Signature),)
