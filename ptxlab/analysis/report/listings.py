"""The code behind a page's rows, packed so that a browser unpacks one benchmark at a time.

A benchmark's variants have most of their lines in common, so each line is stored once and listings and diffs
are lists of its numbers. page.js is the reader.
"""

from __future__ import annotations

import base64
import json
import os
import re
import zlib
from collections.abc import Mapping
from functools import cache
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from ptxlab import ptx
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.pairing import KEY, VARIANT
from ptxlab.diagnose.diff import ptx_diff, sass_diff
from ptxlab.errors import Error, Status
from ptxlab.ptx.syntax import highlight
from ptxlab.results.frames import Lab
from ptxlab.results.manifest import StoredBenchmark

if TYPE_CHECKING:
    from ptxlab.diagnose.lines.listing import Listing

_ABSENT = -1  # on the side of a diff that has no line
_SOURCE = "Source"
_CODE_FILE = re.compile(r"\.(?:[ch](?:[ch]|pp|xx|\+\+)?|cuh?|inc|def|f\d*|ll)$", re.IGNORECASE)
_LONGEST_SOURCE = 200_000  # bytes of one file
_FACTS = {
    "detail": "Detail",
    "warnings": "Warnings",
    "pass_report": "Passes",
    "driver_mismatch": "Driver",
    "commands": "Commands",
}


def by_source(lab: Lab, study: str | os.PathLike[str] | None) -> dict[int, Listing]:
    """For each row that has PTX. This alone, in all of a report, runs compilers."""
    from ptxlab.diagnose.lines.listing import of_rows

    return of_rows(lab.folder, study)


def packed(lab: Lab, baseline: Mapping[str, str], sourced: Mapping[int, Listing]) -> dict[str, object]:
    """`packs` has a string for each benchmark, and `homes` says which of them holds a row."""
    labels, packs, homes = Labels(lab), list[str](), dict[int, int]()
    shown = lab.variants[[*KEY, "status", "sass_hash", "ptx_file", "sass_file", *_FACTS]].astype(object)
    for name, rows in shown.fillna("").groupby("benchmark", sort=False):
        homes |= dict.fromkeys(rows.index, len(packs))
        packs.append(_Pack(lab, labels, rows, sourced).of(baseline, lab.folder.benchmarks[name]))
    return {"packs": packs, "homes": homes}


class _Pack:
    """One benchmark's rows."""

    def __init__(self, lab: Lab, labels: Labels, rows: pd.DataFrame, sourced: Mapping[int, Listing]) -> None:
        self.labels, self.sourced, self.contents = labels, sourced, lab.folder.contents
        self.rows = {row.Index: row for row in rows.itertuples()}
        self.lines: dict[str, int] = {}
        self.coloured: dict[str, int] = {}
        self.views: dict[str, Mapping[str, object]] = {}
        holders = {file: index for index, row in self.rows.items() for file in (row.ptx_file, row.sass_file)}
        self.text = cache(lambda kind, file: (lab.ptx if kind == "PTX" else lab.sass)(holders[file]))
        self.module = cache(lambda file: ptx.parse(self.text("PTX", file), file))

    def of(self, baseline: Mapping[str, str], benchmark: StoredBenchmark) -> str:
        self.views[_SOURCE] = self._source(benchmark)
        keys = {
            index: {column: getattr(row, column) for column in VARIANT} for index, row in self.rows.items()
        }
        indices = {tuple(key.values()): index for index, key in keys.items()}
        rows = {
            index: self._row(index, indices.get(tuple({**key, **baseline}.values()), index))
            for index, key in keys.items()
        }
        content = {
            "description": benchmark.description,
            "rows": rows,
            "views": self.views,
            "lines": list(self.lines),
            "coloured": list(map(_coloured, self.coloured)),
        }
        return base64.b64encode(zlib.compress(json.dumps(content, separators=(",", ":")).encode())).decode()

    def _row(self, index: int, baseline: int) -> dict[str, object]:
        row, base = self.rows[index], self.rows[baseline]
        files = {"PTX": (base.ptx_file, row.ptx_file), "SASS": (base.sass_file, row.sass_file)}
        compared = {kind: pair for kind, pair in files.items() if all(pair) and base is not row}
        tabs = {f"{kind} diff": self._view(kind, *pair) for kind, pair in compared.items()}
        tabs |= {kind: self._view(kind, file) for kind, (_, file) in files.items() if file}
        if index in self.sourced:
            tabs = {"By line": self._by_line(index, self.sourced[index])} | tabs
        tabs[_SOURCE] = _SOURCE
        facts = {title: getattr(row, column) for column, title in _FACTS.items() if getattr(row, column)}
        if base is not row and row.sass_hash and row.sass_hash == base.sass_hash:
            facts = {"SASS": "identical to the baseline's"} | facts
        return {
            "benchmark": row.benchmark,
            "variant": self.labels.variant(row),
            "status": row.status,
            "baseline": self.labels.variant(base) + ("" if base.status == Status.OK else f" ({base.status})"),
            "facts": facts,
            "tabs": tabs,
        }

    def _source(self, benchmark: StoredBenchmark) -> dict[str, object]:
        """The files of code that the folder keeps, the main one first."""
        named = sorted(
            zip(benchmark.files, benchmark.paths, strict=True), key=lambda pair: pair[0] != benchmark.kernel
        )
        try:
            files = {name: self.contents.read(path) for name, path in named if _CODE_FILE.search(name)}
        except Error as error:
            return {"error": str(error)}
        texts = {
            name: content[:_LONGEST_SOURCE].decode("utf-8-sig", "replace") for name, content in files.items()
        }
        return {"files": [[name, text, len(files[name]) > _LONGEST_SOURCE] for name, text in texts.items()]}

    def _by_line(self, index: int, code: Listing) -> str:
        groups = [
            [code.title(key), *([self._numbered(line) for line in side] for side in group)]
            for key, group in (code.groups().items() if code.source.places else ())
        ]
        self.views[key := f"lines|{index}"] = {"groups": groups, "lack": code.source.lack}
        return key

    def _numbered(self, line: str) -> int:
        return self.coloured.setdefault(line, len(self.coloured))

    def _view(self, kind: str, *files: str) -> str:
        """A listing of one file or the diff of two. A file that cannot be read costs its view alone."""
        key = "|".join([kind, *files])
        if key not in self.views:
            try:
                self.views[key] = self._diff(kind, *files) if files[1:] else self._listing(kind, *files)
            except Error as error:
                self.views[key] = {"error": str(error)}
        return key

    def _listing(self, kind: str, file: str) -> dict[str, list[int]]:
        lines = self.text(kind, file).splitlines()
        return {"listing": list(map(self._numbered, lines))}

    def _diff(self, kind: str, old: str, new: str) -> dict[str, list[int]]:
        if old == new:
            self.text(kind, old)
            return {"old": [], "new": []}
        if kind == "PTX":
            found = ptx_diff(self.module(old), self.module(new))
        else:
            found = sass_diff(self.text(kind, old), self.text(kind, new))
        return {
            name: [
                _ABSENT if row[side] is None else self.lines.setdefault(row[side] or "", len(self.lines))
                for row in found.rows
            ]
            for side, name in enumerate(("old", "new"))
        }


def _coloured(line: str) -> str:
    pieces = ((escape(text, quote=False), style) for text, style in highlight.spans(line))
    return "".join(f"<i class={style}>{text}</i>" if style else text for text, style in pieces)
