"""Headings, paragraphs and tables that show themselves as plain text, in a terminal and in a notebook.

rich's own tables take a millisecond a row, which is too slow for a listing, so the layout is done here and
rich only gets finished lines to colour.
"""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from ptxlab.ptx.syntax.highlight import COLOURS, LISTING_CSS, MAX_HTML_LINES, Span

Cell = str | list[Span]

PLAIN_WIDTH = 120
_GAP = 2
_HANG = 4  # the indent of the rest of a line of code that does not fit
_NARROWEST = 12  # a column is not squeezed below this, however small the terminal
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

_STYLES = {  # for a terminal, for a page
    **{name: (colour, f"color:{colour}") for name, colour in COLOURS.items()},
    "strong": ("bold", "font-weight:600"),
    "faint": ("dim", "opacity:.65"),
    "note": ("yellow", "color:#b5770d"),
    "removed": ("red", "color:#d9480f"),
    "added": ("green", "color:#2b9348"),
    "removed word": ("bold red", "color:#d9480f;font-weight:600;background:#d9480f22"),
    "added word": ("bold green", "color:#2b9348;font-weight:600;background:#2b934822"),
}


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: Cell


@dataclass(frozen=True)
class Table:
    """`align` has `<` or `>` for each column. A row with fewer cells stretches its last over the rest."""

    align: str
    rows: Sequence[Sequence[Cell]]
    header: Sequence[str] = ()
    listing: bool = False  # code, set in a fixed-width face on a page


Part = Heading | Paragraph | Table


class Document(ABC):
    """Something to read. `str` gives plain text; rich and Jupyter find their own forms."""

    @abstractmethod
    def parts(self) -> Iterator[Part]: ...

    def text(self, width: int = PLAIN_WIDTH) -> str:
        return "\n".join(_plain(line).rstrip() for line in self._lines(width))

    def show(self) -> None:
        """Print in colour at a terminal's width, or as plain text into a pipe or a file."""
        from rich.console import Console

        console = Console()
        if console.is_terminal or console.is_jupyter:
            console.print(self)
        else:
            print(self.text(console.width if "COLUMNS" in os.environ else PLAIN_WIDTH))

    def html(self) -> str:
        """A fragment that needs no style sheet and no script."""
        # The classes keep Jupyter from typesetting what stands between two dollar signs.
        return f'<div class="ptxlab tex2jax_ignore mathjax_ignore">{"".join(map(_html, self.parts()))}</div>'

    def _lines(self, width: int) -> Iterator[list[Span]]:
        previous: Part | None = None
        for part in self.parts():
            if previous and not isinstance(previous, Heading):
                yield []
            if isinstance(part, Table):
                yield from _table_lines(part, width)
            else:
                yield from _wrap([(part.text, "strong")] if isinstance(part, Heading) else part.text, width)
            previous = part

    def __str__(self) -> str:
        return self.text()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.text())

    def _repr_html_(self) -> str:
        return self.html()

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        from rich.segment import Segment
        from rich.style import Style

        styles = {name: Style.parse(terminal) for name, (terminal, _) in _STYLES.items()}
        for line in self._lines(options.max_width):
            yield from (Segment(text, styles.get(style)) for text, style in line)
            yield Segment.line()


def _spans(cell: Cell) -> list[Span]:
    spans = [(cell, "")] if isinstance(cell, str) else cell
    return [(_CONTROL.sub(" ", text), style) for text, style in spans]


def _plain(spans: list[Span]) -> str:
    return "".join([text for text, _ in spans])


def _length(cell: Cell) -> int:
    return len(cell if isinstance(cell, str) else _plain(cell))


def _wrap(cell: Cell, width: int, hang: int = 0) -> list[list[Span]]:
    """Lines that break at spaces where they can. Those after the first are indented by `hang`."""
    spans = _spans(cell)
    text = _plain(spans)
    if len(text) <= width:
        return [spans]
    styles = [style for piece, style in spans for _ in piece]
    lines: list[list[Span]] = []
    start = 0
    while start < len(text):
        indent = hang * bool(lines)
        room = max(width - indent, 1)
        stop = start + room
        if stop < len(text) and (space := text.rfind(" ", start + room // 3, stop + 1)) > start:
            stop = space
        stop = min(stop, len(text))
        cuts = [start, *(at for at in range(start + 1, stop) if styles[at] != styles[at - 1])]
        pieces = [(text[a:b], styles[a]) for a, b in zip(cuts, [*cuts[1:], stop], strict=True)]
        lines.append([(" " * indent, ""), *pieces])
        start = stop + (text[stop : stop + 1] == " ")
    return lines


def _widths(rows: Sequence[Sequence[Cell]], count: int, width: int) -> list[int]:
    """Each column's natural width, with the widest ones cut to the same size until the table fits."""
    natural = [max((_length(row[i]) for row in rows if len(row) == count), default=0) for i in range(count)]
    room = width - _GAP * (count - 1)
    caps = (cap for cap in range(width, _NARROWEST, -1) if sum(min(n, cap) for n in natural) <= room)
    cap = next(caps, _NARROWEST)
    return [min(n, cap) for n in natural]


def _table_lines(table: Table, width: int) -> Iterator[list[Span]]:
    header: list[Cell] = [[(title, "faint")] for title in table.header]
    rows = [header, *table.rows] if header else table.rows
    widths = _widths(rows, len(table.align), width)
    for row in rows:
        own, whole = widths[: len(row)], len(row) == len(widths)
        if row and not whole:
            own[-1] = max(width - sum(own[:-1]) - _GAP * (len(row) - 1), _NARROWEST)
        hangs = [_HANG * (table.listing and whole and not isinstance(cell, str)) for cell in row]
        cells = list(map(_wrap, row, own, hangs))
        for number in range(max(map(len, cells), default=1)):
            line: list[Span] = []
            owed = 0
            for column, wrapped in enumerate(cells):
                spans = wrapped[number] if number < len(wrapped) else []
                spare = own[column] - _length(spans)
                before = spare if table.align[column] == ">" and (whole or column < len(row) - 1) else 0
                if spare < own[column]:
                    line += [(" " * (owed + before), ""), *spans]
                    owed = spare - before + _GAP
                else:
                    owed += spare + _GAP
            yield line


def _inline(cell: Cell) -> str:
    """Nbconvert cuts text that is all spaces down to one, so an indent of its own becomes a margin."""
    spans, margin = _spans(cell), ""
    if spans and spans[0][0].isspace():
        margin = f'<span style="margin-left:{len(spans.pop(0)[0])}ch"></span>'
    return margin + "".join(
        f'<span style="{_STYLES[style][1]}">{escape(text)}</span>' if style else escape(text)
        for text, style in spans
    )


def _html(part: Part) -> str:
    if isinstance(part, Heading):
        return f'<p style="font-weight:600;margin:1em 0 .3em">{escape(part.text)}</p>'
    if isinstance(part, Paragraph):
        return f'<p style="max-width:60em;margin:.3em 0">{_inline(part.text)}</p>'
    # Jupyter's style sheet pads, stripes and right-aligns every table, so each cell says otherwise.
    shape = "padding:0 .6em;white-space:pre-wrap;height:1.4em" if part.listing else "padding:.15em .6em"
    sides = [f"{shape};vertical-align:top;text-align:{'left' if a == '<' else 'right'}" for a in part.align]
    lines = ["".join(f'<th style="{s}">{escape(t)}</th>' for s, t in zip(sides, part.header, strict=False))]
    left_out = len(part.rows) - MAX_HTML_LINES
    for row in [*part.rows[:MAX_HTML_LINES], *[[f"... and {left_out} more rows"]] * (left_out > 0)]:
        cells = [f'<td style="{side}">{_inline(cell)}</td>' for side, cell in zip(sides, row, strict=False)]
        if 0 < len(row) < len(sides):
            stretched = (
                f'colspan="{len(sides) - len(row) + 1}" style="{shape};text-align:left;max-width:70em"'
            )
            cells[-1] = f"<td {stretched}>{_inline(row[-1])}</td>"
        lines.append("".join(cells))
    body = "".join(f'<tr style="background:none">{line}</tr>' for line in lines if line)
    face = LISTING_CSS if part.listing else "margin:0"
    return f'<table style="{face};border-collapse:collapse;table-layout:auto;width:auto">{body}</table>'
