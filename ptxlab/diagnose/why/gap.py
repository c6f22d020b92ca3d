"""Which of two rows is slower, by how much, and how far that can be trusted."""

from __future__ import annotations

import re
from dataclasses import dataclass

import msgspec

from ptxlab.benchmarks.programs import Model
from ptxlab.diagnose.lines.spending import Spending
from ptxlab.diagnose.subject import Subject
from ptxlab.model.bottleneck import LAUNCH
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.statistics import SAME_WITHIN
from ptxlab.toolchains.gcc.offload import OffloadGcc

LIMITS = {
    "issue": "the issue of instructions",
    "alu": "integer and logic arithmetic",
    "imad": "integer multiplication",
    "fp64": "double-precision arithmetic",
    "special": "the special-function unit",
    "constant": "the constant cache",
    "l1": "the L1 cache and shared memory",
    "atomics": "atomics on one address",
    "l2-read": "reads from L2",
    "l2-write": "stores, which all go to L2, even local ones",
    "dram": "the bandwidth of main memory",
    "latency": "waits that too few warps are resident to hide",
    "blocks": "the start of blocks",
    "launch": "the fixed cost of each launch",
}
_LIBGOMP = re.compile(r"(GOMP|gomp|GOACC|omp|acc)_\w+(\$.*)?")


def is_gcc_openmp(subject: Subject) -> bool:
    program = subject.benchmark.program
    return bool(program and program.model is Model.OPENMP) and isinstance(subject.toolchain, OffloadGcc)


def is_libgomp(function: str) -> bool:
    return bool(_LIBGOMP.fullmatch(function)) and "_omp_fn" not in function


def libgomp_cost(row: Spending) -> float:
    program = row.subject.benchmark.program
    return sum(own.cost for own in row.spent if program and is_libgomp(own.function))


class Time(msgspec.Struct, frozen=True):
    """Some of a timed row's columns."""

    gpu: str
    time_us: float
    time_lo_us: float
    time_hi_us: float
    too_short: bool | None = None


@dataclass(frozen=True)
class Gap:
    """`times` are those of the slower row and the faster, where both were timed alike."""

    slow: Spending
    fast: Spending
    times: tuple[Time, Time] | None

    @classmethod
    def between(cls, folder: Folder, first: Spending, second: Spending) -> Gap:
        joined = times.join(folder).columns
        cells = [joined[folder.rows.index(own.subject.row)] for own in (first, second)]
        conditions = {tuple(own.get(name) for name in ("gpu", "time_size", "l2")) for own in cells}
        if len(conditions) > 1 or not all(own.get("time_us") for own in cells):
            return cls(first, second, None) if first.cost >= second.cost else cls(second, first, None)
        a, b = (msgspec.convert(own, Time) for own in cells)
        return cls(first, second, (a, b)) if a.time_us >= b.time_us else cls(second, first, (b, a))

    @property
    def predicted(self) -> float:
        return self.slow.cost / self.fast.cost

    @property
    def ratio(self) -> float:
        return self.times[0].time_us / self.times[1].time_us if self.times else self.predicted

    @property
    def is_seen(self) -> bool:
        """Whether the model finds the slower row dearer, so that it can say where."""
        return self.predicted > 1 + SAME_WITHIN

    @property
    def exists(self) -> bool:
        if self.times:
            return self.times[0].time_lo_us > self.times[1].time_hi_us and self.ratio > 1 + SAME_WITHIN
        return self.is_seen

    @property
    def excess(self) -> float:
        """The cycles that a cure would have to save."""
        return self.slow.cost * (1 - 1 / (self.predicted if self.is_seen else self.ratio))

    @property
    def beyond_flags(self) -> float:
        """The slower row's cycles that its compiler's flags cannot reach, since libgomp comes ready-built."""
        return libgomp_cost(self.slow) + self.slow.limits[LAUNCH]

    @property
    def labels(self) -> tuple[str, str]:
        """What tells the slower row and the faster apart, such as gcc and clang."""
        pairs = zip(self.slow.subject.variant, self.fast.subject.variant, strict=True)
        slow, fast = zip(*((str(a), str(b)) for a, b in pairs if a != b), strict=True)
        return "/".join(slow), "/".join(fast)

    def verdict(self) -> str:
        slow, fast = self.slow.subject, self.fast.subject
        card, error = self.slow.calibration.card, self.slow.calibration.error
        if self.times:
            a, b = self.times
            figures = f"{a.time_us:,.1f} against {b.time_us:,.1f} µs, measured on an {a.gpu}"
            short = " A time this short is largely that of any launch." if b.too_short else ""
            if not self.exists:
                return f"{slow.name} and {fast.name} cannot be told apart: {figures}.{short}"
            is_off = max(self.ratio / self.predicted, self.predicted / self.ratio) > error
            doubt = ", so it misses this case, and all that follows is in doubt" if is_off else ""
            return (
                f"{slow.name} is {self.ratio:.2f}× slower than {fast.name}: {figures}.{short} "
                f"The model predicts {self.predicted:.2f}×{doubt}."
            )
        totals = slow.row.result.figures.totals
        size = f" with the arguments {totals.counted_args}" if totals and totals.counted_args else ""
        origin = f"predicted for an {card.name}{size}, not measured"
        if not self.exists:
            hashes = [own.row.result.figures.resources for own in (slow, fast)]
            is_same = hashes[0] and hashes[1] and hashes[0].sass_hash == hashes[1].sass_hash
            same = " Their machine code is identical." if is_same else ""
            return f"{slow.name} and {fast.name} cost the same within {SAME_WITHIN:.0%}: {origin}.{same}"
        doubts = []
        if self.ratio <= error:
            doubts.append(f"That is inside the model's error of {error:.2f}×, so there may be no gap.")
        if slow.benchmark.program:
            doubts.append("The model has not been validated on whole programs.")
        if slow.row.arch.rstrip("af") != card.arch:
            doubts.append(f"No card of {slow.row.arch} is calibrated.")
        return " ".join([f"{slow.name} is {self.ratio:.2f}× slower than {fast.name}: {origin}.", *doubts])

    def bottleneck(self) -> str:
        (slow, cost), fast = next(iter(self.slow.limits.items())), next(iter(self.fast.limits))
        other = "the same" if fast == slow else f"{LIMITS[fast]} ({fast})"
        return (
            f"The slower row's bottleneck is {LIMITS[slow]} ({slow}), with {cost / self.slow.cost:.0%} "
            f"of its cost. The faster row's is {other}."
        )
