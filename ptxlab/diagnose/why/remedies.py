"""What may be added to a row to make it faster."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ptxlab import passes
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.diagnose.subject import Subject
from ptxlab.diagnose.why.edits import EDITS
from ptxlab.modes import Aggregates
from ptxlab.results.records import Result, Variant
from ptxlab.toolchains import Toolchain


class Remedy(NamedTuple):
    """What is added to a row. `passes` are in the order in which they run.

    `edits` are changes to the source, by their names in EDITS.

    A mode changes how the kernel is called, so it is no cure, and is tried only when nothing else helps.
    """

    passes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[str, ...]:
        return *self.modes, *self.edits, *self.flags, *self.passes

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(word for flag in self.flags for word in shlex.split(flag))

    @property
    def size(self) -> int:
        """How many words a user would have to add."""
        return len(self.passes) + len(self.words) + len(self.edits)

    def benchmark(self, subject: Subject) -> Benchmark:
        """An edited source is a benchmark of its own."""
        own = subject.benchmark
        for name in self.edits:
            own = replace(EDITS[name].apply(own), name=f"{own.name}-{name}")
        return own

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
        parts = [f"the mode {mode}" for mode in self.modes]
        parts += [" and ".join(EDITS[name].description for name in self.edits)]
        return " with ".join(filter(None, [*parts, " ".join(self.flags), chain]))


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

    @property
    def edits(self) -> tuple[str, ...]:
        return self.remedy.edits
