"""Which comparisons say who won.

Each compiler is set against one other with the same settings, whatever the report's baseline is. Measured
times go before predicted ones, workloads before all benchmarks, and a compiler's defaults before the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptxlab.analysis import pairing
from ptxlab.analysis.compare import COST, SIZE, TIME, Comparer, Comparison
from ptxlab.analysis.means import Mean
from ptxlab.analysis.report.views import distance, with_flags
from ptxlab.analysis.rows import Flags, Key, Rows
from ptxlab.analysis.subset import with_rows
from ptxlab.results.frames import Lab

_EVIDENCE = (TIME, COST, SIZE)
_MOST_ANSWERS, _MOST_LINES = 4, 6
_FEW_WORKLOADS = 5


class Contest(NamedTuple):
    """One metric over one set of benchmarks, which `noun` names."""

    noun: str
    found: Comparison

    def mean(self, variant: Key) -> Mean | None:
        """On the GPU that timed the most."""
        own = (mean for mean in self.found.each_mean if mean.key == variant and mean.benchmarks)
        return max(own, key=lambda mean: mean.benchmarks, default=None)

    def singles(self, mean: Mean) -> list[tuple[float, str]]:
        """The ratios in a mean with their benchmarks, rising."""
        ratios = self.found.ratios
        own = ratios["in_mean"].to_numpy(bool) & (ratios["variant"].to_numpy(object) == mean.variant)
        if mean.gpu:
            own &= ratios["gpu"].to_numpy(object) == mean.gpu.partition(" against ")[0]
        return sorted(
            zip(*(ratios[name].to_numpy(object)[own] for name in ("ratio", "benchmark")), strict=True)
        )


def is_workload(rows: Rows) -> Flags:
    return rows.holds(lambda frame: frame["tags"].map(lambda tags: "workload" in tags.split()))


class Contests:
    """`rivals` are the variants that have a baseline, and `all` has the most telling contest first.

    With no two compilers that were built alike, the variants are set against the report's baseline.
    """

    def __init__(self, lab: Lab, comparer: Comparer, baseline: Mapping[str, str], usual: str) -> None:
        self._lab, self._rows = lab, comparer.rows
        self._working = {key[1:] for key in self._rows.where(self._rows.holds(pairing.is_usable)).chosen}
        named = baseline.get("toolchain")
        reference = named if named and any(variant[0] == named for variant in self._working) else usual
        variants = dict.fromkeys(key[1:] for key in self._rows.keys)
        for self.baseline in ({"toolchain": reference}, dict(baseline)):
            self.rivals = [own for own in variants if self.against(own) in variants.keys() - {own}]
            if self.rivals:
                break
        self.is_between_compilers = list(self.baseline) == ["toolchain"]
        self.all = list(self._contests(comparer))

    def against(self, variant: Key) -> Key:
        return pairing.against(variant, self.baseline)

    def _scopes(self, comparer: Comparer) -> dict[str, Comparer]:
        programs = self._rows.holds("program")
        whole = programs | is_workload(self._rows)
        noun = "whole program" if (whole == programs).all() else "workload"
        if whole.all() or not whole.any():
            return {noun if whole.all() else "benchmark": comparer}
        return {noun: Comparer(with_rows(self._lab, self._lab.variants[whole])), "benchmark": comparer}

    def _contests(self, comparer: Comparer) -> Iterator[Contest]:
        """A weaker kind of evidence is there only where the stronger ones leave a gap."""
        scopes, lacking = self._scopes(comparer), self._working & set(self.rivals)
        is_partly_timed = (self._rows.holds(pairing.is_usable) & ~self._rows.known(TIME)).any()
        for metric in _EVIDENCE:
            nouns = list(scopes)
            if not lacking:  # beside times, one prediction speaks for the rows that have none
                nouns = nouns[-1:] if metric == COST and is_partly_timed else []
            for noun in nouns:
                if pairing.has_value(scopes[noun].rows, metric).any():
                    yield (
                        contest := Contest(noun, scopes[noun].compare(metric, self.baseline, pairwise=True))
                    )
                    lacking -= {rival for rival in lacking if contest.mean(rival)}

    def best(self, variant: Key) -> tuple[Contest, Mean] | None:
        """A few workloads among many other benchmarks do not speak for them all."""
        means = [(own, mean) for own in self.all if (mean := own.mean(variant))]
        alike = [(own, mean) for own, mean in means if own.found.metric == means[0][0].found.metric]
        enough = min(_FEW_WORKLOADS, alike[-1][1].families / 2) if alike else 0
        return next(((own, mean) for own, mean in alike if mean.families >= enough), None)

    def _weakness(self, variant: Key) -> int:
        best = self.best(variant)
        return _EVIDENCE.index(best[0].found.metric) if best else len(_EVIDENCE)

    def _effect(self, variant: Key) -> float:
        best = self.best(variant)
        return abs(math.log(best[1].ratio)) if best else 0

    def ranked(self) -> tuple[list[Key], list[Key]]:
        """The few variants that get a sentence, and those that get a line of a small table."""
        if not self.is_between_compilers:
            ranked = sorted(self.rivals, key=lambda own: (self._weakness(own), -self._effect(own)))
            return ranked[: _MOST_ANSWERS // 2], ranked[:_MOST_LINES]
        plainest: dict[str, Key] = {}
        for own in sorted(
            self.rivals,
            key=lambda own: (own[-1] != "none", self._weakness(own), distance(own, pairing.USUAL)),
        ):
            plainest.setdefault(own[0], own)
        flagged = with_flags(self._lab)
        plain = [own for own in plainest.values() if own[0] not in flagged] or list(plainest.values())
        others = [own for own in self.rivals if own not in plain and plainest[own[0]] in plain]
        rewritten = [own for own in others if own == (*plainest[own[0]][:-1], "all")]
        more = next((own for own in (others, rewritten) if len(plain + own) <= _MOST_LINES), [])
        return plain[:_MOST_ANSWERS], plain[:_MOST_LINES] + more

    def beside(self, contest: Contest, variant: Key, first: Key) -> Contest | None:
        """`contest` for a variant, over just the benchmarks in the mean of `first`, if it has them all.

        Otherwise what looks like the effect of a setting may be that of other benchmarks.
        """
        own, theirs = contest.mean(variant), contest.mean(first)
        if not (own and theirs):
            return contest if own else None
        has, wanted = ({name for _, name in contest.singles(mean)} for mean in (own, theirs))
        if not has > wanted:
            return contest if has == wanted else None
        sides = variant, self.against(variant)
        kept = [key[0] in wanted and key[1:] in sides for key in self._rows.keys]
        narrower = Comparer(with_rows(self._lab, self._lab.variants[kept]))
        return Contest(contest.noun, narrower.compare(contest.found.metric, self.baseline))

    def of(self, variants: list[Key]) -> list[Contest]:
        """Those of the best evidence that these variants have, and the widest prediction."""
        metrics = {best[0].found.metric for variant in variants if (best := self.best(variant))}
        widest = [own.noun for own in self.all if own.found.metric == COST][-1:]
        wanted = (
            own for own in self.all
            if own.found.metric in metrics or (own.found.metric == COST and own.noun in widest)
        )  # fmt: skip
        return [own for own in wanted if any(map(own.mean, variants))]
