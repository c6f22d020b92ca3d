"""What the studies' answers are made of.

An answer is written by hand, and its numbers are filled in from the results. Each sentence that says more
than its numbers is a `claim`, whose condition states what the words assert. Where new results break the
condition, the sentence is marked and `make results` stops until it has been rewritten.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.compare import TIME, Comparison, compare
from ptxlab.analysis.means import DOWN, UP, Mean
from ptxlab.analysis.pairing import Baseline, usable
from ptxlab.analysis.subset import has, subset, with_rows
from ptxlab.display.markup import markdown
from ptxlab.display.words import counted, listed
from ptxlab.results.frames import Lab
from ptxlab.statistics import SAME_WITHIN

Shown = TypeVar("Shown")
Given = ParamSpec("Given")
OUTDATED = "**[These results do not bear this out:]**"
PARTLY_TIMED = "The kernels that lack a time are no random sample, so a mean without them may be biased."


@dataclass(frozen=True, repr=False)
class Prose:
    """Paragraphs of Markdown."""

    paragraphs: Sequence[str]

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self.paragraphs))

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<Prose: {counted(len(self.paragraphs), 'paragraph')}>"


def claim(holds: object, sentence: str) -> str:
    return sentence if holds else f"{OUTDATED} ~~{sentence}~~"


def paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


class UnansweredError(LookupError):
    """The results lack a figure that an answer quotes."""


def answered(write: Callable[Given, Shown]) -> Callable[Given, Shown | Prose]:
    """In place of an answer or a figure that the results cannot give, say what they lack."""

    @wraps(write)
    def attempt(*args: Given.args, **kwargs: Given.kwargs) -> Shown | Prose:
        try:
            return write(*args, **kwargs)
        except UnansweredError as lack:
            return Prose([f"{OUTDATED} {lack}"])

    return attempt


@dataclass(frozen=True)
class Effect:
    """One variant against its baseline: its row of a comparison's means, and its ratios.

    `rests_on` names the most influential kernel, where the mean's direction is not certain without it.
    """

    found: Comparison
    mean: Mean
    ratios: pd.DataFrame
    rests_on: str | None

    @property
    def metric(self) -> str:
        return self.found.metric

    @property
    def figure(self) -> str:
        return captions.mean_ratio(self.mean)

    @property
    def median(self) -> str:
        """A few extreme kernels can pull a mean far from the usual one."""
        return captions.exact_ratio(self.ratios["ratio"][self.ratios["in_mean"]].median())

    @property
    def interval(self) -> str:
        """Across kernels, at 95%."""
        return captions.interval(self.mean.lo, self.mean.hi)

    @property
    def count(self) -> int:
        return self.mean.benchmarks

    @property
    def singles(self) -> pd.Series:
        """The ratios that are in the mean, by benchmark, the lowest first."""
        return self.ratios[self.ratios["in_mean"]].set_index("benchmark")["ratio"].sort_values(kind="stable")

    @property
    def is_lower(self) -> bool:
        """Across the kernels, by enough to matter, and also without the most influential one."""
        return self.mean.verdict in DOWN and not self.rests_on and self.mean.ratio < 1 - SAME_WITHIN

    @property
    def is_higher(self) -> bool:
        return self.mean.verdict in UP and not self.rests_on and self.mean.ratio > 1 + SAME_WITHIN

    @property
    def is_level(self) -> bool:
        return self.mean.lo >= 1 - SAME_WITHIN and self.mean.hi <= 1 + SAME_WITHIN

    @property
    def has_no_direction(self) -> bool:
        return not (self.is_lower or self.is_higher)

    def on(self, benchmark: str) -> float:
        """One kernel's ratio, whether it is in the mean or not."""
        own = self.ratios["ratio"][self.ratios["benchmark"] == benchmark]
        if own.empty:
            raise UnansweredError(f"{code(benchmark)} has no {captions.name(self.metric)} to compare.")
        return float(own.iloc[0])

    def named(self, *benchmarks: str) -> str:
        """Such as "`a` (0.50×) and `b` (2.00×)"."""
        return listed(f"{code(name)} ({captions.exact_ratio(self.on(name))})" for name in benchmarks)

    @property
    def sway(self) -> str:
        """Such as ", or 0.47× without `x`", where one kernel moves the mean by 3% or more."""
        swaying = list(self.mean.influential.items())[:1]
        return "".join(f", or {captions.exact_ratio(value)} without {code(name)}" for name, value in swaying)

    def cases(self, verdicts: Iterable[str]) -> pd.DataFrame:
        """The ratios with these verdicts, the furthest from 1 first."""
        found = self.ratios[self.ratios["verdict"].isin(list(verdicts)) & self.ratios["in_mean"]]
        return found.sort_values("ratio", ascending=bool((found["ratio"] < 1).all()), kind="stable")


class Question:
    """Some results against one baseline, in any metric: `compare`'s answers, as effects."""

    def __init__(self, lab: Lab, baseline: Baseline = None, new: Lab | None = None) -> None:
        self.lab, self.baseline, self.new = lab, baseline, new
        self._found: dict[str, Comparison] = {}

    def has(self, metric: str) -> bool:
        return has(self.lab, metric) and (self.new is None or has(self.new, metric))

    def comparison(self, metric: str) -> Comparison:
        if metric not in self._found:
            self._found[metric] = compare(self.lab, self.new, metric=metric, baseline=self.baseline)
        return self._found[metric]

    def effect(self, metric: str, **key: str) -> Effect | None:
        """That of the variant with this key, on the GPU that timed most of it; None where it has no mean."""
        if not self.has(metric):
            return None
        found = self.comparison(metric)
        means = [mean for mean in Mean.of(found.means) if key.items() <= mean._asdict().items()]
        mean = max(means, key=lambda mean: mean.benchmarks, default=None)
        if mean is None or not mean.benchmarks:
            return None
        ratios = found.ratios[found.ratios["variant"] == mean.variant]
        ratios = ratios[ratios["gpu"] == mean.gpu] if metric == TIME else ratios
        return Effect(found, mean, ratios, self._rests_on(found, mean))

    def of(self, metric: str, **key: str) -> Effect:
        """As `effect`, for an answer that cannot do without it; see `answered`."""
        if effect := self.effect(metric, **key):
            return effect
        untimed = metric == TIME and not self.has(TIME)
        raise UnansweredError(captions.NOT_TIMED if untimed else f"There is no mean {captions.name(metric)}.")

    def _rests_on(self, found: Comparison, mean: Mean) -> str | None:
        if mean.verdict not in (*DOWN, *UP) or not mean.influential:
            return None
        name = next(iter(mean.influential))
        others = (
            with_rows(lab, lab.variants[~lab.variants[["family", "benchmark"]].eq(name).any(axis=1)])
            for lab in (self.lab, self.new)
            if lab is not None
        )
        rest = compare(*others, metric=found.metric, baseline=found.baseline).means
        return None if (rest["verdict"][rest["variant"] == mean.variant] == mean.verdict).any() else name


def value(lab: Lab, column: str, **key: str) -> float | str:
    """That of the one working row with this key."""
    own = usable(subset(lab, None, **key).variants)[column].dropna()
    if len(own) != 1:
        raise UnansweredError(f"There is no single {column} for {'/'.join(key.values())}.")
    return own.iloc[0]


def code(name: str) -> str:
    return f"`{name}`"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def on_speed(lab: Lab) -> str:
    """Where the times come from, or that there are none."""
    if not has(lab):
        return captions.NOT_TIMED
    rows = usable(lab.variants)
    timed = rows[rows[TIME].notna()]
    cards = markdown(listed(timed["gpu"].unique()))
    if len(timed) == len(rows):
        return f"Times are from {cards}, for all {len(rows):,} rows that work."
    return f"Times are from {cards}, for {len(timed):,} of the {len(rows):,} rows that work. {PARTLY_TIMED}"


def scope(lab: Lab) -> Prose:
    """What the results hold, and where they come from."""
    return Prose([markdown(f"{captions.census(lab)} {captions.origin(lab)}") + f" **{on_speed(lab)}**"])


def if_timed(show: Callable[..., Shown], lab: Lab, *args: object, **kwargs: object) -> Shown | Prose:
    """A table or a figure of times, or in its place the statement that there are none."""
    return show(lab, TIME, *args, **kwargs) if has(lab) else Prose([f"*{captions.NOT_TIMED}*"])
