"""The test of a candidate, with the cheapest rejection first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from ptxlab import toolchains
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.diagnose.reduce.candidates import Ran, Route, opened
from ptxlab.diagnose.reduce.goals import Failing, Goal, Wrong, cause_of
from ptxlab.diagnose.reduce.soundness import Panel, Screen
from ptxlab.diagnose.subject import COMPILERS, Subject
from ptxlab.errors import Status, UsageError
from ptxlab.results.records import Stage
from ptxlab.toolchains import Toolchain


class Verdict(IntEnum):
    """Each is the exit status of the process that finds it. 1 is left to Python's own failures."""

    KEPT = 0
    INVALID = 2
    BUG_GONE = 3
    UNDEFINED = 4
    HAZARD = 5
    TOO_SLOW = 6


@dataclass(frozen=True)
class Judge:
    """`idle` is what the original leaves unwritten. There is no `panel` where nothing can be run."""

    goal: Goal
    screen: Screen | None
    panel: Panel | None
    assembles: bool
    idle: str

    @classmethod
    def calibrated(cls, goal: Goal, original: Benchmark) -> Judge:
        """Raises UsageError where the original would not pass."""
        own, other = goal.route.run(original, assemble=True), goal.other.run(original)
        for ran in (own, other) if not isinstance(goal, Failing) else (other,):
            if ran.result.hazards:
                raise UsageError(f"it has a hazard, so no result can be expected: {ran.result.hazards[0]}")
        assembles = bool(own.result.failure and own.result.failure.stage is Stage.ASSEMBLE)
        panel = Panel.calibrated(original, goal.route, other.output) if other.output else None
        screen = Screen.calibrated(original, goal.route)
        judge = cls(goal, screen, panel, assembles, other.output.idle if other.output else "")
        if (verdict := judge.verdict(original)) is not Verdict.KEPT:
            raise UsageError(f"it does not pass the test itself: {verdict.name.lower().replace('_', ' ')}")
        return judge

    def verdict(self, candidate: Benchmark) -> Verdict:
        goal = self.goal
        if self.screen and not self.screen.accepts(candidate):
            return Verdict.INVALID
        own = goal.route.run(candidate, self.assembles)
        if not goal.is_promising(own):
            return (
                Verdict.UNDEFINED if own.result.status in (Status.FAULT, Status.TIMEOUT) else Verdict.BUG_GONE
            )
        if own.output and own.result.hazards:
            return Verdict.HAZARD
        other = goal.other.run(candidate)
        if not other.result.status.has_code or (self.panel and not other.output):
            return Verdict.UNDEFINED if other.result.was_run else Verdict.INVALID
        if other.result.hazards:
            return Verdict.HAZARD
        if (other.output and other.output.idle not in ("", self.idle)) or not goal.holds(
            candidate, own, other
        ):
            return Verdict.BUG_GONE
        if self.panel and other.output and not self.panel.accepts(candidate, other.output):
            return Verdict.UNDEFINED
        if own.result.was_run and not goal.is_promising(goal.route.run(candidate, assemble=True)):
            return Verdict.INVALID  # for ptxas
        return Verdict.KEPT


def goal_of(subject: Subject, oracle: Toolchain | None) -> Goal:
    """From what the row does now, held against the first other compiler that gets the benchmark right."""
    route, original = Route.of(subject), opened(subject.benchmark)
    own, now = route.run(original, assemble=True), subject.evaluate(metric="status")
    if now.status.has_code and not (oracle and now.status is Status.UNCHECKED and own.output):
        then = subject.row.result.status
        state = now.status if then.has_code else f"{now.status} now, though it was {then}"
        why = f" ({now.detail})" if now.failure else ""
        raise UsageError(f"it is {state}{why}. To keep it worse than another row, name that row too")
    if now.status is Status.ERROR:
        raise UsageError(f"what it meets is no compiler's doing: {now.detail}")
    if now.status is Status.UNSUPPORTED and not route.transcript(original).failed:
        raise UsageError(f"no compiler fails on it; it is unsupported: {now.detail}")
    reasons = []
    for other in [route.through(oracle)] if oracle else other_compilers(route, own):
        checked = other.run(subject.benchmark).result
        if not checked.status.has_code:
            reasons.append(f"{other.name} is {checked.status} ({checked.detail.partition(chr(10))[0]})")
        elif not own.output:
            return Failing(route, other, cause_of(own))
        elif (goal := Wrong(route, other)).holds(original, own, other.run(original)):
            return goal
        else:
            reasons.append(f"{other.name} gives the same output")
    raise UsageError(f"no other compiler gets it right, so nothing says what is right: {'; '.join(reasons)}")


def other_compilers(route: Route, own: Ran) -> Iterator[Route]:
    """Releases and routes of one compiler share their bugs. A fault of ptxlab's passes is not theirs."""
    family = own.result.compiler.partition(" ")[0].casefold()
    for name in COMPILERS:
        if name != family:
            yield route.through(toolchains.resolve(name))
    if route.variant.passes != "none":
        yield replace(route, variant=route.variant._replace(passes="none"))
