"""What a pass did, and what it left alone."""

from __future__ import annotations

import sys
from collections import Counter
from dataclasses import dataclass, field

from ptxlab.ptx import Module

_PLACES_SHOWN = 8


@dataclass(frozen=True)
class Site:
    """A place that a pass left alone. `line` is its line in the input, or 0."""

    reason: str
    function: str = ""
    line: int = 0

    @property
    def place(self) -> str:
        return f"{self.function}:{self.line}" if self.line else self.function


@dataclass
class Report:
    """One pass's account of one module. The pass may change at most `limit` sites."""

    name: str
    changed: int = 0
    skipped: list[Site] = field(default_factory=list)
    limit: int = field(default=sys.maxsize, repr=False, compare=False)

    @property
    def room(self) -> int:
        """How many more sites the pass may change."""
        return self.limit - self.changed

    def change(self, sites: int = 1) -> None:
        self.changed += sites

    def take(self) -> bool:
        """Count one more site as changed, if the limit allows it."""
        allowed = self.room > 0
        self.change(int(allowed))
        return allowed

    def skip(self, reason: str, function: str = "", line: int = 0) -> None:
        self.skipped.append(Site(reason, function, line))

    @property
    def reasons(self) -> dict[str, int]:
        """How many sites each reason held back, the commonest first."""
        return dict(Counter(site.reason for site in self.skipped).most_common())

    def explanation(self) -> str:
        """Several lines: each reason, and the first few places that it holds for."""
        lines = [f"{self.name}: {self.changed} changed, {len(self.skipped)} left"]
        for reason, count in self.reasons.items():
            places = list(dict.fromkeys(site.place for site in self.skipped if site.reason == reason))
            shown = ", ".join(places if len(places) <= _PLACES_SHOWN else [*places[:_PLACES_SHOWN], "..."])
            lines.append(f"  {count} left: {reason}" + (f" ({shown})" if shown else ""))
        return "\n".join(lines)

    def __str__(self) -> str:
        left = ", ".join(f"{count} left: {reason}" for reason, count in self.reasons.items())
        return f"{self.name}: {self.changed} changed" + (f" ({left})" if left else "")


@dataclass(frozen=True)
class Rewritten:
    """The module after a chain, and one report for each pass in it."""

    module: Module
    reports: tuple[Report, ...] = ()

    @property
    def sites(self) -> int:
        return sum(report.changed for report in self.reports)

    def summary(self) -> str:
        """One line. A pass that met no site is named only if no pass met any."""
        busy = [report for report in self.reports if report.changed or report.skipped]
        return "; ".join(map(str, busy or self.reports))
