"""The test of one commit of a compiler, for `git bisect run`."""

from __future__ import annotations

import subprocess
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from ptxlab.diagnose.bisect.steps import headline
from ptxlab.diagnose.subject import Subject, figure, metric_called, passing_cache, shown
from ptxlab.errors import Status, UsageError, choose
from ptxlab.results.records import Result

_MISCOMPILED = (Status.WRONG, Status.FAULT, Status.TIMEOUT, Status.COMPILE_ERROR)


class Verdict(IntEnum):
    """As the exit statuses that git knows."""

    GOOD = 0
    BAD = 1
    SKIP = 125


@dataclass(frozen=True)
class Criterion:
    """A commit is bad if the row has one of the `statuses`, or else if its `metric` lies beyond a bound."""

    statuses: Collection[Status] = ()
    metric: str | None = None
    above: float | None = None
    below: float | None = None

    @classmethod
    def typed(
        cls, subject: Subject, bad: str | None, metric: str | None, above: float | None, below: float | None
    ) -> Criterion:
        if metric is not None and metric_called(metric, "status") != "status":
            if (above is None and below is None) or bad:
                raise UsageError("a metric goes with --above or --below, and not with --bad")
            return cls((), metric_called(metric), above, below)
        if above is not None or below is not None:
            raise UsageError("--above and --below need a --metric")
        if bad:
            known = [str(status) for status in Status if status is not Status.ERROR]
            return cls([Status(choose("status", word, known)) for word in bad.split(",")])
        own = subject.row.result.status
        return cls(_MISCOMPILED if own.has_code or own is Status.ERROR else [own])


def judge(
    subject: Subject, criterion: Criterion, compiler: Path | None, build: str | None
) -> tuple[Verdict, str]:
    """With the compiler as it is now, after the shell command `build`, and the reason."""
    toolchain = replace(subject.toolchain, path=compiler.absolute()) if compiler else subject.toolchain
    if not toolchain.path:
        raise UsageError(
            f"{subject.name} uses an installed compiler, which no commit changes; "
            "give your tree's with --compiler"
        )
    if build and (status := subprocess.run(build, shell=True).returncode):
        return Verdict.SKIP, f"the build failed with exit status {status}"
    # A commit may change a library or a script that the compiler's fingerprint knows nothing of.
    with passing_cache():
        result = subject.evaluate(toolchain, metric=criterion.metric or "status")
    if criterion.metric is None:
        if result.status in criterion.statuses:
            return Verdict.BAD, headline(result)
        return Verdict.GOOD if _is_good(result, subject, criterion) else Verdict.SKIP, headline(result)
    if (value := figure(result, criterion.metric)) is None:
        return Verdict.SKIP, f"there is no {criterion.metric}: {headline(result)}"
    is_above = criterion.above is not None and value > criterion.above
    is_below = criterion.below is not None and value < criterion.below
    return Verdict.BAD if is_above or is_below else Verdict.GOOD, f"{criterion.metric} is {shown(value)}"


def _is_good(result: Result, subject: Subject, criterion: Criterion) -> bool:
    """Code that was not checked shows only that it compiles. While a fix is sought, the bug is good."""
    own = subject.row.result.status
    if Status.OK in criterion.statuses:
        return result.status in (_MISCOMPILED if own.has_code else [own])
    if result.status is Status.UNCHECKED:
        return not subject.row.result.was_run
    return result.status is Status.OK
