"""One variant against another, with what was measured and what is predicted kept apart."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

import pandas as pd

from ptxlab.analysis import captions
from ptxlab.analysis.compare import COST, TIME
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import VARIANT, usable
from ptxlab.analysis.subset import subset, with_rows
from ptxlab.modes import Aggregates
from ptxlab.results import times
from ptxlab.results.frames import Lab
from ptxlab.results.records import Variant
from scripts.studies.compilers import GCC, LEVEL, REFERENCE
from scripts.studies.prose import Effect, Question, UnansweredError

# A kernel gains or loses where its time moves by this much.
NOTABLE = 0.05


class Kind(StrEnum):
    """In the order in which they are shown. A workload's value is its tag."""

    WORKLOAD = "workload"
    HELD_OUT = "held-out"
    MICRO = "microbenchmark"


def variant(passes: str = "none", toolchain: str = GCC, mode: Aggregates = Aggregates.BYREF) -> Variant:
    return Variant(toolchain, LEVEL, mode, passes)


@lru_cache(maxsize=2)
def with_borrowed_times(lab: Lab) -> Lab:
    """A row that was not timed takes the time of one with its `run_key`: the same PTX, case and seed.

    It takes that row's index too, by which `compare` finds the samples, and is marked `borrowed`.
    """
    rows = lab.variants
    ran = {index: (lab.folder.rows[index].benchmark, lab.folder.rows[index].run_key) for index in rows.index}
    working = usable(rows)[TIME]
    timed = {ran[index]: index for index in working.dropna().index[::-1]}
    lender = pd.Series(rows.index, rows.index)
    untimed = working.index[working.isna()]
    lender[untimed] = [timed.get(ran[index], index) for index in untimed]
    lent = rows.loc[lender, list(times.COLUMNS)].set_axis(rows.index)
    return with_rows(lab, rows.assign(**lent, borrowed=lender != rows.index).set_axis(list(lender)))


@dataclass(frozen=True)
class Kernel:
    """One benchmark's ratios. It goes by `measured` where it has one, and else by `predicted`.

    `is_sure` means that this ratio is beyond the noise of the timing, or beyond the model's error.
    """

    name: str
    kind: Kind
    measured: float | None
    predicted: float
    is_sure: bool

    @property
    def is_workload(self) -> bool:
        return self.kind is not Kind.MICRO

    @property
    def place(self) -> tuple[int, float]:
        return list(Kind).index(self.kind), self.ratio

    @property
    def ratio(self) -> float:
        return self.predicted if self.measured is None else self.measured

    @property
    def is_notable(self) -> bool:
        return abs(self.ratio - 1) >= NOTABLE and (self.is_sure or self.measured is None)

    @property
    def gains(self) -> bool:
        return self.is_notable and self.is_sure and self.ratio < 1

    @property
    def loses(self) -> bool:
        return self.is_notable and self.is_sure and self.ratio > 1


@dataclass(frozen=True)
class Trial:
    """Its means are over the workloads of its `kind` that both variants have."""

    lab: Lab
    tried: Variant
    baseline: Variant
    kind: Kind = Kind.WORKLOAD

    @cached_property
    def _pair(self) -> Lab:
        lab = with_borrowed_times(self.lab)
        keys = pd.MultiIndex.from_frame(lab.variants[VARIANT])
        return with_rows(lab, lab.variants[keys.isin([self.tried, self.baseline])])

    def _effect(self, metric: str, part: Lab) -> Effect | None:
        if len(part.variants[VARIANT].drop_duplicates()) < 2:
            return None
        return Question(part, dict(zip(VARIANT, map(str, self.baseline), strict=True))).effect(metric)

    @cached_property
    def measured(self) -> Effect | None:
        return self._effect(TIME, subset(self._pair, self.kind))

    @cached_property
    def predicted(self) -> Effect | None:
        return self._effect(COST, subset(self._pair, self.kind))

    def over(self, metric: str, benchmarks: list[str] | None = None) -> Effect | None:
        """Over the benchmarks named, or over all, whether they are workloads or not."""
        return self._effect(metric, subset(self._pair, benchmark=benchmarks) if benchmarks else self._pair)

    @property
    def was_timed(self) -> bool:
        """Whether the variant itself ran on a GPU. Borrowed times are mostly those of unchanged code."""
        rows = subset(self._pair, toolchain=self.tried.toolchain, passes=self.tried.passes).variants
        return bool((rows[TIME].notna() & ~rows["borrowed"]).any())

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        """The workloads first, and the lowest ratio first among them."""
        time, cost = self.over(TIME), self.over(COST)
        timed = {row.benchmark: row for row in time.ratios.itertuples()} if time else {}
        workloads = set(subset(self._pair, self.kind).variants["benchmark"])
        found = [
            Kernel(
                row.benchmark,
                self.kind if row.benchmark in workloads else Kind.MICRO,
                timed[row.benchmark].ratio if row.benchmark in timed else None,
                row.ratio,
                timed.get(row.benchmark, row).verdict in (*DOWN, *UP),
            )
            for row in (cost.ratios.itertuples() if cost else ())
        ]
        return {k.name: k for k in sorted(found, key=lambda k: k.place)}

    @property
    def workloads(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels.values() if kernel.is_workload]


def changed(effect: Effect) -> int:
    """How many of the kernels in a mean differ from their baseline in machine code."""
    return int((effect.ratios["in_mean"] & ~effect.ratios["identical_code"]).sum())


def needed(effect: Effect | None, metric: str) -> Effect:
    """For a sentence that cannot do without it."""
    if effect is None:
        raise UnansweredError(captions.NOT_TIMED if metric == TIME else "The results lack a variant.")
    return effect


def furthest(effect: Effect) -> str | None:
    """The kernel whose ratio is furthest from 1, if that is notable."""
    name = effect.singles.clip(lower=1 / effect.singles).idxmax()
    return name if abs(effect.on(name) - 1) >= NOTABLE else None


def left_out(lab: Lab, name: str) -> Trial:
    """`all` without one pass, against `all`."""
    return Trial(lab, variant(f"all-{name}"), variant("all"))


def to_clang(lab: Lab, passes: str) -> Trial:
    """GCC against clang, with the same passes on both."""
    return Trial(lab, variant(passes), variant(passes, REFERENCE))
