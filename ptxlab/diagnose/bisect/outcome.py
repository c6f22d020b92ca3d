"""Walking a line of steps, and what that found."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ptxlab.diagnose.bisect.search import Search, Span, Value
from ptxlab.diagnose.bisect.steps import Line, headline
from ptxlab.diagnose.diff import ptx_diff
from ptxlab.diagnose.subject import Subject, figure, shown
from ptxlab.display.document import Document, Heading, Notes, Paragraph, Part
from ptxlab.display.grid import Grid
from ptxlab.display.words import counted, listed, shortened
from ptxlab.errors import Status
from ptxlab.pipeline.progress import progress
from ptxlab.results.records import Result

STATUS = "status"
USUAL_FIGURE = "sass_instructions"
# What says something of the code. A step that was not built says nothing, unless that is what is looked for.
_VERDICTS = (Status.OK, Status.UNCHECKED, Status.WRONG, Status.FAULT, Status.TIMEOUT)
_REASON_WIDTH = 160


@dataclass(frozen=True)
class Change:
    """The value is `before` at the step `last`, and `after` at the step `step`.

    `suspects` is that step alone, unless steps before it cannot be built or the change is `gradual`.
    `within` looks for the pass behind a change between two releases.
    """

    last: str
    step: str
    before: Value
    after: Value
    suspects: tuple[str, ...]
    gradual: bool
    span: Span = field(repr=False)
    within: Bisection | None = field(default=None, repr=False)

    def __str__(self) -> str:
        values = f"from {shown(self.before)} to {shown(self.after)}"
        if self.gradual:
            return f"{values} little by little, between {self.last} and {self.step}: no single step does it"
        if len(self.suspects) > 1:
            return (
                f"{values} at one of {listed(self.suspects, 6)}; only the last of these can be built and read"
            )
        return f"{values} at {self.step}"


@dataclass(frozen=True, repr=False)
class Bisection(Document):
    """`results` has each step that was built, and `values` what was read there."""

    row: str
    metric: str
    line: Line
    changes: list[Change]
    results: dict[int, Result]
    values: dict[int, Value | None]

    def parts(self) -> Iterator[Part]:
        yield Heading(f"{self.row}: {self.metric} across {self.line.across}")
        yield Notes(list(self._findings()))
        yield Grid("<><", [self._cells(step) for step in self._telling_steps()], ["step", self.metric, ""])
        if self.line.remark:
            yield Paragraph(self.line.remark)
        for change in self.changes:
            if change.within:
                yield from change.within.parts()
        if self.line.shows_code and len(self.changes) == 1 and not self.changes[0].gradual:
            change = self.changes[0]
            old, new = (self.results[step].ptx for step in (change.span.before, change.span.after))
            if old and new:
                yield Paragraph(f"What {change.step} does to the PTX:")
                yield from ptx_diff(old, new, (change.last, change.step)).parts()

    def _findings(self) -> Iterator[str]:
        read = [step for step in sorted(self.values) if self.values[step] is not None]
        names = [step.name for step in self.line.steps]
        if len(read) < 2:
            yield f"{'Only one' if read else 'No'} step has a {self.metric}, so there is nothing to compare."
            return
        first, last = (shown(self.values[step] or 0) for step in (read[0], read[-1]))
        ends = f"{first} at {names[read[0]]}, and {last} at {names[read[-1]]}"
        if first == last:
            yield f"The ends do not differ: {ends}."
        else:
            yield f"It is {ends}{'' if self.changes else ', which is less of a change than was asked for'}."
        if len(self.changes) > 1:
            yield f"It is not a single step: it changes {counted(len(self.changes), 'time')}."
        yield from (f"It goes {change}." for change in self.changes)
        if unread := len(self.values) - len(read):
            yield f"{counted(unread, 'step')} could not be built and read, and had to be passed over."

    def _telling_steps(self) -> list[int]:
        """Each release that was built; of passes and sites, the ends and the two sides of each change."""
        built = sorted(self.values)
        if not any(step.how for step in self.line.steps):
            return built
        read = [step for step in built if self.values[step] is not None]
        unread = [step for step in built if self.values[step] is None]
        sides = (step for change in self.changes for step in (change.span.before, change.span.after))
        return sorted({*read[:1], *read[-1:], *sides, *unread[:3]})

    def _cells(self, number: int) -> list[str]:
        step, result, value = self.line.steps[number], self.results[number], self.values[number]
        remark = headline(result) if value is None or result.status.is_broken else step.how or result.compiler
        return [step.name, "–" if value is None else shown(value), shortened(remark, _REASON_WIDTH)]


def walk(subject: Subject, line: Line, metric: str | None, least: float | None) -> Bisection:
    """Without a `metric`, the status is followed if it differs among the first steps, and else the size."""
    results: dict[int, Result] = {}
    count = len(line.steps)
    cheap = [number for number, step in enumerate(line.steps) if step.is_cheap]
    sought = subject.row.result.status
    with progress("Bisecting", count) as advance:

        def read(number: int, metric: str) -> Value | None:
            if number not in results:
                step = line.steps[number]
                advance(1, step.name)
                results[number] = subject.evaluate(step.toolchain, step.sites, metric)
            status = results[number].status
            if metric == STATUS:
                return str(status) if status in _VERDICTS or status is sought is not Status.ERROR else None
            return figure(results[number], metric)

        if metric is None:
            statuses = {read(number, STATUS) for number in (0, *cheap, count - 1)} - {None}
            metric = STATUS if len(statuses) > 1 or not sought.has_code else USUAL_FIGURE
        search = Search(lambda number: read(number, metric), count, least)
        spans = search.spans(cheap)
    changes = [_change(span, line, search.values) for span in spans]
    return Bisection(subject.name, metric, line, changes, results, search.values)


def _change(span: Span, line: Line, values: dict[int, Value | None]) -> Change:
    last, *suspects = (step.name for step in line.steps[span.before : span.after + 1])
    before, after = values[span.before], values[span.after]
    assert before is not None and after is not None
    return Change(last, suspects[-1], before, after, tuple(suspects), span.gradual, span)
