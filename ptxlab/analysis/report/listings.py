"""The code behind a page's rows, packed so that a browser unpacks one benchmark at a time.

A benchmark's variants have most of their lines in common, so each line is stored once and listings and diffs
are lists of its numbers. page.js is the reader.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from functools import cache
from html import escape
from typing import Any

import pandas as pd

from ptxlab import ptx
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.pairing import KEY, VARIANT
from ptxlab.diagnose.diff import ptx_diff, sass_diff
from ptxlab.errors import Error
from ptxlab.ptx.syntax import highlight
from ptxlab.results.frames import Lab

_ABSENT = -1  # on the side of a diff that has no line
_FACTS = {"detail": "Detail", "pass_report": "Passes", "driver_mismatch": "Driver", "commands": "Commands"}


def packed(lab: Lab, baseline: Mapping[str, str]) -> dict[str, Any]:
    """`packs` has a string for each benchmark, and `homes` says which of them holds a row."""
    labels = Labels(lab)
    shown = lab.variants[[*KEY, "status", "sass_hash", "ptx_file", "sass_file", *_FACTS]]
    benchmarks: dict[str, dict[int, dict[str, Any]]] = {}
    for index, row in shown.to_dict("index").items():
        present = {column: value for column, value in row.items() if not pd.isna(value)}
        benchmarks.setdefault(row["benchmark"], {})[index] = present
    packs = [
        _Pack(lab, labels).of(rows, baseline, lab.folder.benchmarks[name]["description"])
        for name, rows in benchmarks.items()
    ]
    homes = {index: place for place, rows in enumerate(benchmarks.values()) for index in rows}
    return {"packs": packs, "homes": homes}


class _Pack:
    def __init__(self, lab: Lab, labels: Labels) -> None:
        self.labels = labels
        self.lines: dict[str, int] = {}
        self.coloured: dict[str, int] = {}
        self.views: dict[tuple[str, ...], Any] = {}
        self.text = cache(lambda kind, file: getattr(lab, kind)({f"{kind}_file": file}))
        self.module = cache(lambda file: ptx.parse(self.text("ptx", file), file))

    def of(self, rows: Mapping[int, dict[str, Any]], baseline: Mapping[str, str], description: str) -> str:
        by_key = {tuple(row[column] for column in VARIANT): row for row in rows.values()}
        described = {}
        for index, row in rows.items():
            base = by_key.get(tuple(baseline.get(column, row[column]) for column in VARIANT), row)
            described[index] = self._row(row, base)
        content = {
            "description": description,
            "rows": described,
            "views": {"|".join(key): view for key, view in self.views.items()},
            "lines": list(self.lines),
            "coloured": list(map(_coloured, self.coloured)),
        }
        return base64.b64encode(zlib.compress(json.dumps(content, separators=(",", ":")).encode())).decode()

    def _row(self, row: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
        tabs = {}
        for kind in ("ptx", "sass"):
            if base is not row and f"{kind}_file" in row and f"{kind}_file" in base:
                tabs[f"{kind.upper()} diff"] = self._view(kind, base[f"{kind}_file"], row[f"{kind}_file"])
        for kind in ("ptx", "sass"):
            if f"{kind}_file" in row:
                tabs[kind.upper()] = self._view(kind, row[f"{kind}_file"])
        facts = {title: row[column] for column, title in _FACTS.items() if row.get(column)}
        if base is not row and "sass_hash" in row and row["sass_hash"] == base.get("sass_hash"):
            facts = {"SASS": "identical to the baseline's"} | facts
        return {
            "benchmark": row["benchmark"],
            "variant": self.labels.variant(row),
            "status": row["status"],
            "baseline": self.labels.variant(base) + f" ({base['status']})" * (base["status"] != "ok"),
            "facts": facts,
            "tabs": tabs,
        }

    def _view(self, kind: str, *files: str) -> str:
        """A listing of one file or the diff of two. A file that cannot be read costs its view alone."""
        key = (kind, *files)
        if key not in self.views:
            try:
                self.views[key] = self._diff(kind, *files) if files[1:] else self._listing(kind, *files)
            except Error as error:
                self.views[key] = {"error": str(error)}
        return "|".join(key)

    def _listing(self, kind: str, file: str) -> dict[str, Any]:
        lines = self.text(kind, file).splitlines()
        return {"listing": [self.coloured.setdefault(line, len(self.coloured)) for line in lines]}

    def _diff(self, kind: str, old: str, new: str) -> dict[str, Any]:
        if old == new:
            self.text(kind, old)
            return {"old": [], "new": []}
        if kind == "ptx":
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
