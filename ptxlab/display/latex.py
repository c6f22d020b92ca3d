"""Tables for LaTeX, which need only booktabs and fit the page of a plain `article`."""

from __future__ import annotations

import re
import textwrap
import unicodedata

from ptxlab.display.grid import Grid, plain, runs

# What 345 pt by 550 pt hold at \footnotesize, in digits and in lines, with room for a caption and notes.
_PAGE_DIGITS, _PAGE_LINES = 80, 36
_GAP = 1.9
_WIDTHS = (
    dict.fromkeys(" .,:;'ijlf[]-", 0.65) | dict.fromkeys("()rst_", 0.8) | dict.fromkeys("mw×±%@&+=<>", 1.6)
)
_CAPITAL = 1.5
# LaTeX holds only so many floats at once.
_FLOATS = 12
_WIDEST_CELL, _WIDEST_HEADING = 34, 12

_SPELLING = {
    **{sign: f"\\{sign}" for sign in "_&%$#{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    '"': r"\texttt{\char34}", "`": r"\texttt{\char18}",
    # After the end of a row, these two would be read as its options.
    "[": "{[}", "*": "{*}", "]": "{]}",
    "×": r"$\times$", "µ": r"$\mu$", "±": r"$\pm$", "∞": r"$\infty$", "≤": r"$\le$", "≥": r"$\ge$",
    "–": "--", "—": "---", "…": r"\dots{}", "‘": "`", "’": "'", "ρ": r"$\rho$", "ß": r"\ss{}", "ø": r"\o{}",
}  # fmt: skip
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def escaped(text: str) -> str:
    """A character that pdfLaTeX's fonts lack is spelt as its code point."""
    apart = re.sub(r"-(?=-)", "-\0", re.sub(r"[\x00-\x1f\x7f]", " ", text))
    return "".join(map(_character, apart))


def _character(sign: str) -> str:
    if sign == "\0":  # between two hyphens, which would become a dash
        return "{}"
    if sign in _SPELLING or sign.isascii():
        return _SPELLING.get(sign, sign)
    parts = unicodedata.normalize("NFD", sign)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"{{[}}U+{ord(sign):04X}{{]}}"


def tables(title: str, grid: Grid, notes: str) -> str:
    """Each part of a table that is too wide or too long repeats the key columns and the headings."""
    head = [_lines(text, _WIDEST_HEADING, break_words=False) for text in grid.header]
    body = [[_lines(plain(cell), _WIDEST_CELL) for cell in row] for row in grid.rows]
    widths = [max(_width(line) for row in (head, *body) for line in row[n]) + _GAP for n in range(len(head))]
    parts = [
        (columns, [body[n] for n in lines])
        for columns in grid.pages(widths, _PAGE_DIGITS)
        for lines in runs([max((len(row[n]) for n in columns), default=1) for row in body], 0, _PAGE_LINES)
    ]
    out = [r"% Needs \usepackage{booktabs}."]
    for place, (columns, part) in enumerate(parts, 1):
        sides = ["l" if grid.align[n] == "<" else "r" for n in columns]
        caption = f"{title} ({place} of {len(parts)})" if len(parts) > 1 else title
        out += [
            r"\begin{table}[htbp]",
            rf"\caption{{{escaped(caption)}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\smallskip",
            rf"\begin{{tabular}}{{{''.join(sides)}}}",
            r"\toprule",
            _row([head[n] for n in columns], sides, "b"),
            r"\midrule",
            *(_row([row[n] for n in columns], sides, "t") for row in part),
            r"\bottomrule",
            r"\end{tabular}",
            rf"\par\smallskip\raggedright\scriptsize {escaped(notes)}\par",
            r"\end{table}",
        ]
        if len(parts) > 2 and (place % _FLOATS == 0 or place == len(parts)):
            out.append(r"\clearpage")
    return "\n".join(out) + "\n"


def _lines(text: str, width: int, break_words: bool = True) -> list[str]:
    wrapped = (textwrap.wrap(line, width, break_long_words=break_words) for line in text.splitlines())
    return [line for lines in wrapped for line in lines] or [""]


def _width(line: str) -> float:
    """In digits. A character that is spelt as its code point takes ten."""
    return sum(
        _WIDTHS.get(sign, _CAPITAL if sign.isupper() else 1) if sign.isascii() or sign in _SPELLING else 10
        for sign in line
    )


def _row(cells: list[list[str]], sides: list[str], anchor: str) -> str:
    def stacked(lines: list[str], side: str) -> str:
        text = r"\\".join(map(escaped, lines))
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if lines[1:] else text

    return " & ".join(map(stacked, cells, sides)) + r" \\"
