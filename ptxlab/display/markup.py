"""Text and grids as HTML and as Markdown. A name or a line of code stays text in both."""

import re
from collections.abc import Sequence
from html import escape

from ptxlab.display.grid import CONTROL, Cell, Grid, Text, plain, spans
from ptxlab.ptx.syntax.highlight import COLOURS, LISTING_CSS, MAX_HTML_LINES

STYLES = {  # for a terminal, for a page
    **{name: (colour, f"color:{colour}") for name, colour in COLOURS.items()},
    "strong": ("bold", "font-weight:600"),
    "faint": ("dim", "opacity:.65"),
    "note": ("yellow", "color:#b5770d"),
    "removed": ("red", "color:#d9480f"),
    "added": ("green", "color:#2b9348"),
    "removed word": ("bold red", "color:#d9480f;font-weight:600;background:#d9480f22"),
    "added word": ("bold green", "color:#2b9348;font-weight:600;background:#2b934822"),
}
# These keep Jupyter from typesetting what stands between two dollar signs.
NO_MATH_CLASSES = "tex2jax_ignore mathjax_ignore"
# An underscore within a word is no markup.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# Jupyter's style sheet pads and stripes every table, so each row and cell of a listing says otherwise.
_CODE_CELL = "padding:0 .6em;white-space:pre-wrap;height:1.4em;vertical-align:top;"
_CODE_ROW = ' style="background:none"'


def markdown(text: Text) -> str:
    """On one line."""
    marked = _MARKDOWN.sub(r"\\\g<0>", CONTROL.sub(" ", plain(text)).replace("\n", " "))
    return escape(marked, quote=False)


def markdown_table(grid: Grid) -> str:
    rule = [":--" if side == "<" else "--:" for side in grid.align]
    lines = [map(markdown, grid.header), rule, *(map(markdown, row) for row in grid.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def html(text: Text) -> str:
    """Nbconvert cuts text that is all spaces down to one, so an indent of its own becomes a margin."""
    pieces, margin = spans(text), ""
    if pieces and pieces[0][0].isspace():
        margin = f'<span style="margin-left:{len(pieces.pop(0)[0])}ch"></span>'
    return margin + "".join(
        f'<span style="{STYLES[style][1]}">{escape(piece)}</span>' if style in STYLES else escape(piece)
        for piece, style in pieces
    ).replace("\n", "<br>")


def html_table(grid: Grid) -> str:
    """It reads well without a style sheet. A `Cell`'s style is a class, for a page that has one."""
    rows = grid.rows
    if grid.listing and len(rows) > MAX_HTML_LINES:
        rows = [*rows[:MAX_HTML_LINES], [f"... and {len(rows) - MAX_HTML_LINES} more rows"]]
    head = f"<thead>{_html_row(grid, grid.header, 'th')}</thead>" if grid.header else ""
    body = "\n".join(_html_row(grid, row, "td") for row in rows if row)
    face = f"{LISTING_CSS};border-collapse:collapse" if grid.listing else "margin:0"
    look = f"{face};text-align:right;table-layout:auto;width:auto"
    return f'<table style="{look}">{head}<tbody>\n{body}\n</tbody></table>'


def _html_row(grid: Grid, row: Sequence[Text], tag: str) -> str:
    cells = []
    for place, cell in enumerate(row):
        span = len(grid.align) - place if place == len(row) - 1 else 1
        look = _CODE_CELL if grid.listing else ""
        if span > 1 or grid.align[place] == "<":
            look += "text-align:left;max-width:70em" if span > 1 else "text-align:left"
        marks: dict[str, object] = {"style": look or None, "colspan": span if span > 1 else None}
        if isinstance(cell, Cell):
            marks["class"] = cell.style or None
        written = "".join(f' {name}="{value}"' for name, value in marks.items() if value is not None)
        cells.append(f"<{tag}{written}>{html(cell)}</{tag}>")
    return f"<tr{_CODE_ROW if grid.listing else ''}>{''.join(cells)}</tr>"
