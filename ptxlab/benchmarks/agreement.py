"""Holding rows to one another where no reference says what is right.

What two different compilers agree on is right, and a row that dissents is wrong. Releases and routes of one
compiler count as one, since they share their bugs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from ptxlab.benchmarks.case import is_output
from ptxlab.benchmarks.checking import Expectation, difference, epsilon_of
from ptxlab.errors import Status

# Two right results may differ in the last third of their digits. Compilers fuse different multiplies and
# adds, and a long sum gathers those differences.
_SHARE_OF_DIGITS = 2 / 3
# Producers that share a back end with a compiler, and so its bugs.
_BACK_ENDS = {"LLVM": "clang", "llc": "clang", "Triton": "clang", "NVVM": "NVRTC", "Numba": "NVRTC"}


class Output(Protocol):
    """What one row has produced."""

    @property
    def idle(self) -> str:
        """Why this output shows nothing of the code, if it does not."""

    def difference(self, reference: Self, /) -> str | None: ...


OutputT = TypeVar("OutputT", bound=Output)


@dataclass(frozen=True)
class Witness(Generic[OutputT]):
    row: str
    compiler: str  # its label, whose first word is the compiler's name
    output: OutputT


@dataclass(frozen=True)
class Agreement(Generic[OutputT]):
    """The output that is taken for right, if any is, and the status and the reason of each witness."""

    reference: OutputT | None
    verdicts: list[tuple[Status, str]]


def agreement(witnesses: Sequence[Witness[OutputT]]) -> Agreement[OutputT]:
    camps: list[list[Witness[OutputT]]] = []
    for witness in witnesses:
        alike = (camp for camp in camps if not witness.output.difference(camp[0].output))
        if camp := next(alike, None):
            camp.append(witness)
        else:
            camps.append([witness])
    backed = [camp for camp in camps if len(_compilers(camp)) > 1]
    if len(backed) == 1 and not backed[0][0].output.idle:
        reference, backers = backed[0][0].output, " and ".join(_compilers(backed[0]))
        found = (witness.output.difference(reference) for witness in witnesses)
        return Agreement(
            reference, [(Status.WRONG, f"{d}, by {backers}") if d else (Status.OK, "") for d in found]
        )
    first = camps[0][0]
    if len(backed) == 1:
        why = backed[0][0].output.idle
    elif len(camps) > 1:
        other = camps[1][0]
        why = (
            f"the compilers disagree; in {other.row}, {other.output.difference(first.output)}, by {first.row}"
        )
    else:
        why = (
            first.output.idle
            or f"there is nothing to expect, and no compiler but {_compilers(camps[0])[0]} ran"
        )
    return Agreement(None, [(Status.UNCHECKED, why)] * len(witnesses))


def _compilers(camp: Sequence[Witness[OutputT]]) -> list[str]:
    names = (witness.compiler.partition(" ")[0] for witness in camp)
    return list(dict.fromkeys(_BACK_ENDS.get(name, name) for name in names))


@dataclass(frozen=True, eq=False)
class _Values:
    path: str
    values: np.ndarray
    rtol: float
    atol: float | None


@dataclass(frozen=True, eq=False)
class Buffers:
    """The Output of a case: what its buffers hold after the last launch."""

    parts: list[_Values]
    idle: str

    @classmethod
    def observed(cls, initial: Sequence[Expectation]) -> Buffers:
        """`initial` has each part of each buffer with its first value and the case's tolerance."""
        parts = [
            _Values(
                given.place.path,
                np.array(given.place.read(), ndmin=1),
                epsilon_of(given.place) ** _SHARE_OF_DIGITS if given.rtol is None else given.rtol,
                given.atol,
            )
            for given in initial
        ]
        untouched = [given for given in initial if not replace(given, rtol=0, atol=0).difference()]
        if unwritten := dict.fromkeys(given.place.name for given in untouched if is_output(given.want)):
            return cls(parts, f"no row writes {', '.join(unwritten)}")
        return cls(parts, "no row writes any buffer" if len(untouched) == len(initial) else "")

    def difference(self, reference: Buffers, /) -> str | None:
        pairs = zip(self.parts, reference.parts, strict=True)
        found = (difference(own.path, own.values, other.values, own.rtol, own.atol) for own, other in pairs)
        return next(filter(None, found), None)

    def as_expectations(self, initial: Sequence[Expectation]) -> list[Expectation]:
        pairs = zip(initial, self.parts, strict=True)
        return [Expectation(given.place, part.values, part.rtol, part.atol) for given, part in pairs]
