"""The cells of a table, and their layout as lines of text.

Every table that ptxlab shows is a `Grid`; markup.py and latex.py give its other formats. rich's own tables
take a millisecond a row, which is too slow for a listing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ptxlab.ptx.syntax.highlight import Span

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all but the line break
_GAP = 2
_HANG = 4  # the indent of the rest of a line of code that does not fit
_NARROWEST = 12  # a column is not squeezed below this, however small the terminal


class Cell(NamedTuple):
    """`value` is what a page sorts by, `style` names a look, and `row` is the row of results behind it."""

    text: str
    value: float | None = None
    style: str = ""
    row: int | None = None


Text = str | list[Span] | Cell


@dataclass(frozen=True)
class Grid:
    """`align` has `<` or `>` for each column. A row with fewer cells stretches its last over the rest.

    A `listing` is code. The first `keys` columns name the rows: a grid that has some is cut into pages that
    each repeat them where it is too wide, and one without wraps its cells.
    """

    align: str
    rows: Sequence[Sequence[Text]]
    header: Sequence[str] = ()
    listing: bool = False
    keys: int = 0

    def lines(self, width: int) -> Iterator[list[Span]]:
        count = len(self.align)
        rows = [*self._heading_rows(), *self.rows]
        whole = [row for row in rows if len(row) == count]
        widths = [max((len(plain(row[n])) for row in whole), default=0) for n in range(count)]
        if not self.keys:
            yield from self._page(rows, range(count), _squeezed(widths, width), width)
            return
        for page, columns in enumerate(self.pages([own + _GAP for own in widths], width + _GAP)):
            if page:
                yield []
            yield from self._page(rows, columns, widths, width)

    def pages(self, widths: Sequence[float], room: float) -> list[list[int]]:
        """The columns of each page."""
        keys = range(self.keys)
        return [[*keys, *run] for run in runs(widths, self.keys, room - sum(widths[: self.keys]))]

    def _heading_rows(self) -> Iterator[list[Text]]:
        """Headings may have several lines, and stand on the lowest."""
        headings = [title.split("\n") for title in self.header]
        for line in range(-max(map(len, headings), default=0), 0):
            yield [Cell(own[line] if -line <= len(own) else "", style="faint") for own in headings]

    def _page(
        self, rows: Sequence[Sequence[Text]], columns: Sequence[int], widths: list[int], width: int
    ) -> Iterator[list[Span]]:
        own, align = [widths[n] for n in columns], [self.align[n] for n in columns]
        for row in rows:
            if len(row) == len(widths):
                yield from _row_lines([row[n] for n in columns], own, align, self.listing)
            else:
                before = own[: len(row) - 1]
                rest = max(width - sum(before) - _GAP * len(before), _NARROWEST)
                yield from _row_lines(row, [*before, rest], [*align[: len(before)], "<"], False)


def spans(text: Text) -> list[Span]:
    """Pieces and their styles, without the control characters that a file or a name may hold."""
    if isinstance(text, list):
        return [(CONTROL.sub(" ", piece), style) for piece, style in text]
    return [(CONTROL.sub(" ", plain(text)), "" if isinstance(text, str) else text.style)]


def plain(text: Text) -> str:
    if isinstance(text, str):
        return text
    return text.text if isinstance(text, Cell) else "".join([piece for piece, _ in text])


def runs(sizes: Sequence[float], start: int, room: float) -> Iterator[range]:
    """The positions from `start` on, in at least one run, each as long as fits."""
    used = 0.0
    for place in range(start, len(sizes)):
        if used and used + sizes[place] > room:
            yield range(start, place)
            start, used = place, 0
        used += sizes[place]
    yield range(start, len(sizes))


def wrap(text: Text, width: int, hang: int = 0) -> list[list[Span]]:
    """Lines that break at spaces where they can. Those after the first are indented by `hang`."""
    if isinstance(text, str) and len(text) <= width and text.isprintable():  # most cells of a long table
        return [[(text, "")]]
    pieces, whole = spans(text), plain(text)
    if len(whole) <= width and "\n" not in whole:
        return [pieces]
    whole = plain(pieces).replace("\n", " ")
    styles = [style for piece, style in pieces for _ in piece]
    lines: list[list[Span]] = []
    start = 0
    while start < len(whole):
        indent = hang if lines else 0
        room = max(width - indent, 1)
        stop = start + room
        if stop < len(whole) and (space := whole.rfind(" ", start + room // 3, stop + 1)) > start:
            stop = space
        stop = min(stop, len(whole))
        cuts = [start, *(at for at in range(start + 1, stop) if styles[at] != styles[at - 1])]
        pieces = [(whole[a:b], styles[a]) for a, b in zip(cuts, [*cuts[1:], stop], strict=True)]
        lines.append([(" " * indent, ""), *pieces])
        start = stop + 1 if whole[stop : stop + 1] == " " else stop
    return lines


def _squeezed(natural: list[int], width: int) -> list[int]:
    """The widest columns are cut to the same size until the table fits."""
    room = width - _GAP * (len(natural) - 1)
    caps = (cap for cap in range(width, _NARROWEST, -1) if sum(min(n, cap) for n in natural) <= room)
    cap = next(caps, _NARROWEST)
    return [min(n, cap) for n in natural]


def _row_lines(row: Sequence[Text], widths: list[int], align: list[str], code: bool) -> Iterator[list[Span]]:
    cells = [
        wrap(cell, width, _HANG if code and isinstance(cell, list) else 0)
        for cell, width in zip(row, widths, strict=False)
    ]
    for number in range(max(map(len, cells), default=1)):
        line: list[Span] = []
        owed = 0  # spaces are written only once something follows them
        for wrapped, width, side in zip(cells, widths, align, strict=False):
            pieces = wrapped[number] if number < len(wrapped) else []
            spare = width - (len(pieces[0][0]) if len(pieces) == 1 else len(plain(pieces)))
            if spare == width:
                owed += width + _GAP
            else:
                before = spare if side == ">" else 0
                line += [(" " * (owed + before), ""), *pieces]
                owed = spare - before + _GAP
        yield line
