"""Two listings side by side, with names that make like code look alike.

Numbering each side's registers in order of appearance would let one new instruction renumber all the rest.
So lines are aligned with their names taken out, and a name on the right then takes the number of the name
that it most often stands beside. A report's page aligns the same `Parts` in the same way, in report/diff.js.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Self, TypeVar

from ptxlab.diagnose import offload
from ptxlab.diagnose.diff import lines as reading
from ptxlab.diagnose.diff.lines import Line
from ptxlab.display.align import common
from ptxlab.display.document import Document, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.display.names import short_names
from ptxlab.ptx import Function, Module, images, parse

CONTEXT_LINES = 3

Row = tuple[str | None, str | None]  # None where only the other side has a line
_Pair = tuple[Line | None, Line | None]
_Name = tuple[str, str]
_Side = TypeVar("_Side", bound="Parts")
_SASS_SYMBOL = re.compile(r"^([\w$]+):", re.MULTILINE)
_WORD = re.compile(r"[\w%$]+|.")


@dataclass(frozen=True, repr=False)
class ListingDiff(Document):
    """`context` is how many equal lines are shown around each change; None shows them all."""

    rows: Sequence[Row]
    labels: tuple[str, str] = ("old", "new")
    context: int | None = CONTEXT_LINES

    @property
    def changed(self) -> int:
        """The rows whose sides differ."""
        return sum(old != new for old, new in self.rows)

    def parts(self) -> Iterator[Part]:
        if not self.changed and self.context is not None:
            yield Paragraph("The same, apart from names.")
            return
        shown: list[list[Text]] = []
        groups = [(same, list(rows)) for same, rows in groupby(self.rows, lambda row: row[0] == row[1])]
        for number, (same, rows) in enumerate(groups):
            cells = [_cells(*row) for row in rows]
            if same and self.context is not None:
                before = self.context if number else 0
                after = self.context if number + 1 < len(groups) else 0
                if (skipped := len(rows) - before - after) > 1:
                    cells[before : before + skipped] = [[[(f"  ⋯ {skipped} equal lines", "faint")]]]
            shown += cells
        yield Grid("<<<", shown, (self.labels[0], "", self.labels[1]), listing=True)

    def __repr__(self) -> str:
        return f"<listing diff: {self.changed} of {len(self.rows)} lines differ>"


def ptx_diff(
    old: Module | str, new: Module | str, labels: tuple[str, str] = ("old", "new"),
    context: int | None = CONTEXT_LINES,
) -> ListingDiff:  # fmt: skip
    """Two modules, or their texts, region by region and function by function, without any runtime."""
    given = (
        parse(m, label) if isinstance(m, str) else m for m, label in zip((old, new), labels, strict=True)
    )
    first, *others = _compared(*map(PtxParts, given))
    return ListingDiff([*first, *(row for rows in others for row in [("", ""), *rows])], labels, context)


def sass_diff(
    old: str, new: str, labels: tuple[str, str] = ("old", "new"), context: int | None = CONTEXT_LINES
) -> ListingDiff:
    """Two listings of `sass.disassemble`. Where both name their kernels in comments, those pair by name."""
    rows = [row for rows in _compared(SassParts(old), SassParts(new)) for row in rows]
    return ListingDiff(rows, labels, context)


class Parts(ABC):
    """One side of a diff: its `lines` by the name of each part. Pairing looks at its `outline` alone."""

    lines: dict[str, list[Line]]
    outline: Hashable

    @abstractmethod
    def paired(self, new: Self) -> list[tuple[list[str], list[str]]]:
        """The parts of this side and of the other that are set against one another."""


class PtxParts(Parts):
    """What stands outside the functions, each target region, and each other function."""

    def __init__(self, module: Module) -> None:
        module = images.without_runtime(module)
        names = short_names(f.name for f in (*module.functions, *module.prototypes))
        self._regions, self._functions = offload.target_regions(module), plain_functions(module)
        bodies = {f"region {region.kernel}": list(region.body) for region in self._regions}
        bodies |= {function.name: [function] for function in self._functions}
        self.lines = {"": reading.module_lines(module, names)}
        self.lines |= {name: reading.joined_lines(body, names) for name, body in bodies.items()}
        self.outline = (
            *((r.kernel, r.name, r.function, r.line, r.from_gcc) for r in self._regions),
            *((function.name, function.is_kernel) for function in self._functions),
        )

    def paired(self, new: Self) -> list[tuple[list[str], list[str]]]:
        regions = offload.pair_regions(self._regions, new._regions)
        functions = pair_functions(self._functions, new._functions)
        return [
            ([""], [""]),
            *(([f"region {a.kernel}"] if a else [], [f"region {b.kernel}"] if b else []) for a, b in regions),
            *(([a.name] if a else [], [b.name] if b else []) for a, b in functions),
        ]


class SassParts(Parts):
    """Each kernel that a comment names, or the whole listing."""

    def __init__(self, listing: str) -> None:
        texts = [text for text in re.split(r"(?m)^(?=// )", listing) if text]
        self.lines = {
            text.partition("\n")[0] if text.startswith("// ") else "": reading.sass_lines(
                text, short_names(_SASS_SYMBOL.findall(text))
            )
            for text in texts
        }
        self.outline = tuple(self.lines)

    def paired(self, new: Self) -> list[tuple[list[str], list[str]]]:
        if self.lines.keys().isdisjoint(new.lines):
            return [(list(self.lines), list(new.lines))]
        names = self.lines | new.lines
        return [([name] * (name in self.lines), [name] * (name in new.lines)) for name in names]


def _compared(old: _Side, new: _Side) -> Iterator[list[Row]]:
    for left, right in old.paired(new):
        yield _compare(
            *(
                [line for name in names for line in side.lines[name]]
                for side, names in ((old, left), (new, right))
            )
        )


def plain_functions(module: Module) -> list[Function]:
    """Those that are not a part of some target region's body."""
    outlined = {function.name for region in offload.target_regions(module) for function in region.body}
    return [function for function in module.functions if function.name not in outlined]


def pair_functions(
    old: Sequence[Function], new: Sequence[Function]
) -> list[tuple[Function | None, Function | None]]:
    """Functions by symbol, then by their name in the source; last, the only kernel or function left over."""
    left, right = ({function.name: function for function in side} for side in (old, new))
    partner = {name: name for name in left if name in right}
    by_source = {short: name for name, short in short_names(n for n in right if n not in partner).items()}
    for name, short in short_names(n for n in left if n not in partner).items():
        if short in by_source:
            partner[name] = by_source[short]
    for wanted in (lambda f: f.is_kernel, lambda f: f.body is not None and len(left) == len(right) == 1):
        taken = set(partner.values())
        spare = [n for n, f in left.items() if n not in partner and wanted(f)]
        free = [n for n, f in right.items() if n not in taken and wanted(f)]
        if len(spare) == len(free) == 1:
            partner[spare[0]] = free[0]
    taken = set(partner.values())
    pairs = [(function, right.get(partner.get(name, ""))) for name, function in left.items()]
    return [*pairs, *((None, function) for name, function in right.items() if name not in taken)]


def _compare(old: list[Line], new: list[Line]) -> list[Row]:
    pairs = list(_aligned(old, new))
    counts: Counter[str] = Counter()

    def number(lines: list[Line], spelt: dict[_Name, str]) -> Mapping[_Name, str]:
        for name in (name for line in lines for name in line.names if name not in spelt):
            stem = name[0]
            spelt[name] = stem[:-1] if stem.endswith("=") else f"{stem}{counts[stem]}"
            counts[stem] += 1
        return spelt

    left = number(old, {})
    partners = _partners([(a, b) for a, b in pairs if a and b])
    right = number(new, {name: left[partner] for name, partner in partners.items()})
    return [(a.text(left) if a else None, b.text(right) if b else None) for a, b in pairs]


def _partners(pairs: list[tuple[Line, Line]]) -> dict[_Name, _Name]:
    """For names on the right, the one on the left that each stands beside most often, one to one."""
    votes: Counter[tuple[_Name, _Name]] = Counter()
    for old, new in pairs:
        if old.operation == new.operation:
            for a, b in zip(old.names, new.names, strict=False):
                if a[0] == b[0]:
                    votes[a, b] += 2 if old.shape == new.shape else 1
    partners, taken = {}, set()
    for (a, b), _ in votes.most_common():
        if a not in taken and b not in partners:
            partners[b] = a
            taken.add(a)
    return partners


def _aligned(old: list[Line], new: list[Line], exact: bool = True) -> Iterator[_Pair]:
    """Lines of the same shape side by side; between them, those with the same opcode; then the rest."""

    def key(line: Line) -> object:
        return (line.shape, tuple(stem for stem, _ in line.names)) if exact else line.operation

    i = j = 0
    for a, b in [*common([key(line) for line in old], [key(line) for line in new]), (len(old), len(new))]:
        if exact and a > i and b > j:
            yield from _aligned(old[i:a], new[j:b], exact=False)
        else:
            yield from zip_longest(old[i:a], new[j:b])
        if a < len(old):
            yield old[a], new[b]
        i, j = a + 1, b + 1


def _cells(old: str | None, new: str | None) -> list[Text]:
    if old == new:
        return [[(old or "", "")], "", [(new or "", "")]]
    if old is None or new is None:
        return [[(old or "", "removed")], "-" if new is None else "+", [(new or "", "added")]]
    words = _WORD.findall(old), _WORD.findall(new)
    shared = common(*words)

    def marked(side: int, style: str) -> Text:
        kept = {pair[side] for pair in shared}
        runs = groupby(enumerate(words[side]), lambda item: item[0] in kept)
        return [("".join(word for _, word in run), style if same else f"{style} word") for same, run in runs]

    return [marked(0, "removed"), "|", marked(1, "added")]
