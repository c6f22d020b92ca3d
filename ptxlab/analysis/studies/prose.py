"""Sentences whose numbers and whose words of direction both come from a comparison."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.captions import SIZE
from ptxlab.analysis.compare import TIME, Comparison
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import Baseline
from ptxlab.analysis.subset import compared, has
from ptxlab.analysis.tables.table import markdown
from ptxlab.results.frames import Lab

Shown = TypeVar("Shown")
_OF_CODE = {
    "smaller": "the code is smaller",
    "larger": "the code is larger",
    "same": "code size is unchanged",
}
_OF_TIME = {
    "faster": "it runs faster",
    "slower": "it runs slower",
    "same": "it runs as fast",
    "undecided": "the times are not told apart",
}
_EXAMPLES = 5
# A count that moves by less than this would print as 1.00×.
_SLIGHT = 0.005


@dataclass(frozen=True, repr=False)
class Prose:
    """Paragraphs of Markdown."""

    paragraphs: Sequence[str]

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self.paragraphs))

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<Prose: {captions.counted(len(self.paragraphs), 'paragraph')}>"


@dataclass(frozen=True)
class Effect:
    """One variant against its baseline: its row of a comparison's means, and its ratios."""

    metric: str
    mean: dict[str, Any]
    ratios: pd.DataFrame

    @property
    def ratio(self) -> float:
        return self.mean["ratio"]

    @property
    def verdict(self) -> str:
        return self.mean["verdict"]

    @property
    def figure(self) -> str:
        return captions.exact_ratio(self.ratio)

    @property
    def median(self) -> str:
        """A few extreme kernels can pull a mean far from the usual one."""
        return captions.exact_ratio(self.ratios["ratio"][self.ratios["in_mean"]].median())

    @property
    def words(self) -> str:
        if self.metric != TIME and self.verdict != "same" and abs(self.ratio - 1) < _SLIGHT:
            return f"{captions.name(self.metric)} hardly change{'s' * (self.metric == SIZE)}"
        if self.metric in (SIZE, TIME):
            return (_OF_TIME if self.metric == TIME else _OF_CODE)[self.verdict]
        change = {"smaller": "fall", "larger": "rise", "same": "stay the same"}[self.verdict]
        return f"{captions.name(self.metric)} {change}"

    def brief(self) -> str:
        """`the code is smaller (0.42×)`."""
        return f"{self.words} ({self.figure}{' the time' * (self.metric == TIME)})"

    def full(self) -> str:
        """`the code is smaller (0.42× over 12 kernels: 9 smaller and 3 the same)`."""
        timed, mean = self.metric == TIME, self.mean
        counts = {
            "lower": DOWN[not timed],
            "same": "the same",
            "higher": UP[not timed],
            "undecided": "undecided",
        }
        tally = captions.listed(f"{mean[column]} {word}" for column, word in counts.items() if mean[column])
        interval = f" the time, interval {captions.interval(mean['lo'], mean['hi'])}," * timed
        return (
            f"{self.words} ({self.figure}{interval} over "
            f"{captions.counted(mean['benchmarks'], 'kernel')}: {tally})"
        )

    def cases(self, verdicts: Iterable[str]) -> pd.DataFrame:
        """The ratios with these verdicts, the furthest from 1 first."""
        found = self.ratios[self.ratios["verdict"].isin(list(verdicts)) & self.ratios["in_mean"]]
        return found.sort_values("ratio", ascending=bool((found["ratio"] < 1).all()), kind="stable")

    def examples(self, verdicts: Iterable[str], most: int = _EXAMPLES) -> str:
        found = self.cases(verdicts)
        names = (
            f"{code(row.benchmark)} ({captions.exact_ratio(row.ratio)}"
            + (", with identical SASS)" if row.identical_code and self.metric == TIME else ")")
            for row in found.itertuples()
        )
        return captions.listed(names, most)

    @property
    def identical(self) -> str:
        return f"{self.ratios['identical_code'].sum()} of {captions.counted(len(self.ratios), 'kernel')}"


class Question:
    """Some results against one baseline, in any metric. Sentences then agree with tables of the same."""

    def __init__(self, lab: Lab, baseline: Baseline, pairwise: bool = False) -> None:
        self.lab, self.baseline, self.pairwise = lab, baseline, pairwise
        self._found: dict[str, Comparison] = {}

    def comparison(self, metric: str) -> Comparison:
        if metric not in self._found:
            self._found[metric] = compared(self.lab, metric, self.baseline, self.pairwise)
        return self._found[metric]

    def effect(self, metric: str, **key: str) -> Effect | None:
        """That of the variant with this key, on the GPU that timed most of it; None where it has no mean."""
        if not has(self.lab, metric):
            return None
        found = self.comparison(metric)
        means = found.means[found.means["benchmarks"] > 0]
        for column, value in key.items():
            means = means[means[column] == value]
        if means.empty:
            return None
        (mean,) = means.nlargest(1, "benchmarks").to_dict("records")
        ratios = found.ratios[found.ratios["variant"] == mean["variant"]]
        return Effect(metric, mean, ratios[ratios["gpu"] == mean["gpu"]] if metric == TIME else ratios)

    def effects(self, **key: str) -> list[Effect]:
        """On code size, and on time where that was measured."""
        return [effect for metric in (SIZE, TIME) if (effect := self.effect(metric, **key))]

    def full(self, **key: str) -> str:
        return ", and ".join(effect.full() for effect in self.effects(**key)) or "there is nothing to compare"

    def brief(self, **key: str) -> str:
        return briefly(self.effects(**key))


def briefly(effects: Sequence[Effect]) -> str:
    """Effects on the same kernels; one that covers others, as a time may, says how many."""
    counts = [effect.mean["benchmarks"] for effect in effects]
    clauses = (
        effect.brief() + f" on the {captions.counted(count, 'kernel')} timed" * (count != counts[0])
        for effect, count in zip(effects, counts, strict=True)
    )
    return " and ".join(clauses) or "there is nothing to compare"


def code(name: str) -> str:
    return f"`{name}`"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def on_speed(lab: Lab) -> str:
    """Where the times come from, or that there are none."""
    if not has(lab):
        return captions.NOT_TIMED
    rows = lab.variants[lab.variants["status"] == "ok"]
    timed = rows[rows[TIME].notna()]
    cover = "all" if len(timed) == len(rows) else f"{len(timed):,} of the"
    cards = markdown(captions.listed(timed["gpu"].unique()))
    return f"Times are from {cards}, for {cover} {len(rows):,} rows that work."


def scope(lab: Lab) -> Prose:
    """What the results hold, and where they come from."""
    return Prose([markdown(f"{captions.census(lab)} {captions.origin(lab)}") + f" **{on_speed(lab)}**"])


def if_timed(show: Callable[..., Shown], lab: Lab, *args: Any, **kwargs: Any) -> Shown | Prose:
    """A table or a figure of times, or in its place the statement that there are none."""
    return show(lab, TIME, *args, **kwargs) if has(lab) else Prose([f"*{captions.NOT_TIMED}*"])
