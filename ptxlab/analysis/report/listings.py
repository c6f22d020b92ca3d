"""The code behind a page's rows, as one pack for each benchmark. code.js is the reader.

A benchmark's variants have most of their lines in common, so each line is stored once and a listing is a list
of numbers. The reader may set any two rows against each other, so no diff is stored. A file has its `Parts`
instead, and the pack says how the parts of any two files pair up.
"""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Mapping
from html import escape
from typing import TYPE_CHECKING

from ptxlab import ptx
from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST
from ptxlab.analysis.report.packing import Numbering, packed
from ptxlab.analysis.rows import Rows
from ptxlab.analysis.tables.plain import FIGURES
from ptxlab.errors import Error
from ptxlab.ptx import images
from ptxlab.ptx.syntax import highlight
from ptxlab.results.frames import Lab

if TYPE_CHECKING:
    from ptxlab.diagnose.diff.lines import Line
    from ptxlab.diagnose.diff.listing import Parts
    from ptxlab.diagnose.lines.listing import Listing

_CODE_FILE = re.compile(r"\.(?:[ch](?:[ch]|pp|xx|\+\+)?|cuh?|inc|def|f\d*|ll)$", re.IGNORECASE)
_LONGEST_SOURCE = 200_000  # bytes of one file
_NO_RUNTIME = "// The code of the compiler's runtime is left out here. The results folder has all of it."
_FILES = {"PTX": "ptx_file", "SASS": "sass_file"}
_MORE_FIGURES = ("spill_bytes", "dyn_local_bytes")
_FACTS = {
    "detail": "Detail",
    "hazards": "Hazards",
    "warnings": "Warnings",
    "pass_report": "Passes",
    "driver_mismatch": "Driver",
    "commands": "Commands",
}


def by_source(lab: Lab, study: str | os.PathLike[str] | None) -> dict[int, Listing]:
    """For each row that has PTX. This alone, in all of a report, runs compilers."""
    from ptxlab.diagnose.lines.listing import of_rows

    return of_rows(lab.folder, study)


def pack(lab: Lab, rows: Rows, metrics: list[str], sourced: Mapping[int, Listing]) -> str:
    """`rows` are those of one benchmark."""
    # Each runtime picks its own grid for a program, so its figures for one thread do not compare.
    by_thread = "dyn_" if rows.holds("program").any() else ()
    more = (name for name in (*FIGURES, *_MORE_FIGURES) if not name.startswith(by_thread))
    files, figures = _Files(lab), list(dict.fromkeys([*metrics, *more]))
    columns = {name: rows[name] for name in (*_FILES.values(), *_FACTS, *figures, "bottleneck", "sass_hash")}
    described = {}
    for place, index in enumerate(rows.index.tolist()):
        row = {name: values[place] for name, values in columns.items() if values[place] not in (None, "")}
        described[index] = {
            "figures": {
                name: row["bottleneck"] if name == COST else captions.number(row[name])
                for name in figures
                if name in row
            },
            "facts": {title: row[name] for name, title in _FACTS.items() if name in row},
            "hash": row.get("sass_hash"),
            "files": {
                kind: files.add(kind, row[name], index) for kind, name in _FILES.items() if name in row
            },
            "byLine": files.by_line(sourced[index]) if index in sourced else None,
        }
    titles = {name: captions.title_of_values(name) for name in figures}
    source = _source(lab, rows["benchmark"][0])
    return packed({"rows": described, "figures": titles, "source": source, **files.content()})


def _source(lab: Lab, benchmark: str) -> dict[str, object]:
    """The files of code that the folder keeps, the main one first."""
    stored = lab.folder.benchmarks[benchmark]
    named = sorted(zip(stored.files, stored.paths, strict=True), key=lambda pair: pair[0] != stored.kernel)
    try:
        files = {name: lab.folder.contents.read(path) for name, path in named if _CODE_FILE.search(name)}
    except Error as error:
        return {"error": str(error)}
    texts = {
        name: content[:_LONGEST_SOURCE].decode("utf-8-sig", "replace") for name, content in files.items()
    }
    return {"files": [[name, text, len(files[name]) > _LONGEST_SOURCE] for name, text in texts.items()]}


class _Files:
    """The PTX and SASS of one benchmark's rows."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._files: dict[str, dict[str, object]] = {}
        self._lines = Numbering[str]()
        self._parts = Numbering[tuple[int, ...]]()
        self._names = Numbering[tuple[str, str]]()
        self._shapes: dict[tuple[str, ...], tuple[int, str]] = {}
        self._outlines: dict[str, dict[Hashable, tuple[int, Parts]]] = {kind: {} for kind in _FILES}

    def add(self, kind: str, name: str, row: int) -> str:
        """A file that cannot be read costs its own views alone."""
        from ptxlab.diagnose.diff.listing import PtxParts, SassParts

        if name not in self._files:
            file = self._files[name] = {}
            try:
                text = (self._lab.ptx if kind == "PTX" else self._lab.sass)(row)
                parts: Parts
                if kind == "PTX":
                    whole = ptx.parse(text, name)
                    own = images.without_runtime(whole)  # which is fifty times a program's own code
                    text, parts = text if own is whole else f"{_NO_RUNTIME}\n{own}", PtxParts(own)
                else:
                    parts = SassParts(text)
            except Error as error:
                file["error"] = str(error)
            else:
                file["listing"] = [self._lines[line] for line in text.splitlines()]
                outlines = self._outlines[kind]
                file["outline"], _ = outlines.setdefault(parts.outline, (len(outlines), parts))
                file["parts"] = [[part, self._part(lines)] for part, lines in parts.lines.items()]
        return name

    def _part(self, lines: list[Line]) -> int:
        """For each line, the number of its shape and then one for each name in it."""
        numbers = []
        for line in lines:
            shape = (line.shape, *[stem for stem, _ in line.names])
            if shape not in self._shapes:
                self._shapes[shape] = len(self._shapes), line.operation
            numbers.append(self._shapes[shape][0])
            numbers += [self._names[name] for name in line.names]
        return self._parts[tuple(numbers)]

    def by_line(self, code: Listing) -> dict[str, object]:
        groups = [
            [code.title(key), *([self._lines[line] for line in side] for side in group)]
            for key, group in (code.groups().items() if code.source.places else ())
        ]
        return {"groups": groups, "lack": code.source.lack}

    def content(self) -> dict[str, object]:
        return {
            "files": self._files,
            "lines": list(map(_coloured, self._lines)),
            "parts": list(self._parts),
            "shapes": [[operation, *shape] for shape, (_, operation) in self._shapes.items()],
            "pairings": {
                kind: [[old.paired(new) for _, new in own.values()] for _, old in own.values()]
                for kind, own in self._outlines.items()
            },
        }


def _coloured(line: str) -> str:
    pieces = ((escape(text, quote=False), style) for text, style in highlight.spans(line))
    return "".join(f"<i class={style}>{text}</i>" if style else text for text, style in pieces)
