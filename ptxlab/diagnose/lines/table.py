"""`ptxlab lines`: what each source line of a row executes and costs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ptxlab.diagnose.lines.listing import Listing
from ptxlab.diagnose.lines.spending import Spending, spending
from ptxlab.diagnose.subject import Location, Subject, folder_of
from ptxlab.display.document import Document, Heading, Notes, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.display.words import shortened
from ptxlab.pipeline.lines.locations import Place

if TYPE_CHECKING:
    import pandas as pd

    from ptxlab.results.frames import Lab

NO_LINE = "(launch, or code with no line)"
SOURCE_WIDTH = 64


class Line(NamedTuple):
    """A row of the frame; docs/why.md defines each column."""

    file: str | None
    line: int | None
    source: str
    dyn_instructions: float
    dyn_local_bytes: float
    thread_inst_executed: float
    sass_executed: float
    cost: float
    cost_share: float


def lines(results: Location | Lab, row: str | int, *, study: Location | None = None) -> pd.DataFrame:
    """Executed instructions, local traffic and predicted cost for each source line of a row.

    The row is named as for `diff`. Its compiler runs again, and so does its case.py or its program. Where
    lines cannot be had, `frame.attrs["lack"]` says why, and the figures are in a row without a file.
    """
    folder = folder_of(results)
    return frame(spending(folder, Subject.of(folder, row, study=study)))


def frame(found: Spending) -> pd.DataFrame:
    import pandas as pd

    table = pd.DataFrame(by_line(found).values()).astype({"line": "Int64"})
    table.attrs["lack"] = found.source.lack
    return table


def by_line(found: Spending) -> dict[Place | None, Line]:
    """In the order of the source. The last is for what no line causes."""
    sums: defaultdict[Place | None, list[float]] = defaultdict(lambda: [0.0] * 4)
    for place, share, own in found.shares():
        values = own.tallies["threads"], own.tallies["local_bytes"], sum(own.issued.values()), own.cost
        sums[place] = [total + share * value for total, value in zip(sums[place], values, strict=True)]

    def line(place: Place | None) -> Line:
        executed, local, issued, cost = sums[place]
        file, number, source = (*place, found.source.text(place)) if place else (None, None, NO_LINE)
        means = executed / found.threads, local / found.threads
        return Line(file, number, source, *means, executed, issued / found.warps, cost, cost / found.cost)

    return {place: line(place) for place in [*sorted(filter(None, sums)), None]}


@dataclass(frozen=True, repr=False)
class Lines(Document):
    found: Spending
    code: Listing | None = None

    def parts(self) -> Iterator[Part]:
        found, rows = self.found, list[list[Text]]()
        yield Heading(f"{found.subject.name} ({found.subject.row.result.compiler})")
        if found.source.lack:
            yield Paragraph([(found.source.lack, "note")])
        for place, own in by_line(found).items():
            counts = (f"{n:,.1f}" for n in (own.dyn_instructions, own.sass_executed, own.dyn_local_bytes))
            source = shortened(own.source, SOURCE_WIDTH)
            rows.append([str(place or ""), *counts, f"{own.cost:,.0f}", f"{own.cost_share:.0%}", source])
        yield Grid("<>>>>><", rows, ("line", "PTX", "SASS", "local bytes", "cost", "share", ""))
        yield Paragraph(
            "PTX instructions and local bytes are those of a mean thread, idle ones included, and SASS "
            "instructions those of a warp in a full block. The cost is in cycles, "
            f"predicted by a model of the {found.calibration.card.name}, and not measured."
        )
        if hazards := found.subject.row.result.hazards:
            yield Heading("Hazards")
            yield Notes(list(hazards))
        if self.code:
            yield self.code.grid()
