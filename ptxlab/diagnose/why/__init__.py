"""`ptxlab why`: from the gap between two rows to its cause and its cure."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ptxlab.diagnose.lines.spending import Spending, spending
from ptxlab.diagnose.lines.table import NO_LINE, SOURCE_WIDTH, by_line
from ptxlab.diagnose.subject import Location, Subject, folder_of
from ptxlab.diagnose.why import commands
from ptxlab.diagnose.why.advice import advice
from ptxlab.diagnose.why.choosing import widest_gap
from ptxlab.diagnose.why.cures import MOST, QuickSearch, Search
from ptxlab.diagnose.why.gap import Gap
from ptxlab.diagnose.why.patterns import patterns
from ptxlab.diagnose.why.remedies import Cure
from ptxlab.display.document import Document, Heading, Notes, Paragraph, Part, Verbatim
from ptxlab.display.grid import Grid, Text
from ptxlab.display.words import counted, listed, shortened
from ptxlab.errors import Error, UsageError
from ptxlab.pipeline.lines.locations import Place
from ptxlab.results.folder import Folder
from ptxlab.runners import LocalRunner

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

_MOST_LINES = 4
_LEAST_SHARE = 0.05
_NOTABLE = 1.1


class Culprit(NamedTuple):
    """A source line's predicted cost in each row, and the share of the gap that their difference is."""

    place: Place | None
    source: str
    slow: float
    fast: float
    share: float


@dataclass(frozen=True, repr=False)
class Why(Document):
    """`cures` close most of the gap, the smallest first, and so do some `others` of one step.

    `no_cure` says why there is none, and `other_mode` is then an aggregate mode that does as a cure would.
    `advice` is for the author of a whole program.
    """

    gap: Gap
    lines: Sequence[Culprit] = ()
    patterns: Sequence[str] = ()
    cures: Sequence[Cure] = ()
    others: Sequence[Cure] = ()
    no_cure: str = ""
    other_mode: Cure | None = None
    tried: int = 0
    advice: Sequence[str] = ()

    @property
    def slower(self) -> str:
        return self.gap.slow.subject.name

    @property
    def faster(self) -> str:
        return self.gap.fast.subject.name

    @property
    def ratio(self) -> float:
        return self.gap.ratio

    @property
    def is_measured(self) -> bool:
        return self.gap.times is not None

    @property
    def bottleneck(self) -> str:
        return next(iter(self.gap.slow.limits))

    def parts(self) -> Iterator[Part]:
        gap = self.gap
        yield Paragraph([(gap.verdict(), "strong")])
        yield Paragraph(gap.bottleneck())
        if not gap.exists:
            return
        yield Heading("Lines, by predicted cycles")
        if lacks := [own.source.lack for own in (gap.slow, gap.fast) if own.source.lack]:
            yield Notes(lacks)
        if self.lines:
            yield Grid("<>>><", list(map(_cells, self.lines)), ("", *gap.labels, "of the gap", ""))
        elif not gap.is_seen:
            yield Paragraph("The model does not see this gap, so it cannot say which lines cause it.")
        yield Heading("Pattern")
        yield Notes(self.patterns)
        yield Heading(
            f"Cure, from {counted(self.tried, 'build')} checked on the CPU" if self.tried else "Cure"
        )
        if self.no_cure:
            yield Paragraph(self.no_cure)
        if shown := [*self.cures, *filter(None, [self.other_mode])]:
            yield Verbatim([line for cure in shown for line in (_described(gap, cure), f"  {cure.command}")])
        if self.others:
            others = (f"{own.remedy} ({own.gain:.2f}×)" for own in self.others)
            yield Paragraph(f"Each of these alone closes most of it too: {listed(others)}.")
        yield from map(Paragraph, self.advice)

    def __repr__(self) -> str:
        return f"<why {self.slower} is slower than {self.faster}>"


def why(
    results: Location | Lab,
    first: str | int | None = None,
    second: str | int | None = None,
    *,
    study: Location | None = None,
    cure: bool = True,
    thorough: bool = False,
    keep: Location | None = None,
    jobs: int | None = None,
) -> Why:
    """Explain the gap between two rows of one benchmark. Print the result, or let Jupyter show it.

    The rows are named as for `diff`, in either order. Without a second, they are the slowest toolchain's and
    the fastest's. Their compilers run again, and so does the benchmark's case.py or program. `cure=False`
    skips the search, and `thorough` makes a program's as full as a kernel's. `keep` is a results folder for
    the rows and cures.
    """
    folder, runner = folder_of(results), LocalRunner(jobs)
    if first is None or second is None:
        first, second = widest_gap(folder, first if second is None else second)
    one = Subject.of(folder, first, study=study)
    other = Subject.of(folder, second, like=one, study=study)
    if one.row.benchmark != other.row.benchmark:
        raise UsageError(
            f"{one.name} and {other.name} are of different benchmarks, whose costs do not compare"
        )
    if one.row.key == other.row.key:
        raise UsageError(f"both names mean {one.name}; give two rows, such as kmeans/gcc and clang")
    gap = Gap.between(folder, *_spendings(folder, [one, other], runner))
    found = Why(gap)
    if gap.exists:
        found = Why(gap, _culprits(gap), patterns(gap), no_cure="None was looked for.")
    if gap.exists and cure:
        named = [os.fspath(folder.path), gap.slow.subject.name, gap.fast.subject.name]
        named += ["--study", os.fspath(study)] if study else []
        named += ["--thorough"] if thorough else []
        search = (QuickSearch if one.benchmark.program and not thorough else Search)(gap, runner)
        found = _with_cures(
            found, folder, search, shlex.join(["ptxlab", "why", *named, "--keep", commands.OUT])
        )
    if keep is not None:
        cures = [*found.cures, *filter(None, [found.other_mode])]
        commands.keep(Path(keep).expanduser(), [gap.slow.subject, gap.fast.subject], cures, runner)
    return found


def _spendings(folder: Folder, subjects: list[Subject], runner: LocalRunner) -> Iterator[Spending]:
    for _, made in sorted(runner(partial(spending, folder), subjects), key=lambda pair: pair[0]):
        if isinstance(made, Error):
            raise made
        yield made


def _culprits(gap: Gap) -> list[Culprit]:
    """Compilers give like code to unlike lines, so those where the slower row gains are shown too."""
    if not (gap.is_seen and gap.slow.source.places and gap.fast.source.places):
        return []
    slow, fast = by_line(gap.slow), by_line(gap.fast)
    found = []
    for place, line in (slow | fast).items():
        a, b = (own[place].cost if place in own else 0 for own in (slow, fast))
        found.append(Culprit(place, line.source if place else NO_LINE, a, b, (a - b) / gap.excess))
    largest = sorted(found, key=lambda own: -abs(own.share))[:_MOST_LINES]
    return sorted((own for own in largest if abs(own.share) >= _LEAST_SHARE), key=lambda own: -own.share)


def _with_cures(found: Why, folder: Folder, search: Search, keeping: str) -> Why:
    subject = found.gap.slow.subject
    if obstacle := search.obstacle(folder.ptx(subject.row)):
        return replace(found, no_cure=obstacle)

    def with_command(cure: Cure) -> Cure:
        return replace(cure, command=commands.build_command(folder, subject, cure) or keeping)

    cures = search.cures()
    found = replace(found, advice=list(advice(found.gap, search, cures)))
    if cures and cures[0].closes > MOST:
        cures = list(map(with_command, cures))
        return replace(found, cures=cures, others=search.others(cures), no_cure="", tried=search.tried)
    no_cure = "None of the passes and flags that were tried "
    no_cure += f"closes most of the gap. The best is {_described(found.gap, cures[0])}" if cures else "helps."
    if mode := search.other_mode():
        no_cure += " Passing the kernel's structs in another way does."
    return replace(found, no_cure=no_cure, other_mode=mode and with_command(mode), tried=search.tried)


def _described(gap: Gap, cure: Cure) -> str:
    """Most of a wide gap can be closed and still leave the row several times slower, so that is said too."""
    left = gap.slow.cost / cure.gain / (gap.slow.cost - gap.excess)
    rest = f", and leaves the row {left:.2f}× slower" if left > _NOTABLE else ""
    share = "all" if cure.closes >= 0.995 else f"{cure.closes:.0%}"
    return f"{cure.remedy}: predicted {cure.gain:.2f}× quicker. That closes {share} of the gap{rest}."


def _cells(own: Culprit) -> list[Text]:
    costs = f"{own.slow:,.0f}", f"{own.fast:,.0f}", f"{own.share:+.0%}"
    return [str(own.place or ""), *costs, shortened(own.source, SOURCE_WIDTH)]
