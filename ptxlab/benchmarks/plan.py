"""Launches over memory that lasts, and what must come of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob, Launch, buffers_of
from ptxlab.benchmarks import numbers
from ptxlab.benchmarks.case import is_output
from ptxlab.benchmarks.checking import Expectation
from ptxlab.benchmarks.layout import Place
from ptxlab.errors import UsageError, Wrong

_UNCHANGED = "; what expect leaves out must not change"


@dataclass(eq=False)
class Plan:
    """Run `launches` in order, then call `check`. `outputs` are the buffers that start as nothing but poison.

    `overtaken` lists the launches with an expectation that a later one replaces. Only a plan that ends at
    such a launch can check it.
    """

    launches: list[Launch]
    outputs: set[Blob]
    expectations: list[Expectation]
    overtaken: list[int]
    # Where nothing is expected: every part of every buffer, by which rows are held to one another.
    watched: Sequence[Expectation] = ()

    def check(self) -> None:
        """Raise Wrong at the first difference."""
        for expectation in self.expectations:
            if difference := expectation.difference():
                raise Wrong(difference)

    def is_met(self) -> bool:
        return not any(expectation.difference() for expectation in self.expectations)


@dataclass(frozen=True)
class Step:
    """A launch with what its case expects, and with the places that may hold any values afterwards."""

    launch: Launch
    expected: list[Expectation]
    free: list[Place]


def plan(steps: Sequence[Step], initial: Sequence[Expectation], complete: bool) -> Plan:
    """Hold each place to the last step that names it, or else to its `initial` value.

    Unless the steps are `complete`, only what the last of them names is checked.
    """
    launches, named = [step.launch for step in steps], _Named()
    inputs = [given for given in initial if not is_output(given.want)]
    buffers = {given.place.blob for given in initial}
    outputs = {blob for blob in buffers if not blob.pointers} - {given.place.blob for given in inputs}
    if not any(step.expected for step in steps):
        return Plan(launches, outputs, [], [], initial)
    if not complete:
        return Plan(launches, outputs, steps[-1].expected, [])
    expectations, overtaken = list[Expectation](), list[int]()
    for index, step in reversed(list(enumerate(steps))):
        remaining = [named.remainder(expectation) for expectation in step.expected]
        expectations += filter(None, remaining)
        if remaining != step.expected:
            overtaken.append(index)
        named.add([*(expectation.place for expectation in step.expected), *step.free])
    for given in filter(None, map(named.remainder, initial)):
        if not is_output(given.want):
            expectations.append(replace(given, rtol=0, atol=0, remark=_UNCHANGED))
        elif not _hands_on(launches, given.place.blob):
            raise UsageError(
                f"{given.place.name} comes from np.empty, and expect leaves it out; "
                "give its values, or `...` if any will do"
            )
    return Plan(launches, outputs, expectations, overtaken)


def _hands_on(launches: list[Launch], blob: Blob) -> bool:
    """Whether a buffer can carry one launch's results to another, which are then checked through that."""
    return sum(blob in buffers_of([launch]) for launch in launches) > 1


class _Named:
    """The bits of memory that some `expect` has named."""

    def __init__(self) -> None:
        self._spans: set[object] = set()
        self._unmarked: dict[Blob, list[Place]] = {}
        self._marks: dict[Blob, NDArray[np.uint8]] = {}  # made late, since whole buffers need none

    def add(self, places: Iterable[Place]) -> None:
        for place in places:
            self._spans.add(place.span)
            self._unmarked.setdefault(place.blob, []).append(place)

    def remainder(self, expectation: Expectation) -> Expectation | None:
        """For those elements alone that nothing has named, or None if there are none."""
        place = expectation.place
        if place.span in self._spans or 0 in place.shape:
            return None
        if place.blob not in self._unmarked:
            return expectation
        raw = place.bytes_in(self._marked(place.blob))
        if place.bits:
            raw = numbers.read_bits(raw, place.bit, place.bits, False, np.dtype(np.uint64))[..., None].view(
                np.uint8
            )
        free = ~raw.any(axis=-1)
        if free.all():
            return expectation
        return replace(expectation, only=np.asarray(free)) if free.any() else None

    def _marked(self, blob: Blob) -> NDArray[np.uint8]:
        if blob not in self._marks:
            self._marks[blob] = np.zeros_like(blob.data)
        while self._unmarked[blob]:
            place = self._unmarked[blob].pop()
            raw = place.bytes_in(self._marks[blob])
            if place.bits:
                numbers.write_bits(raw, place.bit, place.bits, np.full(place.shape, -1))
            else:
                raw[...] = 0xFF
        return self._marks[blob]
