"""A table to publish: a grid with its title, its notes and the data behind it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ptxlab.display import latex, markup
from ptxlab.display.grid import Cell, Grid
from ptxlab.errors import choose
from ptxlab.files import write_atomically

# A spreadsheet takes a cell that starts so for a formula.
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


@dataclass(frozen=True, repr=False)
class Table:
    """`align` has `<` or `>` for each column, a heading may break its line, and `keys` columns name a row.

    `data` holds the same facts unrounded, with a row for each and their origin; it is what CSV gets.
    Where one line stands for several rows of the results, `about` lists them for each line.
    """

    title: str
    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str]
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    keys: int = 1
    about: Sequence[Sequence[int]] = ()

    @property
    def _grid(self) -> Grid:
        return Grid(self.align, self.rows, self.header, keys=self.keys)

    @property
    def _footing(self) -> str:
        return " ".join(dict.fromkeys(self.notes))

    def csv(self) -> str:
        """Text that a spreadsheet would evaluate gets a leading apostrophe."""
        safe = self.data.set_axis(range(self.data.shape[1]), axis=1)  # names may repeat
        for column in safe.select_dtypes(exclude=["number", "bool"]):
            safe[column] = safe[column].map(_inert)
        header = [_inert(name) for name in self.data.columns]
        return safe.to_csv(index=False, header=header, lineterminator="\n", float_format="%.10g")

    def markdown(self) -> str:
        body = markup.markdown_table(self._grid) if self.rows else "None."
        return f"**{markup.markdown(self.title)}**\n\n{body}\n\n{markup.markdown(self._footing)}\n"

    def latex(self) -> str:
        """One `table`, or several where a page is too small. It needs the package booktabs alone."""
        return latex.tables(self.title, self._grid, self._footing)

    def html(self) -> str:
        """A fragment that reads well without a style sheet."""
        body = markup.html_table(self._grid) if self.rows else "<p>None.</p>"
        return (
            f'<div class="table {markup.NO_MATH_CLASSES}"><p><b>{markup.html(self.title)}</b></p>'
            f'<div class="cells">{body}</div><p><small>{markup.html(self._footing)}</small></p></div>'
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


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
