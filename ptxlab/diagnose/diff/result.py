"""Two sides set against each other: figures, calling conventions, code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ptxlab.diagnose.diff.listing import ListingDiff
from ptxlab.display.document import Document, Heading, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.ptx import Module, images


@dataclass(frozen=True)
class Change:
    """A figure that differs. `scope` is the function that it describes, or the benchmark."""

    scope: str
    metric: str
    old: float
    new: float


@dataclass(frozen=True, repr=False)
class Diff(Document):
    """`remarks` are what a reader should know first, such as a row that gave wrong output."""

    labels: tuple[str, str]
    remarks: Sequence[str]
    metrics: Sequence[Change]
    abi: Sequence[str]
    language: str
    code: ListingDiff
    other_runtime: bool = False
    by_source: Document | None = None

    @property
    def same(self) -> bool:
        return not (self.metrics or self.abi or self.code.changed or self.other_runtime)

    def parts(self) -> Iterator[Part]:
        yield Grid("<<", [["old", [(self.labels[0], "removed")]], ["new", [(self.labels[1], "added")]]])
        yield from (Paragraph([(remark, "note")]) for remark in self.remarks)
        yield Heading("Metrics")
        yield self._metrics() if self.metrics else Paragraph("No change.")
        yield Heading("ABI")
        yield Grid("<<", [["•", text] for text in self.abi]) if self.abi else Paragraph("No change.")
        if self.by_source:
            yield Heading("Source, PTX and SASS")
            yield from self.by_source.parts()
            return
        count = f": {self.code.changed} of {len(self.code.rows)} lines differ" if self.code.changed else ""
        yield Heading(f"{self.language}, with register and label names normalised{count}")
        yield from self.code.parts()

    def _metrics(self) -> Grid:
        rows: list[list[Text]] = []
        for number, change in enumerate(self.metrics):
            repeated = number and self.metrics[number - 1].scope == change.scope
            step = change.new - change.old
            ratio = f"{change.new / change.old:.2f}×" if change.old else ""
            figures = [_figure(change.old), _figure(change.new), _figure(step, "+"), ratio]
            metric = "cost (predicted)" if change.metric == "cost" else change.metric
            rows.append(["" if repeated else change.scope, metric, *figures])
        return Grid("<<>>>>", rows, ("", "", "old", "new", "change", "ratio"))

    def __repr__(self) -> str:
        return f"<diff of {self.labels[0]} and {self.labels[1]}>"


def changes(scope: str, old: Mapping[str, object], new: Mapping[str, object]) -> list[Change]:
    """The figures that both sides have and that differ."""
    pairs = ((name, value, new.get(name)) for name, value in old.items())
    return [
        Change(scope, name, a, b)
        for name, a, b in pairs
        if isinstance(a, int | float) and isinstance(b, int | float) and a != b
    ]


def same_code_remark(old: object, new: object) -> list[str]:
    """What two values of `sass_hash` say, if they agree."""
    return ["The machine code is identical."] if old and old == new else []


def runtime_remark(old: Module, new: Module) -> list[str]:
    differ = images.runtimes_differ(old, new)
    return ["The runtime's code differs too. Only the user's is listed."] if differ else []


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign}.2f}".rstrip("0").rstrip(".")
