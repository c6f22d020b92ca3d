"""Who won: the sentences and the small table with which a page opens."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup, escape

from ptxlab.analysis import captions, pairing
from ptxlab.analysis.compare import COST, SIZE, TIME, Comparer
from ptxlab.analysis.means import UP, Mean
from ptxlab.analysis.report.contests import Contest, Contests
from ptxlab.analysis.rows import Key
from ptxlab.analysis.tables.compared import STYLES, Layout, verdict_counts
from ptxlab.display.words import counted, listed
from ptxlab.errors import Status
from ptxlab.results.records import Variant

_NAMES_SHOWN = 4
# Reasons to leave a benchmark out that need no word, or have a sentence of their own.
_NO_GAP = {pairing.NOT_BUILT, *(status.value for status in Status if status.is_broken)}
_HOW = {TIME: "measured", COST: "predicted", SIZE: "code size"}
# By metric, for a mean with a direction, one that is `same`, and one that is `undecided`.
_HEADLINES = {
    TIME: ("{0} wins against {1}.", "{0} and {1} tie.", "There is no clear winner between {0} and {1}."),
    COST: (
        "{0} is predicted to win against {1}.",
        "{0} and {1} are predicted to tie.",
        "The model predicts no clear winner between {0} and {1}.",
    ),
    SIZE: (
        "{0} makes smaller code than {1}.",
        "{0} and {1} make code of the same size.",
        "Neither {0} nor {1} makes clearly smaller code.",
    ),
}
_CLAIMS = {
    TIME: "was measured to take {} as long",
    COST: "is predicted to take {} as long",
    SIZE: "is {} as large",
}
_LEGEND = (
    "Under each mean are its 95% interval, the number of benchmarks in it, and its extremes. In one column, "
    "all the means of a compiler cover the same benchmarks."
)


class Score(NamedTuple):
    """A cell of the table."""

    mean: str
    style: str
    details: list[Markup]


@dataclass(frozen=True)
class Opening:
    """An answer is a headline and its evidence. A line of the table has two names, and a score or none."""

    answers: list[tuple[str, Markup]]
    notes: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    lines: list[tuple[str, str, list[Score | None]]] = field(default_factory=list)
    table_notes: list[str] = field(default_factory=list)


def opening(layout: Layout, comparer: Comparer, baseline: Mapping[str, str], usual: str) -> Opening:
    """`usual` is the toolchain that the others are set against, unless `baseline` names one."""
    contests = Contests(layout.lab, comparer, baseline, usual)
    if not contests.rivals:
        return Opening([("There is nothing to compare here.", escape("No row has a baseline."))])
    return _Writer(layout, contests).opening()


class _Writer:
    def __init__(self, layout: Layout, contests: Contests) -> None:
        self.rows, self.labels, self.contests = layout.rows, layout.labels, contests
        self.spoken, self.tabled = contests.ranked()
        self.are_alike = contests.is_between_compilers and len({own[1:] for own in self.spoken}) == 1

    def opening(self) -> Opening:
        notes = list(dict.fromkeys(self._notes()))
        shown = self.contests.of(self.tabled)
        lines = [line for variant in self.tabled if any((line := self._line(variant, shown))[-1])]
        says_more = len(shown) * len(lines) > len(self.spoken) and any(
            mean.benchmarks > 1 for contest in shown for mean in contest.found.each_mean
        )
        predicted = dict.fromkeys(note for contest in shown for note in self.contests.caveats(contest))
        return Opening(
            [answer for variant in self.spoken for answer in self._answers(variant)],
            notes,
            [contest.found.metric for contest in shown],
            list(map(_heading, shown)),
            lines if says_more else [],
            [_LEGEND, *(note for note in predicted if note not in notes)],
        )

    def _name(self, variant: Key) -> str:
        """For a sentence, in which a comma would run into what follows."""
        name = self.labels.compiler(variant[0]) if self.are_alike else self._label(variant)
        return f"“{name}”" if "," in name else name

    def _label(self, variant: Key) -> str:
        return self.labels.variant(Variant._make(variant))

    def _answers(self, variant: Key) -> Iterator[tuple[str, Markup]]:
        own, other = self._name(variant), self._name(self.contests.against(variant))
        if not (telling := self.contests.telling(variant)):
            yield f"{own} cannot be compared with {other}.", escape("No benchmark has figures from both.")
        for contest, mean in telling:
            won, tie, unclear = _HEADLINES[contest.found.metric]
            headline = {"same": tie, "undecided": unclear}.get(str(mean.verdict), won)
            headline = headline.format(*((other, own) if mean.verdict in UP else (own, other)))
            yield f"{contest.label}: {headline}" if contest.label else headline, self._evidence(contest, mean)

    def _evidence(self, contest: Contest, mean: Mean) -> Markup:
        claim = _CLAIMS[contest.found.metric].format(captions.mean_ratio(mean))
        claim = f"the code from {self._name(mean.key)} {claim}{captions.on_card(contest.found, mean)}"
        worst = contest.singles(mean)[-1]
        if mean.benchmarks == 1:
            only = f"the only {contest.noun} that can be compared, " if mean.left_out else ""
            return Markup("On {}, {}{}.").format(self._link(worst[1], mean.key), only, claim)
        spread = f"95% interval {captions.interval(mean.lo, mean.hi)}"
        if mean.influential:
            name, ratio = next(iter(mean.influential.items()))
            spread += f"; {captions.exact_ratio(ratio)} without {name}"
        words = verdict_counts(contest.found)
        tally = f"{words['lower']} on {mean.lower or 'none'} and {words['higher']} on {mean.higher or 'none'}"
        tally = f"{'predicted to be ' * (contest.found.metric == COST)}{tally}"
        scope = counted(mean.benchmarks, contest.noun)
        if mean.families < mean.benchmarks:  # a sweep's points
            scope = f"{mean.benchmarks} versions of {counted(mean.families, contest.noun)}"
        text = f"Over {scope}, {claim} on average ({spread}). It is {tally}"
        return escape(text) + (", at worst " + self._single(worst, mean.key) if mean.higher else "") + "."

    def _single(self, single: tuple[float, str], variant: Key) -> Markup:
        return Markup("{} on {}").format(captions.exact_ratio(single[0]), self._link(single[1], variant))

    def _link(self, benchmark: str, variant: Key) -> Markup:
        """To a row's code, by the address that page.js reads."""
        state = {"code": "/".join([benchmark, *variant]), "against": "/".join(self.contests.against(variant))}
        return Markup('<a href="#{}">{}</a>').format(urlencode(state, safe="/@"), benchmark)

    def _line(self, variant: Key, shown: list[Contest]) -> tuple[str, str, list[Score | None]]:
        first = next(own for own in self.tabled if own[0] == variant[0])
        scores = [self._score(self.contests.beside(contest, variant, first), variant) for contest in shown]
        return self._label(variant), self._label(self.contests.against(variant)), scores

    def _score(self, contest: Contest | None, variant: Key) -> Score | None:
        if not (contest and (mean := contest.mean(variant))):
            return None
        singles = contest.singles(mean)
        details = [escape(f"{captions.interval(mean.lo, mean.hi)} over {mean.benchmarks}")]
        if mean.lower:
            details.append("best " + self._single(singles[0], variant))
        if mean.higher:
            details.append("worst " + self._single(singles[-1], variant))
        text = f"{captions.mean_ratio(mean)} {mean.verdict}"
        return Score(text, STYLES.get(str(mean.verdict), ""), details)

    def _notes(self) -> Iterator[str]:
        """What the answers rest on and what they leave out. A mean is silent on what a compiler got wrong."""
        contests = self.contests
        if self.are_alike:
            yield f"Both sides are built with {captions.settings(self.spoken[0])}."
        if contests.is_between_compilers:
            if len({own[0] for own in contests.rivals}) > len(self.spoken):
                yield "The tables have further compilers, or the same ones with other flags."
        elif len(contests.rivals) > len(self.spoken):
            yield f"These are the largest effects among {len(contests.rivals)} variants."
        for variant in dict.fromkeys([*self.spoken, *map(contests.against, self.spoken)]):
            statuses = zip(self.rows.keys, self.rows["status"], strict=True)
            failed = [(key[0], own) for key, own in statuses if key[1:] == variant and Status(own).is_broken]
            if failed:
                yield f"{self._name(variant)} failed on {_by_reason(failed)}, which no ratio includes."
        means = [own for variant in self.spoken for own in contests.telling(variant)]
        gaps: dict[str, list[str]] = {}
        for contest, mean in means:
            reasons = captions.reasons_left_out(mean.left_out).items()
            gap = _by_reason((name, why) for name, why in reasons if why not in _NO_GAP)
            gaps.setdefault(gap, []).append(" ".join(filter(None, [self._name(mean.key), contest.label])))
        for gap, names in gaps.items():
            if gap:
                yield f"{'Left out' if len(gaps) == 1 else 'Left out for ' + listed(names)}: {gap}."
        for contest, mean in means:
            yield from contests.caveats(contest)
            if mean.unchecked:
                yield captions.UNCHECKED


def _heading(contest: Contest) -> str:
    scope = contest.label or f"{'all ' * (contest.noun == 'benchmark')}{contest.noun}s"
    return f"{scope}, {_HOW[contest.found.metric]}"


def _by_reason(reasons: Iterable[tuple[str, str]]) -> str:
    """`a and b (wrong); c (fault)`, from pairs of a benchmark and a reason."""
    names: dict[str, list[str]] = {}
    for name, why in reasons:
        names.setdefault(why, []).append(name)
    return "; ".join(f"{listed(own, _NAMES_SHOWN)} ({why})" for why, own in names.items())
