"""A table to publish, and its forms as CSV, Markdown and HTML."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ptxlab.analysis.tables import latex
from ptxlab.errors import choose
from ptxlab.files import write_atomically

# A spreadsheet takes a cell that starts so for a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# An underscore within a word is no markup.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Cell(NamedTuple):
    """`value` is what a page sorts by, `style` a class for it, and `row` the row of results behind it."""

    text: str
    value: float | None = None
    style: str = ""
    row: int | None = None


@dataclass(frozen=True, repr=False)
class Table:
    """`align` has `<` or `>` for each column, and a heading may break its line.

    `data` holds the same facts unrounded, with a row for each and their origin; it is what CSV gets.
    """

    title: str
    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str]
    data: pd.DataFrame

    def csv(self) -> str:
        """Text that a spreadsheet would evaluate gets a leading apostrophe."""
        text = self.data.select_dtypes(exclude=["number", "bool"])
        safe = self.data.assign(**{column: text[column].map(_inert) for column in text})
        return safe.to_csv(index=False, lineterminator="\n", float_format="%.10g")

    def markdown(self) -> str:
        rule = [":--" if side == "<" else "--:" for side in self.align]
        lines = [map(markdown, self.header), rule, *([markdown(c.text) for c in row] for row in self.rows)]
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines) if self.rows else "None."
        return f"**{markdown(self.title)}**\n\n{body}\n\n{markdown(' '.join(self.notes))}\n"

    def latex(self) -> str:
        """One `table`, or several where a page is too small. It needs the package booktabs alone."""
        rows = [[cell.text for cell in row] for row in self.rows]
        return latex.tables(self.title, self.header, self.align, rows, " ".join(self.notes))

    def html(self) -> str:
        """A fragment that reads well without a style sheet."""
        sides = [' style="text-align:left"' * (side == "<") for side in self.align]
        head = "".join(f"<th{s}>{_html(text)}</th>" for s, text in zip(sides, self.header, strict=True))
        body = "\n".join(f"<tr>{''.join(map(_html_cell, row, sides))}</tr>" for row in self.rows)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"
        # The classes keep Jupyter from typesetting what stands between two dollar signs.
        return (
            f'<div class="table tex2jax_ignore mathjax_ignore"><p><b>{_html(self.title)}</b></p>'
            f'<div class="cells">{table if self.rows else "<p>None.</p>"}</div>'
            f"<p><small>{_html(' '.join(self.notes))}</small></p></div>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """In the form that the suffix names: .csv, .md, .tex or .html."""
        forms = {".csv": self.csv, ".md": self.markdown, ".tex": self.latex, ".html": self.html}
        write_atomically(Path(path), forms[choose("kind of table", Path(path).suffix, forms)]())

    def _repr_html_(self) -> str:
        return self.html()

    def __str__(self) -> str:
        return self.markdown()

    def __repr__(self) -> str:
        return f"<Table: {self.title}>"


def markdown(text: str) -> str:
    """Text that stays text, on one line."""
    marked = _MARKDOWN.sub(r"\\\g<0>", _CONTROL.sub(" ", text).replace("\n", " "))
    return escape(marked, quote=False)


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _html(text: str) -> str:
    return escape(_CONTROL.sub(" ", text)).replace("\n", "<br>")


def _html_cell(cell: Cell, side: str) -> str:
    marks = side + f' class="{cell.style}"' * bool(cell.style)
    if cell.value is not None and not pd.isna(cell.value):
        marks += f' data-value="{min(cell.value, 1e300):.6g}"'
    if cell.row is not None:
        marks += f' data-row="{cell.row}"'
    return f"<td{marks}>{_html(cell.text)}</td>"
