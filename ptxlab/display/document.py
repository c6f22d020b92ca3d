"""Headings, paragraphs and grids that show themselves as plain text, in a terminal and in a notebook."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ptxlab.display import markup
from ptxlab.display.grid import CONTROL, Grid, Text, plain, wrap
from ptxlab.ptx.syntax.highlight import Span

if TYPE_CHECKING:
    from IPython.lib.pretty import RepresentationPrinter
    from rich.console import Console, ConsoleOptions
    from rich.segment import Segment

PLAIN_WIDTH = 120


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Notes:
    """Paragraphs with no blank line between them."""

    texts: Iterable[str]


@dataclass(frozen=True)
class Verbatim:
    """Lines that are never wrapped, so that a command among them can be copied."""

    lines: Iterable[str]


Part = Heading | Paragraph | Notes | Verbatim | Grid


class Document(ABC):
    """Something to read. `str` gives plain text; rich and Jupyter find their own forms."""

    @abstractmethod
    def parts(self) -> Iterator[Part]: ...

    def text(self, width: int = PLAIN_WIDTH) -> str:
        return "\n".join(plain(line).rstrip() for line in self._lines(width))

    def show(self) -> None:
        """Print in colour at a terminal's width, or as plain text into a pipe or a file."""
        from rich.console import Console

        console = Console()
        if console.is_terminal or console.is_jupyter:
            console.print(self, crop=False)
        else:
            print(self.text(console.width if "COLUMNS" in os.environ else PLAIN_WIDTH))

    def html(self) -> str:
        """A fragment that needs no style sheet and no script."""
        return f'<div class="ptxlab {markup.NO_MATH_CLASSES}">{"".join(map(_html, self.parts()))}</div>'

    def _lines(self, width: int) -> Iterator[list[Span]]:
        previous: Part | None = None
        for part in self.parts():
            if previous and not isinstance(previous, Heading):
                yield []
            if isinstance(part, Grid):
                yield from part.lines(width)
            elif isinstance(part, Verbatim):
                yield from ([(CONTROL.sub("?", line), "")] for line in part.lines)
            elif isinstance(part, Notes):
                yield from (line for text in part.texts for line in wrap(text, width, hang=2))
            else:
                yield from wrap([(part.text, "strong")] if isinstance(part, Heading) else part.text, width)
            previous = part

    def __str__(self) -> str:
        return self.text()

    def _repr_pretty_(self, printer: RepresentationPrinter, cycle: bool) -> None:
        printer.text(self.text())

    def _repr_html_(self) -> str:
        return self.html()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        from rich.segment import Segment
        from rich.style import Style

        styles = {name: Style.parse(terminal) for name, (terminal, _) in markup.STYLES.items()}
        for line in self._lines(options.max_width):
            yield from (Segment(text, styles.get(style)) for text, style in line)
            yield Segment.line()


def _html(part: Part) -> str:
    if isinstance(part, Grid):
        return markup.html_table(part)
    if isinstance(part, Verbatim):
        return f'<pre style="white-space:pre-wrap">{"<br>".join(map(markup.html, part.lines))}</pre>'
    if isinstance(part, Heading):
        return f'<p style="font-weight:600;margin:1em 0 .3em">{markup.html(part.text)}</p>'
    text = "\n".join(part.texts) if isinstance(part, Notes) else part.text
    return f'<p style="max-width:60em;margin:.3em 0">{markup.html(text)}</p>'
