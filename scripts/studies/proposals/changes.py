"""The changes that changes.toml describes, ranked by what the results say of them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from ptxlab.analysis.compare import COST
from ptxlab.modes import Aggregates
from ptxlab.results.frames import Lab
from scripts.studies.compilers import GCC
from scripts.studies.proposals.trials import Kernel, Kind, Trial, needed, variant
from scripts.studies.prose import Effect


class StandIn(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The variant that stands for a changed GCC."""

    toolchain: str = GCC
    passes: str = "none"
    on_top_of: str = "none"

    def trial(self, lab: Lab, mode: Aggregates = Aggregates.BYREF, kind: Kind = Kind.WORKLOAD) -> Trial:
        baseline = variant(self.on_top_of, GCC, mode)
        return Trial(lab, variant(self.passes, self.toolchain, mode), baseline, kind)


class Change(StandIn, frozen=True, kw_only=True):
    """changes.toml describes the fields."""

    title: str
    today: str
    where: str
    note: str = ""
    flag: str = ""
    level: str = ""


class Catalogue(Struct, frozen=True, forbid_unknown_fields=True):
    release: str
    together: StandIn
    unlisted: dict[str, str]
    changes: list[Change] = msgspec.field(name="change")


CATALOGUE = msgspec.toml.decode(Path(__file__).with_name("changes.toml").read_bytes(), type=Catalogue)


class Advice(StrEnum):
    """From the best to the worst."""

    MAKE = "More workloads gain than lose"
    MIXED = "Some workloads gain, and at least as many lose"
    NARROW = "Only microbenchmarks gain"
    SKIP = "No sure gain from the change alone"


@dataclass(frozen=True)
class Proposal:
    """A change on the study's own kernels, and on the `held_out` study's."""

    change: Change
    lab: Lab
    held_out: Lab

    @cached_property
    def trial(self) -> Trial:
        return self.change.trial(self.lab)

    @cached_property
    def outside(self) -> Trial:
        return self.change.trial(self.held_out, kind=Kind.HELD_OUT)

    @property
    def predicted(self) -> Effect:
        return needed(self.trial.predicted, COST)

    @property
    def kernels(self) -> list[Kernel]:
        return sorted([*self.trial.kernels.values(), *self.outside.workloads], key=lambda k: k.place)

    @property
    def gainers(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels if kernel.gains]

    @property
    def losers(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels if kernel.loses]

    @property
    def advice(self) -> Advice:
        gains, losses = (sum(k.is_workload for k in own) for own in (self.gainers, self.losers))
        if gains:
            return Advice.MAKE if gains > losses else Advice.MIXED
        return Advice.NARROW if self.gainers else Advice.SKIP

    @property
    def rank(self) -> tuple[int, float]:
        """By advice, and then by predictions, since no time covers every change and workload."""
        outside = self.outside.predicted.mean.ratio if self.outside.predicted else 1
        return list(Advice).index(self.advice), round(self.predicted.mean.ratio * outside, 3)

    @property
    def flag(self) -> str:
        return flags_of(self.lab, self.change.flag)

    @cached_property
    def native(self) -> Trial:
        """Where a kernel gets its structs as GCC passes them today."""
        return self.change.trial(self.lab, Aggregates.DEFAULT)

    @cached_property
    def with_flag(self) -> Trial | None:
        """The flag in place of the change, unless the flag is the change."""
        if self.change.flag in ("", self.change.toolchain):
            return None
        return StandIn(toolchain=self.change.flag).trial(self.lab)

    @property
    def flagged(self) -> list[str]:
        """The gainers on which the flag was tried too."""
        tried = self.with_flag.kernels if self.with_flag else {}
        return [kernel.name for kernel in self.gainers if kernel.name in tried]

    @property
    def flags_share(self) -> float | None:
        """How much of the time that the change saves on `flagged` the flag saves. Both are predicted."""
        names = self.flagged
        if not names or self.with_flag is None:
            return None
        own, flags = self.trial.over(COST, names), self.with_flag.over(COST, names)
        return (1 - flags.mean.ratio) / (1 - own.mean.ratio) if own and flags and own.mean.ratio < 1 else None


def flags_of(lab: Lab, toolchain: str) -> str:
    own = (row.result.compiler_flags for row in lab.folder.rows if row.variant.toolchain == toolchain)
    return next(own, "")


@lru_cache(maxsize=2)
def ranked(lab: Lab, held_out: Lab) -> list[Proposal]:
    return sorted((Proposal(change, lab, held_out) for change in CATALOGUE.changes), key=lambda p: p.rank)
