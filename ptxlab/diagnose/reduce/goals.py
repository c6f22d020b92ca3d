"""What a candidate must keep doing: come out wrong, crash its compiler, or be worse than another row."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.diagnose.reduce.candidates import Ran, Route
from ptxlab.diagnose.subject import Subject, figure, metric_called, shown
from ptxlab.errors import Status, UsageError
from ptxlab.results.records import Stage

# Without a factor of the user's, a candidate must keep this share of the gap.
_SHARE_OF_GAP = 0.75
_WRITTEN = "unique_bytes_written"
_CAUSE = re.compile(r"error|fatal|Assertion|UNREACHABLE|during \w+ pass|Running pass|did not finish")
_PARTICULARS = re.compile(
    r"^\S+:\d+:(?:\d+:)?|on (?:function|module) .*|0x[0-9a-f]+|\bline \d+|[%$]\w+|^\d+\."
)


@dataclass(frozen=True)
class Goal(ABC):
    """`other` is the compiler or the row that the candidates of `route` are held against."""

    route: Route
    other: Route

    def is_promising(self, own: Ran) -> bool:
        """What can be told from the row's own build, which is the first to be made."""
        return bool(own.output)

    @abstractmethod
    def holds(self, candidate: Benchmark, own: Ran, other: Ran) -> bool: ...

    @abstractmethod
    def title(self, candidate: Benchmark, own: Ran, other: Ran) -> str:
        """What the compiler does, to follow its name."""


class Wrong(Goal):
    def holds(self, candidate: Benchmark, own: Ran, other: Ran) -> bool:
        return bool(own.output and other.output and own.output.difference(other.output))

    def title(self, candidate: Benchmark, own: Ran, other: Ran) -> str:
        return "computes a wrong result"


@dataclass(frozen=True)
class Failing(Goal):
    """The compiler crashes, or its code faults or hangs. `cause` keeps that from turning into another bug."""

    cause: tuple[str, ...]

    def is_promising(self, own: Ran) -> bool:
        return cause_of(own) == self.cause

    def holds(self, candidate: Benchmark, own: Ran, other: Ran) -> bool:
        return True

    def title(self, candidate: Benchmark, own: Ran, other: Ran) -> str:
        failure = own.result.failure
        assert failure
        if failure.stage is Stage.CHECK:
            return "makes code that " + ("never ends" if failure.status is Status.TIMEOUT else "faults")
        if failure.stage is Stage.ASSEMBLE:
            return "makes PTX that ptxas does not assemble"
        return "does not finish" if failure.status is Status.TIMEOUT else "fails on code that others compile"


@dataclass(frozen=True)
class Worse(Goal):
    """A candidate writes as many bytes as the original, or else all its threads would do one's work."""

    rows: tuple[Subject, Subject]
    metric: str
    factor: float
    written: float

    @classmethod
    def between(cls, subject: Subject, better: Subject, metric: str | None, factor: float | None) -> Worse:
        if subject.row.benchmark != better.row.benchmark or subject.row == better.row:
            raise UsageError(f"{subject.name} and {better.name} must be two rows of one benchmark")
        if factor is not None and not factor > 1:
            raise UsageError(f"the factor must be more than 1, not {factor:g}")
        results = subject.evaluate(), better.evaluate()
        usual = "cost" if all(figure(result, "cost") for result in results) else "dyn_instructions"
        metric = metric_called(metric or usual)
        worse, good = (figure(result, metric) for result in results)
        if worse is None or good is None:
            name, result = (subject.name, results[0]) if worse is None else (better.name, results[1])
            raise UsageError(f"{name} has no {metric}: it is {result.status}")
        if not good:
            raise UsageError(f"{better.name} has a {metric} of 0, of which there is no multiple")
        if worse <= good or worse < (factor or 1) * good:
            wanted = f"{factor:g} times that of" if factor else "more than that of"
            raise UsageError(
                f"the {metric} of {subject.name}, {shown(worse)}, "
                f"is not {wanted} {better.name}, {shown(good)}"
            )
        kept = factor or 1 + _SHARE_OF_GAP * (worse / good - 1)
        return cls(
            Route.of(subject),
            Route.of(better),
            (subject, better),
            metric,
            kept,
            figure(results[1], _WRITTEN) or 0,
        )

    def holds(self, candidate: Benchmark, own: Ran, other: Ran) -> bool:
        if own.output and other.output and own.output.difference(other.output):
            return False
        if (figure(other.result, _WRITTEN) or 0) < self.written:
            return False
        worse, good = self.figures(candidate, own, other)
        return bool(worse and good and worse >= self.factor * good)

    def figures(self, candidate: Benchmark, own: Ran, other: Ran) -> list[float | None]:
        """Machine code is made only for a metric that needs it."""
        return [
            figure(ran.result, self.metric)
            or figure(
                replace(row, benchmark=replace(candidate, lacks_reference=False)).evaluate(
                    metric=self.metric
                ),
                self.metric,
            )
            for ran, row in zip((own, other), self.rows, strict=True)
        ]

    def title(self, candidate: Benchmark, own: Ran, other: Ran) -> str:
        worse, good = self.figures(candidate, own, other)
        assert worse and good
        return f"has {worse / good:.3g} times the {self.metric} of {other.result.compiler}"


def cause_of(ran: Ran) -> tuple[str, ...]:
    """A failure without what a smaller source changes: places, addresses and the names of registers."""
    if not (failure := ran.result.failure) or failure.status.has_code:
        return ()
    if failure.stage is Stage.CHECK:
        return failure.stage, failure.status
    first, *rest = (line for line in failure.message.splitlines() if not line.startswith("command: "))
    telling = (line for line in rest if _CAUSE.search(line) and "Program arguments" not in line)
    said = dict.fromkeys(_PARTICULARS.sub("", line).strip() for line in (first, *telling))
    return failure.stage, failure.status, *said
