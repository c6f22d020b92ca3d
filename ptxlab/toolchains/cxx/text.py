"""A preprocessed source, with the part that the user wrote as tokens."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ptxlab.toolchains.edits import Edit

# What the preprocessor says of the lines that follow. The flag 3 marks a system header.
_MARKER = re.compile(r'^# (\d+) ("(?:[^"\\\n]|\\.)*")([ \d]*)\n', re.MULTILINE)
# `<` and `>` stay single, since they also close templates and launches.
_TOKEN = re.compile(
    r"""^[ \t]*\#.* | (?:u8|[uUL])?R"(\w*)\((?s:.*?)\)\1" | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*'
    | \.?\d(?:[eEpP][-+]|'?[\w.])* | (?:[\w$]|\\[uU])+ | :: | -> | \+\+ | -- | [-+*/%&|^=!]= | \S""",
    re.MULTILINE | re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Region:
    """Consecutive lines of one file. `marker` is where the line that announces them starts."""

    marker: int
    start: int
    end: int
    line: int
    quoted_file: str
    is_system: bool


class Text:
    """`words` holds each token's text, and one empty string beyond them, which also serves as `words[-1]`."""

    def __init__(self, whole: str) -> None:
        self.whole = whole
        markers = list(_MARKER.finditer(whole))
        ends = [*(marker.start() for marker in markers[1:]), len(whole)]
        self.regions = [
            Region(m.start(), m.end(), end, int(m[1]), m[2], "3" in m[3])
            for m, end in zip(markers, ends, strict=True)
        ]
        found = [
            Token(match[0].strip(), *match.span())
            for region in self.regions
            if not region.is_system
            for match in _TOKEN.finditer(whole, region.start, region.end)
        ]
        self.pragmas = [token for token in found if token.text.startswith("#")]
        self.tokens = [token for token in found if not token.text.startswith("#")]
        self.words = [*(token.text for token in self.tokens), ""]
        self._closers = self._pair_brackets()

    def _pair_brackets(self) -> dict[int, int]:
        """A bracket that is never closed stands alone. The compiler will report it."""
        closers, opened = {}, list[int]()
        for index, word in enumerate(self.words):
            if word in _CLOSERS:
                opened.append(index)
            elif opened and word == _CLOSERS[self.words[opened[-1]]]:
                closers[opened.pop()] = index
        return closers

    def last_of(self, index: int) -> int:
        """The bracket that closes the one at `index`; for any other token, `index` itself."""
        return self._closers.get(index, index)

    def outer(self, start: int, end: int) -> Iterator[int]:
        """The tokens of a range, leaving out all of a bracketed group but its opening."""
        while start < end:
            yield start
            start = self.last_of(start) + 1

    def replacing(self, first: int, last: int, new: str = "") -> Edit:
        """An edit of these tokens and all between them that leaves later lines their numbers."""
        start, end = self.tokens[first].start, self.tokens[last].end
        return start, end, new + re.sub(r"(?m)^(# \d.*)|.+", r"\1", f" {self.whole[start:end]}")

    def before(self, index: int, new: str) -> Edit:
        return self.tokens[index].start, self.tokens[index].start, new

    def after(self, index: int, new: str) -> Edit:
        return self.tokens[index].end, self.tokens[index].end, new

    def between(self, first: int, last: int) -> str:
        """The tokens strictly between two, on one line."""
        return " ".join(self.whole[self.tokens[first].end : self.tokens[last].start].split())

    def directive(self, offset: int, line: str) -> Edit:
        """An edit that puts in a line of its own, such as a pragma, without renumbering those after it."""
        region = self.regions[bisect(self.regions, offset, key=lambda region: region.start) - 1]
        number = region.line + self.whole.count("\n", region.start, offset)
        return offset, offset, f"\n{line}\n# {number} {region.quoted_file}\n"

    def launches(self) -> Iterator[tuple[int, int]]:
        """The first and the last token of each `<<<...>>>`."""
        for first, word in enumerate(self.words):
            if (
                word == "<"
                and self.words[first : first + 3] == ["<"] * 3
                and self.words[first - 1] != "operator"
            ):
                ends = (i for i in self.outer(first, len(self.tokens)) if self.words[i : i + 4] == [*">>>("])
                if (end := next(ends, None)) is not None:
                    yield first, end + 2
