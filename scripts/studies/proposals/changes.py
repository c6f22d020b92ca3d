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
from scripts.studies.proposals.trials import Kernel, Trial, needed, variant
from scripts.studies.prose import Effect


class StandIn(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The variant that stands for a changed GCC."""

    toolchain: str = GCC
    passes: str = "none"
    on_top_of: str = "none"

    def trial(self, lab: Lab, mode: Aggregates = Aggregates.BYREF) -> Trial:
        return Trial(lab, variant(self.passes, self.toolchain, mode), variant(self.on_top_of, GCC, mode))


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

    MAKE = "Workloads gain, and none loses"
    MIXED = "Some workloads gain, and others lose"
    NARROW = "Only microbenchmarks gain"
    SKIP = "Nothing gains from the change alone"


@dataclass(frozen=True)
class Proposal:
    change: Change
    trial: Trial

    @property
    def predicted(self) -> Effect:
        return needed(self.trial.predicted, COST)

    @property
    def gainers(self) -> list[Kernel]:
        return [kernel for kernel in self.trial.kernels.values() if kernel.gains]

    @property
    def losers(self) -> list[Kernel]:
        return [kernel for kernel in self.trial.kernels.values() if kernel.loses]

    @property
    def advice(self) -> Advice:
        if any(kernel.is_workload for kernel in self.gainers):
            return Advice.MIXED if any(kernel.is_workload for kernel in self.losers) else Advice.MAKE
        return Advice.NARROW if self.gainers else Advice.SKIP

    @property
    def flag(self) -> str:
        return flags_of(self.trial.lab, self.change.flag)

    @cached_property
    def native(self) -> Trial:
        """Where a kernel gets its structs as GCC passes them today."""
        return self.change.trial(self.trial.lab, Aggregates.DEFAULT)

    @cached_property
    def with_flag(self) -> Trial | None:
        """The flag in place of the change, unless the flag is the change."""
        if self.change.flag in ("", self.change.toolchain):
            return None
        return StandIn(toolchain=self.change.flag).trial(self.trial.lab)

    @property
    def flags_share(self) -> float | None:
        """How much of the time that the change saves on its gainers the flag saves. Both are predicted."""
        names = [kernel.name for kernel in self.gainers]
        if not names or self.with_flag is None:
            return None
        own, flags = self.trial.over(COST, names), self.with_flag.over(COST, names)
        return (1 - flags.mean.ratio) / (1 - own.mean.ratio) if own and flags and own.mean.ratio < 1 else None


def flags_of(lab: Lab, toolchain: str) -> str:
    own = (row.result.compiler_flags for row in lab.folder.rows if row.variant.toolchain == toolchain)
    return next(own, "")


@lru_cache(maxsize=2)
def ranked(lab: Lab) -> list[Proposal]:
    """By advice, and then by the predicted mean: the one figure that all have on the same workloads."""
    found = [Proposal(change, change.trial(lab)) for change in CATALOGUE.changes]
    return sorted(found, key=lambda p: (list(Advice).index(p.advice), round(p.predicted.mean.ratio, 3)))
