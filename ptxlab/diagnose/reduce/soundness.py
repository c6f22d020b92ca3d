"""Throwing out candidates with undefined behaviour, which is where a reducer heads if it is let."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ptxlab import toolchains
from ptxlab.benchmarks.agreement import Buffers
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.diagnose.reduce.candidates import Ran, Route
from ptxlab.diagnose.reduce.loads import CountingClang, zeros_loaded
from ptxlab.errors import RowError, Status, UsageError
from ptxlab.toolchains import tools

# Every warning counts but those of style, which the steps on the way to a small source cannot avoid.
_WARNINGS = (
    "-fsyntax-only", "-Qunused-arguments", "-fno-caret-diagnostics", "-fno-spell-checking", "-ferror-limit=1",
    "-Wall", "-Wextra", "-pedantic", "-Wconditional-uninitialized", "-Warray-bounds-pointer-arithmetic",
    "-Wno-unused", "-Wno-unused-parameter", "-Wno-unused-but-set-parameter", "-Wno-empty-body",
    "-Wno-sign-compare", "-Wno-parentheses", "-Wno-misleading-indentation", "-Wno-newline-eof",
    "-Wno-missing-braces", "-Wno-missing-field-initializers", "-Wno-tautological-compare", "-Wno-self-assign",
    "-Wno-char-subscripts", "-Wno-constant-conversion", "-Wno-constant-logical-operand", "-Wno-extra-semi",
)  # fmt: skip
_WARNING = re.compile(r": warning: (?:.*\[(-W[^\]]+)\]|(.*))$", re.MULTILINE)
_SHARED_CHECKS = (
    "signed-integer-overflow,shift-base,shift-exponent,integer-divide-by-zero,float-cast-overflow"
)
_OTHER_CHECKS = "alignment,null,bool,enum,return,unreachable,vla-bound,builtin,pointer-overflow"
# clang's driver refuses sanitisers for nvptx, and its front end does not. A trap needs no library.
_CLANG_CHECKS = f"{_SHARED_CHECKS},{_OTHER_CHECKS},array-bounds"
_TRAPPING = {
    "clang": ("-Xclang", f"-fsanitize={_CLANG_CHECKS}", "-Xclang", f"-fsanitize-trap={_CLANG_CHECKS}"),
    "gcc": (
        f"-fsanitize={_SHARED_CHECKS},{_OTHER_CHECKS},bounds-strict",
        "-fsanitize-undefined-trap-on-error",
    ),
}
_ZEROED, _PATTERNED = "-ftrivial-auto-var-init=zero", "-ftrivial-auto-var-init=pattern"


@dataclass(frozen=True)
class Screen:
    """clang's front end, which must accept a candidate with no kind of warning that the original lacks."""

    command: tuple[str | Path, ...]
    tolerated: frozenset[str] = frozenset()

    @classmethod
    def calibrated(cls, original: Benchmark, route: Route) -> Screen | None:
        """None where that front end cannot read the original."""
        with suppress(RowError):
            for run in route.through(toolchains.resolve("clang")).transcript(original).runs[:1]:
                screen = cls((*run.command, *_WARNINGS))
                if (warnings := screen._warnings(original)) is not None:
                    return replace(screen, tolerated=warnings)
        return None

    def accepts(self, candidate: Benchmark) -> bool:
        warnings = self._warnings(candidate)
        return warnings is not None and warnings <= self.tolerated

    def _warnings(self, benchmark: Benchmark) -> frozenset[str] | None:
        with benchmark.sources.unpacked() as root:
            folder = root / PurePosixPath(benchmark.sources.kernel).parent
            done = tools.run(self.command, folder, check=False)
        return None if done.returncode else frozenset(map("".join, _WARNING.findall(done.stderr)))


@dataclass(frozen=True)
class _Witness:
    """One compiler without optimisation, with variables that start as zeros and as a pattern.

    One that shares the bug does not agree with the reference, and must only agree with itself.
    """

    zeroed: Route
    patterned: Route
    agrees: bool = False

    def objection(self, benchmark: Benchmark, first: Ran, reference: Buffers) -> str | None:
        """`first` is the run of the zeroed build."""
        if not first.output:
            return first.result.detail
        if self.agrees and (difference := first.output.difference(reference)):
            return f"without optimisation, {difference}"
        if self.agrees and first.result.hazards:
            return first.result.hazards[0]
        second = self.patterned.run(benchmark)
        is_counted = isinstance(self.zeroed.toolchain, CountingClang)
        if (
            not second.output
            or second.output.difference(first.output)
            or (is_counted and zeros_loaded(first.result) != zeros_loaded(second.result))
        ):
            return f"it reads an uninitialised variable, as {self.zeroed.name}'s {_PATTERNED} shows"
        return None


@dataclass(frozen=True)
class Panel:
    """Builds that trap on undefined behaviour, and that show reads of uninitialised variables."""

    witnesses: list[_Witness]

    @classmethod
    def calibrated(cls, original: Benchmark, route: Route, reference: Buffers) -> Panel:
        """Raises UsageError if the original has undefined behaviour, or if that cannot be told."""
        witnesses, trapped = list[_Witness](), ""
        for toolchain in (CountingClang("clang"), toolchains.resolve("gcc")):
            flags = _TRAPPING[toolchain.name]
            zeroed, patterned = (
                route.through(replace(toolchain, flags=(*flags, start)), "O0")
                for start in (_ZEROED, _PATTERNED)
            )
            first = zeroed.run(original)
            if first.result.status is Status.FAULT:
                trapped = trapped or f"{toolchain.name}'s sanitisers stop it at {first.result.detail}"
            if first.output:
                witness = _Witness(zeroed, patterned, agrees=not first.output.difference(reference))
                if objection := witness.objection(original, first, reference):
                    raise UsageError(f"it has undefined behaviour of its own: {objection}")
                witnesses.append(witness)
        if trapped and not any(witness.agrees for witness in witnesses):
            raise UsageError(f"it has undefined behaviour of its own: {trapped}")
        if not witnesses:
            raise UsageError(
                "neither gcc nor clang can run it at -O0, where they look for undefined behaviour"
            )
        return cls(witnesses)

    def accepts(self, candidate: Benchmark, reference: Buffers) -> bool:
        return not any(
            witness.objection(candidate, witness.zeroed.run(candidate), reference)
            for witness in self.witnesses
        )

    @property
    def sanitisers(self) -> list[str]:
        return [witness.zeroed.name for witness in self.witnesses]
