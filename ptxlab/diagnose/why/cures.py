"""The smallest set of passes and flags that closes most of a gap, from builds that are each checked."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

from ptxlab import passes
from ptxlab.diagnose.subject import COMPILERS, Subject
from ptxlab.diagnose.why.gap import Gap
from ptxlab.errors import Status
from ptxlab.modes import Aggregates
from ptxlab.passes.driver.registry import ALL, BUILT_IN
from ptxlab.pipeline import building
from ptxlab.pipeline.study import Study
from ptxlab.pipeline.task import Settings
from ptxlab.results.records import Result, Variant
from ptxlab.runners import LocalRunner
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.flags import flags_of

MOST = 0.5  # of the gap
# A larger set is worth showing beside a smaller one where it makes the row this much quicker again.
_WORTHWHILE = 1.1
# A set does as well as another that it is this close to, and a step that gains less does nothing.
_NEAR = 1.03
_TIE = 1.005
_PASSES = (*ALL, *(name for name in BUILT_IN if name not in ALL))
_MOST_FLAGS = 3  # that are tried together


class Remedy(NamedTuple):
    """What is added to a row. `passes` are in the order in which they run.

    A mode changes how the kernel is called, so it is no cure, and is tried only when nothing else helps.
    """

    passes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[str, ...]:
        return *self.modes, *self.flags, *self.passes

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word for flag in self.flags for word in shlex.split(flag))

    def only(self, steps: Iterable[str]) -> Remedy:
        kept = set(steps)
        return Remedy(*(tuple(step for step in own if step in kept) for own in self))

    def applied(self, subject: Subject) -> tuple[Toolchain, Variant]:
        """A toolchain with more flags is named after them. A level replaces the row's."""
        variant, toolchain = subject.variant, subject.toolchain
        levels = [word for word in self.words if word.startswith("-O")]
        if words := [word for word in self.words if word not in levels]:
            name = "-".join([toolchain.name, *re.findall(r"\w+", " ".join(words))])
            toolchain = replace(subject.with_flags(*words), name=name)
        chain = passes.canonical("+".join([variant.passes, *self.passes]))
        opt = levels[-1][1:] if levels else variant.opt
        mode = Aggregates(self.modes[0]) if self.modes else variant.aggregates
        return toolchain, Variant(toolchain.name, opt, mode, chain)

    def __str__(self) -> str:
        chain = f"the pass{'es' if self.passes[1:] else ''} {'+'.join(self.passes)}" if self.passes else ""
        return " with ".join(
            filter(None, [*(f"the mode {mode}" for mode in self.modes), " ".join(self.flags), chain])
        )


@dataclass(frozen=True)
class Cure:
    """The row is predicted to get `gain` times quicker, which `closes` a share of the gap."""

    remedy: Remedy
    gain: float
    closes: float
    result: Result
    command: str = ""

    @property
    def passes(self) -> tuple[str, ...]:
        return self.remedy.passes

    @property
    def flags(self) -> tuple[str, ...]:
        return self.remedy.words


class Search:
    """Each round builds its candidates together, on all cores and through the caches."""

    def __init__(self, gap: Gap, runner: LocalRunner) -> None:
        self._gap, self._subject, self._runner = gap, gap.slow.subject, runner
        self._settings = Settings(self._subject.row.arch, self._subject.seed, check=True)
        listed, level = flags_of(self._subject.toolchain).cures, f"-{self._subject.variant.opt}"
        self._flags = [Remedy((), (flag,)) for flag in listed if flag != level]
        self.results: dict[Remedy, Result] = {}

    @property
    def tried(self) -> int:
        return len(self.results) - 1

    def obstacle(self, stored: str) -> str:
        """Build the first round, and say why no cure could be held to the `stored` PTX, if that is so."""
        # A program takes seconds to compile, so its flags wait until the passes have failed.
        early = [] if self._subject.benchmark.program else self._flags
        self._build([Remedy(), Remedy(ALL), *(Remedy((name,)) for name in _PASSES), *early])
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
        if not self._is_closed():
            self._build(self._flags)
        if not self._is_closed():
            self._combine()
        best = self._best(self.results)
        if self._gain(best) < _NEAR:
            return []
        # More than the whole gap is not asked for.
        whole = max(self._cost(best), self._gap.slow.cost - self._gap.excess)
        half = self._gap.slow.cost - MOST * self._gap.excess
        full = self._smallest(best, min(whole * _NEAR, half) if self._cost(best) < half else whole * _NEAR)
        least = self._smallest(full, half) if self._cost(full) < half else full
        chosen = [least, full] if self._cost(least) > _WORTHWHILE * self._cost(full) else [least]
        # A user of the compiler has its flags, and not ptxlab's passes.
        flag = self._best(remedy for remedy in self.results if not remedy.passes and len(remedy.flags) < 2)
        if self._cost(flag) < half and all(remedy.passes for remedy in chosen):
            chosen.append(flag)
        return list(map(self._cure, chosen))

    def other_mode(self) -> Cure | None:
        """The aggregate mode that closes most of the gap, if any does."""
        own = self._subject.variant.aggregates
        self._build(modes := [Remedy(modes=(mode,)) for mode in Aggregates if mode != own])
        best = self._cure(min(modes, key=self._cost))
        return best if best.closes > MOST else None

    def others(self, cures: Iterable[Cure]) -> list[Cure]:
        """The other single steps that close most of the gap."""
        shown = {step for cure in cures for step in cure.remedy.steps}
        singles = (r for r in self.results if len(r.passes) + len(r.words) == 1 and r.steps[0] not in shown)
        return [cure for cure in map(self._cure, singles) if cure.closes > MOST]

    def _cure(self, remedy: Remedy) -> Cure:
        closes = (self._gap.slow.cost - self._cost(remedy)) / self._gap.excess
        return Cure(remedy, self._gain(remedy), closes, self.results[remedy])

    def _is_closed(self) -> bool:
        return self._cost(self._best(self.results)) < (self._gap.slow.cost - self._gap.excess) * _WORTHWHILE

    def _combine(self) -> None:
        """The flags that help, with one another and with the passes."""
        helpful = sorted((r for r in self._flags if self._gain(r) > _NEAR), key=self._cost)[:_MOST_FLAGS]
        flags = tuple(remedy.flags[0] for remedy in helpful)
        others = tuple(name for name in _PASSES if name not in ALL and self._gain(Remedy((name,))) > _NEAR)
        gaining = tuple(name for name in _PASSES if self._gain(Remedy((name,))) > _NEAR)
        # A flag that does nothing alone may still open the way for a pass, as unrolling does.
        changing = [r.flags for r in self._flags if self.results[r].ptx != self.results[Remedy()].ptx]
        self._build(
            [
                *(Remedy((), pair) for pair in combinations(flags, 2)),
                *(Remedy(chain, own) for chain in (gaining, ALL + others) for own in ((), flags)),
                *(Remedy(ALL, own) for own in changing),
            ]
        )

    def _smallest(self, start: Remedy, bound: float) -> Remedy:
        """A part of `start` that costs no more than `bound`, and from which no step can be left out.

        All its single steps and pairs are tried, so a result of up to three steps is the smallest part.
        """
        idle = {report.name for report in self.results[start].reports if not report.changed}
        active = start.only(set(start.steps) - idle)
        for size in (1, 2):
            known = [r for r in self.results if 0 < len(r.steps) <= size and self._cost(r) <= bound]
            if not known:
                self._build(parts := [active.only(steps) for steps in combinations(active.steps, size)])
                known = [remedy for remedy in parts if self._cost(remedy) <= bound]
            if known:
                return self._best(known)
        self._build([active])
        current = active if self._cost(active) <= bound else start
        while True:
            fewer = {step: current.only(set(current.steps) - {step}) for step in current.steps}
            self._build(fewer.values())
            spare = [step for step, remedy in fewer.items() if self._cost(remedy) <= bound]
            if not spare:
                return current
            self._build([lean := current.only(set(current.steps) - set(spare))])
            current = lean if self._cost(lean) <= bound else self._best(fewer[step] for step in spare)

    def _best(self, remedies: Iterable[Remedy]) -> Remedy:
        """Of those that close the whole gap, or do as well as any, the first with the fewest words."""
        costs = {remedy: self._cost(remedy) for remedy in remedies}
        enough = max(min(costs.values()) * _TIE, (self._gap.slow.cost - self._gap.excess) * _NEAR)
        near = (remedy for remedy, cost in costs.items() if cost <= enough)
        return min(near, key=lambda remedy: len(remedy.passes) + len(remedy.words))

    def _gain(self, remedy: Remedy) -> float:
        return self._gap.slow.cost / self._cost(remedy)

    def _cost(self, remedy: Remedy) -> float:
        """One that is not shown to be right, or that brings a new hazard, costs too much."""
        result, before = self.results[remedy], self.results[Remedy()]
        is_sound = result.status is Status.OK and (before.hazards or not result.hazards)
        return result.figures.predicted.cost if result.figures.predicted and is_sound else float("inf")

    def _build(self, remedies: Iterable[Remedy]) -> None:
        wanted = [remedy for remedy in dict.fromkeys(remedies) if remedy not in self.results]
        if not wanted:
            return
        subject, variants = self._subject, {}
        study = Study(seed=subject.seed)
        for number, remedy in enumerate(wanted):
            toolchain, variant = remedy.applied(subject)
            # The variants of one name are one task, so the passes are dealt out under several.
            name = f"{toolchain.name} {0 if remedy.flags else number % self._runner.processes}"
            study.toolchains[name], variants[remedy] = toolchain, variant._replace(toolchain=name)
        study.add(subject.benchmark, [*variants.values(), *judges(subject, study)])
        built = building.results(study, self._settings, self._runner)
        self.results |= {remedy: built[subject.benchmark.name, own] for remedy, own in variants.items()}


def judges(subject: Subject, study: Study) -> list[Variant]:
    """Where a benchmark expects nothing, a row is right if the usual compilers agree with it."""
    return [study.variant(*Variant(name)) for name in COMPILERS if subject.benchmark.lacks_reference]
