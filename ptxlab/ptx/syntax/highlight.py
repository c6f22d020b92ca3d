"""Syntax colouring for PTX and SASS, as pieces of text with the name of a style each."""

import re
from html import escape

Span = tuple[str, str]  # text, and a key of `COLOURS` or nothing

# Mid tones, which stay readable on a light page and on a dark one.
COLOURS = {
    "comment": "#8a8f98",
    "directive": "#a060d0",
    "label": "#c2701a",
    "opcode": "#2f7fd6",
    "number": "#1f9a7a",
}
LISTING_CSS = "font:12px/1.4 ui-monospace,Menlo,Consolas,monospace;tab-size:4;text-align:left;margin:0"
# A browser slows to a crawl on a longer coloured listing.
MAX_HTML_LINES = 2000

_PIECE = re.compile(
    r"""(?P<comment>//.*|/\*[\s\S]*?\*/)
      | (?P<label>^[ \t]*+[\w$%.]++:(?!:))
      | (?P<opcode>^[ \t]*+(?:@!?[\w$%]++[ ])?[A-Za-z][\w.:]*+)
      | (?P<directive>(?<![\w\]|])\.[a-z_]\w*+)
      | (?P<number>(?<![\w$%.])-?\d[\w.]*+)""",
    re.ASCII | re.MULTILINE | re.VERBOSE,
)


def spans(text: str) -> list[Span]:
    """A listing of one statement a line, cut into pieces that make it up again when joined."""
    pieces, end = [], 0
    for match in _PIECE.finditer(text):
        pieces += [(text[end : match.start()], ""), (match[0], match.lastgroup or "")]
        end = match.end()
    return [piece for piece in (*pieces, (text[end:], "")) if piece[0]]


def listing_html(text: str) -> str:
    lines = text.splitlines()
    if len(lines) > MAX_HTML_LINES:
        lines[MAX_HTML_LINES:] = [f"// ... and {len(lines) - MAX_HTML_LINES} more lines"]
    coloured = "".join(
        f'<span style="color:{COLOURS[style]}">{escape(piece)}</span>' if style else escape(piece)
        for piece, style in spans("\n".join(lines))
    )
    # The classes keep Jupyter from typesetting what stands between two labels' dollar signs.
    return (
        f'<pre class="tex2jax_ignore mathjax_ignore" style="{LISTING_CSS};white-space:pre;'
        f'max-height:40em;overflow:auto">{coloured}</pre>'
    )
