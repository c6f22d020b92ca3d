"""Holding one run of a CUDA program to another: by what it printed, and what its kernels left in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Blob, Bytes, Dimensions
from ptxlab.benchmarks import checking
from ptxlab.benchmarks.case import Array
from ptxlab.benchmarks.layout import INTEGERS, Place, named_members
from ptxlab.benchmarks.programs import Model, ProgramSettings, output
from ptxlab.benchmarks.programs.settings import SINGLE_PRECISION
from ptxlab.hosting.cudart import Seen
from ptxlab.hosting.cudart.trace import Use
from ptxlab.ptx.types import POINTER_BYTES
from ptxlab.signature import CType

# Two right results may differ in the last half of their digits. Compilers fuse different multiplies and
# adds, and a program's launches build on one another's rounding.
_SHARE_OF_DIGITS, _SHARE_FOR_A_FEW = 1 / 2, 1 / 3
_ADDRESS = CType("uint", POINTER_BYTES)
_USUAL = ProgramSettings((), Model.CUDA)


@dataclass(frozen=True, eq=False)
class Produced:
    """The Output of a run. `shapes` has its grids and blocks, if those may depend on the compiler."""

    stdout: str
    seen: list[Seen]
    shapes: tuple[tuple[Dimensions, Dimensions], ...]
    kernels_print: bool
    settings: ProgramSettings

    @property
    def idle(self) -> str:
        if self.kernels_print or any(seen.changed.any() for seen in self.seen):
            return ""
        return "the program's kernels change no memory and print nothing"

    def difference(self, reference: Produced, /) -> str | None:
        return self._in_memory(reference) or output.difference(reference.stdout, self.stdout, self.settings)

    def _in_memory(self, reference: Produced) -> str | None:
        own, theirs = ({seen.key: seen for seen in run.seen} for run in (self, reference))
        # Other grids have other partial sums, so only the results that a program fetches compare then.
        is_alike = self.shapes == reference.shapes
        for key, seen in theirs.items():
            if key not in own and is_alike:
                return f"there is no {seen.occasion} of the same place and size"
            is_comparable = key in own and (is_alike or not seen.is_left_over)
            if is_comparable and (found := _difference(own[key], seen, self.settings)):
                return f"in {seen.occasion}, {found}"
        extra = next((seen for key, seen in own.items() if key not in theirs), None)
        return f"{extra.occasion} is one too many" if extra and is_alike else None


def _difference(own: Seen, reference: Seen, settings: ProgramSettings) -> str | None:
    if np.array_equal(own.data, reference.data):
        return None
    data = _without_accidents(own, reference)
    use = _sole_use(reference.uses or own.uses)
    if use is None:
        return _of_unknown_type(data, reference, settings)
    # Whole elements, of which the bytes that were not copied are zeros in both.
    size = use.element.size
    first, before = divmod(reference.offset - use.offset, size)
    count = -(-(before + data.size) // size)
    padded = (np.pad(each, (before, count * size - before - data.size)) for each in (data, reference.data))
    name = f"({use.name} + {first})" if first else use.name
    arrays = (Place(name, use.element, Blob(name, each)).elements(use.element, count) for each in padded)
    pairs = zip(*map(_leaves, arrays), strict=True)
    return next(filter(None, (_of_one_type(got, want, settings) for got, want in pairs)), None)


def _without_accidents(own: Seen, reference: Seen) -> Bytes:
    """With the reference's bytes where no kernel wrote, and where both runs point to the same place."""
    changed = np.unpackbits(own.changed | reference.changed, count=own.data.size)
    data = np.where(changed, own.data, reference.data)
    _, here, there = np.intersect1d(own.pointers[:, 0], reference.pointers[:, 0], return_indices=True)
    words = own.pointers[here, 0][(own.pointers[here] == reference.pointers[there]).all(axis=1)]
    same = -own.offset % POINTER_BYTES + POINTER_BYTES * words[:, None] + np.arange(POINTER_BYTES)
    data[same] = reference.data[same]
    return data


def _sole_use(uses: Sequence[Use]) -> Use | None:
    """The type of some memory, if all kernels agree on it. `float` and `float4` do."""
    layouts = {_layout(use) for use in uses}
    return min(uses, key=lambda use: use.element.size) if len(layouts) == 1 and None not in layouts else None


def _layout(use: Use) -> object:
    """None where the bytes of a type do not say what they hold."""
    leaves = list(_leaves(Place("", use.element, Blob("", np.zeros(0, np.uint8)))))
    if not leaves or not all(_is_plain(leaf.type) for leaf in leaves):
        return None
    kinds = {("int" if leaf.type.kind in INTEGERS else leaf.type.kind, leaf.type.size) for leaf in leaves}
    is_dense = sum(leaf.type.size * int(np.prod(leaf.shape)) for leaf in leaves) == use.element.size
    return (
        kinds.pop() if len(kinds) == 1 and is_dense else (use.element.members, use.element.size, use.offset)
    )


def _is_plain(type: CType) -> bool:
    return type.kind in ("pointer", "complex", "bfloat", *INTEGERS) or (
        type.kind == "float" and type.size <= 8
    )


def _leaves(place: Place) -> Iterator[Place]:
    if place.type.kind == "struct" and place.type.members:
        for member in named_members(place.type):
            yield from _leaves(place.member(member))
    elif place.type.kind == "array" and place.type.element:
        yield from _leaves(place.elements(place.type.element, place.type.count))
    else:
        yield place


def _of_one_type(got: Place, want: Place, settings: ProgramSettings) -> str | None:
    if (
        got.type.kind == "pointer"
    ):  # into the device's heap, or to a function: only null means the same in both
        own, theirs = (replace(each, type=_ADDRESS).read().astype(bool) for each in (got, want))
        return checking.difference(f"bool({got.path})", own, theirs, 0, 0)
    own, theirs = got.read(), want.read()
    if got.type.kind not in INTEGERS:
        return _of_floats(got.path, own, theirs, checking.epsilon_of(got), settings)
    if settings.atol >= 1:
        own, theirs = own.astype(float), theirs.astype(float)
    return checking.difference(got.path, own, theirs, 0, settings.atol)


def _of_floats(path: str, got: Array, want: Array, epsilon: float, settings: ProgramSettings) -> str | None:
    """A few values may be further off, as after an elimination, if the values as a whole are not."""
    rtol, atol = _tolerances(epsilon, want, settings)
    found = checking.difference(path, got, want, rtol, atol)
    slack = epsilon ** (_SHARE_FOR_A_FEW - _SHARE_OF_DIGITS)
    if not found or checking.difference(path, got, want, slack * rtol, slack * atol):
        return found
    with np.errstate(all="ignore"):
        errors = np.abs(np.subtract(got, want)).astype(float) / (rtol * np.abs(want).astype(float) + atol)
    return found if np.mean(np.nan_to_num(errors) ** 2) > 1 else None


def _tolerances(epsilon: float, want: Array, settings: ProgramSettings) -> tuple[float, float]:
    """The relative and the absolute one. Those for printed numbers count too where the user has set them."""
    rtol = 0 if settings.rtol in (_USUAL.rtol, SINGLE_PRECISION["rtol"]) else settings.rtol
    atol = 0 if settings.atol in (_USUAL.atol, SINGLE_PRECISION["atol"]) else settings.atol
    rtol = max(rtol, epsilon**_SHARE_OF_DIGITS)
    return rtol, max(atol, rtol * checking.typical(want))


def _of_unknown_type(data: Bytes, reference: Seen, settings: ProgramSettings) -> str | None:
    """Words must be equal, unless they read as floats or as doubles that are close."""
    before = reference.offset % POINTER_BYTES
    got, want = (
        np.pad(each, (before, -(before + data.size) % POINTER_BYTES)) for each in (data, reference.data)
    )
    differing = got.view(np.uint32) != want.view(np.uint32)
    differing &= ~_are_close(got.view(np.float32), want.view(np.float32), settings)
    differing &= ~np.repeat(_are_close(got.view(np.float64), want.view(np.float64), settings), 2)
    if not (count := np.count_nonzero(differing)):
        return None
    index = int(differing.argmax())
    own, theirs = (f"{each.view(np.uint32)[index]:#010x}" for each in (got, want))
    where = f"the word at byte {reference.offset - before + 4 * index} of {reference.memory}"
    return f"{where} is {own}, expected {theirs} ({count:,} of {differing.size:,} differ)"


def _are_close(
    got: NDArray[np.floating], want: NDArray[np.floating], settings: ProgramSettings
) -> NDArray[np.bool_]:
    """Small integers read as subnormal numbers, and negative ones as NaN. Neither gets a tolerance."""
    limits = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        own, theirs = (np.isfinite(each) & (np.abs(each) >= limits.tiny) for each in (got, want))
        rtol, atol = _tolerances(float(limits.eps), want[theirs], settings)
        are_numbers = (own & (theirs | (want == 0))) | (theirs & (got == 0))
        return are_numbers & (np.abs(got - want) <= rtol * np.abs(want) + atol)
