"""Which comparisons say who won.

Each compiler is set against one other with the same settings, whatever the report's baseline is. Measured
times go before predicted ones, workloads before all benchmarks, and a compiler's defaults before the rest.
Benchmarks that a study has built under several labels answer several questions, so each label stands apart.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptxlab.analysis import captions, pairing
from ptxlab.analysis.compare import COST, SIZE, TIME, Comparer, Comparison
from ptxlab.analysis.means import Mean
from ptxlab.analysis.report.views import distance, with_flags
from ptxlab.analysis.rows import Flags, Key, Rows
from ptxlab.analysis.subset import with_rows
from ptxlab.results.frames import Lab

_EVIDENCE = (TIME, COST, SIZE)
_MOST_ANSWERS, _MOST_LINES = 4, 6
_FEW_WORKLOADS = 5
_UNLABELLED = "no label"


class Contest(NamedTuple):
    """One metric over one set of benchmarks, which `noun` names. `label` is the study's for them, if any."""

    noun: str
    label: str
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


def _labels(lab: Lab) -> dict[str, str]:
    """Each benchmark's label. What follows `@` in the name of a sweep's point is its value, and no label."""
    return {
        name: "" if stored.defines else name.removeprefix(stored.family).removeprefix("@")
        for name, stored in lab.folder.benchmarks.items()
    }


class Contests:
    """`rivals` are the variants that have a baseline, and `all` has the most telling contest first.

    With no two compilers that were built alike, the variants are set against the report's baseline.
    """

    def __init__(self, lab: Lab, comparer: Comparer, baseline: Mapping[str, str], usual: str) -> None:
        self._lab, self._comparer, self._rows = lab, comparer, comparer.rows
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

    def _scopes(self, comparer: Comparer) -> dict[tuple[str, str], Comparer]:
        """By noun and label."""
        rows, programs = self._lab.variants, self._rows.holds("program")
        whole = programs | is_workload(self._rows)
        noun = "whole program" if (whole == programs).all() else "workload"
        labels = _labels(self._lab)
        if len(set(labels.values())) > 1:
            parts = rows.groupby(rows["benchmark"].map(labels), sort=False)
            noun = noun if whole.all() else "benchmark"
            return {(noun, label or _UNLABELLED): Comparer(with_rows(self._lab, own)) for label, own in parts}
        if whole.all() or not whole.any():
            return {(noun if whole.all() else "benchmark", ""): comparer}
        return {(noun, ""): Comparer(with_rows(self._lab, rows[whole])), ("benchmark", ""): comparer}

    def _contests(self, comparer: Comparer) -> Iterator[Contest]:
        """A weaker kind of evidence is there only where the stronger ones leave a gap."""
        scopes, lacking = self._scopes(comparer), self._working & set(self.rivals)
        is_partly_timed = (self._rows.holds(pairing.is_usable) & ~self._rows.known(TIME)).any()
        for metric in _EVIDENCE:
            names = list(scopes)
            if not lacking:  # beside times, one prediction speaks for the rows that have none
                names = names[-1:] if metric == COST and is_partly_timed else []
            for name in names:
                if self._can_compare(scopes[name].rows, metric):
                    contest = Contest(*name, scopes[name].compare(metric, self.baseline, pairwise=True))
                    yield contest
                    lacking -= {rival for rival in lacking if contest.mean(rival)}

    def _can_compare(self, rows: Rows, metric: str) -> bool:
        """Some benchmarks, such as programs in Fortran, may have been built without the baseline."""
        has_baseline = any(self.against(key[1:]) == key[1:] for key in rows.keys)
        return has_baseline and bool(pairing.has_value(rows, metric).any())

    def telling(self, variant: Key) -> list[tuple[Contest, Mean]]:
        """The best contest, or where there are labels, each that has enough benchmarks."""
        means = [(own, mean) for own in self.all if (mean := own.mean(variant))]
        alike = [(own, mean) for own, mean in means if own.found.metric == means[0][0].found.metric]
        # A few workloads among many other benchmarks do not speak for them all.
        enough = min(_FEW_WORKLOADS, max((mean.families for _, mean in alike), default=0) / 2)
        telling = [(own, mean) for own, mean in alike if mean.families >= enough]
        return telling[: _MOST_ANSWERS if alike and alike[0][0].label else 1]

    def best(self, variant: Key) -> tuple[Contest, Mean] | None:
        return next(iter(self.telling(variant)), None)

    def caveats(self, contest: Contest) -> list[str]:
        """Those of a prediction. All labels share theirs, so that they are said once."""
        if contest.label and contest.found.metric == COST:
            return self._comparer.compare(COST, self.baseline, pairwise=True).notes
        return captions.predicted(contest.found)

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
        return contest._replace(found=narrower.compare(contest.found.metric, self.baseline))

    def of(self, variants: list[Key]) -> list[Contest]:
        """Those of the best evidence that these variants have, and the widest prediction."""
        metrics = {best[0].found.metric for variant in variants if (best := self.best(variant))}
        widest = [own.noun for own in self.all if own.found.metric == COST][-1:]
        wanted = (
            own for own in self.all
            if own.found.metric in metrics or (own.found.metric == COST and own.noun in widest)
        )  # fmt: skip
        return [own for own in wanted if any(map(own.mean, variants))]
