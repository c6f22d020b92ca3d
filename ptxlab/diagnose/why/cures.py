"""The smallest set of passes and flags that closes most of a gap, from builds that are each checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from math import inf

from ptxlab.diagnose.subject import COMPILERS, Subject
from ptxlab.diagnose.why.edits import EDITS
from ptxlab.diagnose.why.gap import Gap, is_gcc_openmp
from ptxlab.diagnose.why.remedies import Cure, Remedy
from ptxlab.errors import Status
from ptxlab.modes import Aggregates
from ptxlab.passes.driver.registry import ALL, BUILT_IN, EXTENDED
from ptxlab.pipeline import building
from ptxlab.pipeline.study import Study
from ptxlab.pipeline.task import Settings
from ptxlab.results.records import Result, Variant
from ptxlab.runners import LocalRunner
from ptxlab.toolchains.flags import flags_of

MOST = 0.5  # of the gap
# A larger set is worth showing beside a smaller one where it makes the row this much quicker again.
_WORTHWHILE = 1.1
# A set does as well as another that it is this close to, and a step that gains less does nothing.
_NEAR = 1.03
_TIE = 1.005
_CHAINS = (ALL, EXTENDED)
_PASSES = (*EXTENDED, *(name for name in BUILT_IN if name not in EXTENDED))
_TOGETHER = (*EXTENDED, "generic-params")  # the passes that are tried on a program
_MOST_FLAGS = 3  # that are tried together


class Search:
    """Each round builds its candidates together, on all cores and through the caches."""

    def __init__(self, gap: Gap, runner: LocalRunner) -> None:
        self._gap, self._subject, self._runner = gap, gap.slow.subject, runner
        self._settings = Settings(self._subject.row.arch, self._subject.seed, check=True)
        level = f"-{self._subject.variant.opt}"
        self._flags = [Remedy((), (flag,)) for flag in self._listed() if flag != level]
        self._half = gap.slow.cost - MOST * gap.excess  # what a cure must cost less than
        self.results: dict[Remedy, Result] = {}

    @property
    def tried(self) -> int:
        return len(self.results) - 1

    def obstacle(self, stored: str) -> str:
        """Build the first round, and say why no cure could be held to the `stored` PTX, if that is so."""
        self._build([Remedy(), *self._first_round()])
        now, name = self.results[Remedy()], self._subject.name
        if now.ptx and now.ptx != stored:
            return f"{name} now comes out with other PTX than the folder holds. Build it again."
        if now.status is not Status.OK:
            detail = now.detail.partition("\n")[0]
            return f"No cure can be checked, since {name} is {now.status}: {detail}"
        return ""

    def cures(self) -> list[Cure]:
        """The smallest set that closes most of the gap, and a larger one that does much better.

        Where none closes most of it, this is the best that was found, if that does anything.
        """
        self._explore()
        best, half = self._best(self.results), self._half
        if self._gain(best) < _NEAR:
            return []
        # More than the whole gap is not asked for.
        whole = max(self._cost(best), self._gap.slow.cost - self._gap.excess)
        full = self._smallest(best, min(whole * _NEAR, half) if self._cost(best) < half else whole * _NEAR)
        least = self._smallest(full, half) if self._cost(full) < half else full
        chosen = [least, full] if self._cost(least) > _WORTHWHILE * self._cost(full) else [least]
        # A user of the compiler has its flags, and not ptxlab's passes.
        flag = self._best(remedy for remedy in self.results if not remedy.passes and len(remedy.steps) < 2)
        if self._cost(flag) < half and all(remedy.passes for remedy in chosen):
            chosen.append(flag)
        return list(map(self._cure, chosen))

    def other_mode(self) -> Cure | None:
        """The aggregate mode that closes most of the gap, if any does."""
        if self._subject.benchmark.program:
            return None
        own = self._subject.variant.aggregates
        self._build(modes := [Remedy(modes=(mode,)) for mode in Aggregates if mode != own])
        best = self._cure(min(modes, key=self._cost))
        return best if best.closes > MOST else None

    def others(self, cures: Iterable[Cure]) -> list[Cure]:
        """The other single steps that close most of the gap."""
        shown = {step for cure in cures for step in cure.remedy.steps}
        singles = (r for r in self.results if r.size == 1 and r.steps[0] not in shown)
        return [cure for cure in map(self._cure, singles) if cure.closes > MOST]

    def failed_edits(self) -> Iterator[str]:
        """A sentence for each edit that could not be shown to be right."""
        for remedy, result in self.results.items():
            if remedy.edits and remedy.size == 1 and self._cost(remedy) == inf:
                reason = result.detail or "\n".join(result.hazards or ()) or "it has no cost"
                yield f"After {remedy}, GCC's code fails the check: {reason.splitlines()[0]}"

    def _cure(self, remedy: Remedy) -> Cure:
        closes = (self._gap.slow.cost - self._cost(remedy)) / self._gap.excess
        return Cure(remedy, self._gain(remedy), closes, self.results[remedy])

    def _is_closed(self) -> bool:
        return self._cost(self._best(self.results)) < (self._gap.slow.cost - self._gap.excess) * _WORTHWHILE

    def _listed(self) -> tuple[str, ...]:
        return flags_of(self._subject.toolchain).cures

    def _first_round(self) -> list[Remedy]:
        singles = (Remedy((name,)) for name in _PASSES)
        return [*map(Remedy, _CHAINS), *singles, *self._flags, *self._with_edits()]

    def _with_edits(self) -> list[Remedy]:
        """Each edit that applies to a GCC OpenMP row, then all of them, and all with the passes."""
        if not is_gcc_openmp(self._subject):
            return []
        names = tuple(name for name, edit in EDITS.items() if edit.places(self._subject.benchmark))
        together = [Remedy(edits=names), Remedy(_TOGETHER, edits=names)] if names else []
        return [*(Remedy(edits=(name,)) for name in names), *together]

    def _explore(self) -> None:
        """If a gap is left, try the flags that help with one another and with the passes."""
        if self._is_closed():
            return
        helpful = sorted((r for r in self._flags if self._gain(r) > _NEAR), key=self._cost)[:_MOST_FLAGS]
        flags = tuple(remedy.flags[0] for remedy in helpful)
        gaining = tuple(name for name in _PASSES if self._gain(Remedy((name,))) > _NEAR)
        whole = min(_CHAINS, key=lambda chain: self._cost(Remedy(chain)))
        most = tuple(name for name in _PASSES if name in whole or name in gaining)
        edits = self._best(self.results).edits
        # A flag that does nothing alone may still open the way for a pass, as unrolling does.
        changing = [r.flags for r in self._flags if self.results[r].ptx != self.results[Remedy()].ptx]
        combined = [
            *(Remedy((), pair) for pair in combinations(flags, 2)),
            *(Remedy(chain, own) for chain in (gaining, most) for own in ((), flags)),
            *(Remedy(whole, own) for own in changing),
        ]
        self._build(remedy._replace(edits=edits) for remedy in combined)

    def _smallest(self, start: Remedy, bound: float) -> Remedy:
        """A part of `start` that costs no more than `bound`, and from which no step can be left out.

        All its single steps and pairs are tried, so a result of up to three steps is the smallest part.
        """
        current = self._active(start, bound)
        for size in (1, 2):
            known = [r for r in self.results if 0 < len(r.steps) <= size and self._cost(r) <= bound]
            if not known:
                self._build(parts := [current.only(steps) for steps in combinations(current.steps, size)])
                known = [remedy for remedy in parts if self._cost(remedy) <= bound]
            if known:
                return self._best(known)
        while True:
            fewer = {step: current.only(set(current.steps) - {step}) for step in current.steps}
            self._build(fewer.values())
            spare = [step for step, remedy in fewer.items() if self._cost(remedy) <= bound]
            if not spare:
                return current
            self._build([lean := current.only(set(current.steps) - set(spare))])
            current = lean if self._cost(lean) <= bound else self._best(fewer[step] for step in spare)

    def _active(self, start: Remedy, bound: float) -> Remedy:
        """Without the passes that changed nothing."""
        idle = {report.name for report in self.results[start].reports if not report.changed}
        self._build([active := start.only(set(start.steps) - idle)])
        return active if self._cost(active) <= bound else start

    def _best(self, remedies: Iterable[Remedy]) -> Remedy:
        """Of those that close the whole gap, or do as well as any, the first with the fewest words."""
        costs = {remedy: self._cost(remedy) for remedy in remedies}
        enough = max(min(costs.values()) * _TIE, (self._gap.slow.cost - self._gap.excess) * _NEAR)
        near = (remedy for remedy, cost in costs.items() if cost <= enough)
        return min(near, key=lambda remedy: remedy.size)

    def _gain(self, remedy: Remedy) -> float:
        return self._gap.slow.cost / self._cost(remedy)

    def _cost(self, remedy: Remedy) -> float:
        """One that is not shown to be right, or that brings a new hazard, costs too much."""
        result, before = self.results[remedy], self.results[Remedy()]
        # An edit can make lanes race that did not, so there no hazard is put down to the original.
        is_sound = result.status is Status.OK and (
            not result.hazards or (before.hazards and not remedy.edits)
        )
        return result.figures.predicted.cost if result.figures.predicted and is_sound else inf

    def _build(self, remedies: Iterable[Remedy]) -> None:
        wanted = [remedy for remedy in dict.fromkeys(remedies) if remedy not in self.results]
        self.results |= self._results(wanted, self._settings) if wanted else {}

    def _results(self, remedies: list[Remedy], settings: Settings) -> dict[Remedy, Result]:
        subject, study = self._subject, Study(seed=self._subject.seed)
        keys: dict[Remedy, tuple[str, Variant]] = {}
        for number, remedy in enumerate(remedies):
            benchmark, (toolchain, variant) = remedy.benchmark(subject), remedy.applied(subject)
            # The variants of one name are one task, so the passes are dealt out under several.
            name = f"{toolchain.name} {0 if remedy.flags else number % self._runner.processes}"
            study.toolchains[name] = toolchain
            keys[remedy] = benchmark.name, variant._replace(toolchain=name)
            study.add(benchmark, [keys[remedy][1], *judges(subject, study, self._gap.fast.subject)])
        built = building.results(study, settings, self._runner)
        return {remedy: built[key] for remedy, key in keys.items()}


class QuickSearch(Search):
    """For a program, whose candidates take seconds each. It stops at the first cure that it finds."""

    def _listed(self) -> tuple[str, ...]:
        return flags_of(self._subject.toolchain).first

    def _first_round(self) -> list[Remedy]:
        return self._with_edits() or [Remedy(_TOGETHER)]

    def _explore(self) -> None:
        if self._gain(self._best(self.results)) < _NEAR:  # as where an edit breaks the program
            self._build([Remedy(_TOGETHER)])
        start = self._best(self.results)
        is_beyond = self._gap.beyond_flags > self._half and self._gain(start) < _NEAR
        if self._cost(start) < self._half or is_beyond:
            return
        # The flags go on top of the best so far. One that changes no PTX is not worth a run.
        flagged = [start._replace(flags=remedy.flags) for remedy in self._flags]
        distinct = {self.results[start].ptx: start}
        compiled = self._results(flagged, replace(self._settings, check=False, assemble=False))
        for remedy, result in compiled.items():
            distinct.setdefault(result.ptx, remedy)
        self._build(distinct.values())
        helpful = [own for own in distinct.values() if self._cost(own) * _NEAR < self._cost(start)]
        self._build([start._replace(flags=tuple(flag for own in helpful for flag in own.flags))])

    def _smallest(self, start: Remedy, bound: float) -> Remedy:
        """A cure is also tried without its passes, since a user of the compiler does not have them."""
        if self._cost(start) < self._half:
            self._build([start._replace(passes=())])
        enough = [own for own in self.results if own.steps and self._cost(own) <= bound]
        return self._active(min(enough, key=lambda own: own.size, default=start), bound)


def judges(subject: Subject, study: Study, rival: Subject | None = None) -> list[Variant]:
    """Where a benchmark expects nothing, a row is right if the usual compilers agree with it.

    A `rival` that is another of them, and is right, does as well alone and is built already.
    """
    names: Iterable[str] = COMPILERS if subject.benchmark.lacks_reference else ()
    if names and rival and rival.row.result.status is Status.OK:
        pair = {subject.variant.toolchain, rival.variant.toolchain}
        if len(pair) == 2 and pair <= set(COMPILERS):
            return [study.variant(*rival.variant)]
    return [study.variant(*Variant(name)) for name in names]
