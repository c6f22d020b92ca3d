"""Two rows side by side under the source lines that their code came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from ptxlab.diagnose.lines.listing import Group, Listing, in_order
from ptxlab.display.document import Document, Notes, Paragraph, Part
from ptxlab.display.grid import Grid, Text

_NOTHING = Group([], [])


@dataclass(frozen=True, repr=False)
class SourceDiff(Document):
    """A line is left out where both sides have the same operations, unless `whole` is set."""

    old: Listing
    new: Listing
    whole: bool = False

    def parts(self) -> Iterator[Part]:
        if lacks := [side.source.lack for side in (self.old, self.new) if side.source.lack]:
            yield Notes(lacks)
        if not (self.old.source.places and self.new.source.places):
            return
        old, new, rows = self.old.groups(), self.new.groups(), list[list[Text]]()
        for key in in_order(old | new):
            sides = old.get(key, _NOTHING), new.get(key, _NOTHING)
            if self.whole or _operations(sides[0]) != _operations(sides[1]):
                rows.append([[((self.old if key in old else self.new).title(key), "strong")]])
                for language, before, after in zip(("PTX", "SASS"), *sides, strict=True):
                    for number, (a, b) in enumerate(zip_longest(before, after, fillvalue="")):
                        label = "" if number else f"  {language} {len(before)} → {len(after)}"
                        rows.append([[(label, "faint")], [(a, "removed")], [(b, "added")]])
        yield (
            Grid("<<<", rows, ("", "old", "new"), listing=True)
            if rows
            else Paragraph("No line's operations differ.")
        )


def _operations(group: Group) -> list[list[str]]:
    """Each instruction without its guard and its operands."""
    return [[text.split()[1 if text.startswith("@") else 0] for text in code] for code in group]
