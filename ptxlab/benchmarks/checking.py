"""Whether a kernel's output is what its case expects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ptxlab.benchmarks.case import Array, is_poison
from ptxlab.benchmarks.layout import Place
from ptxlab.benchmarks.numbers import BFLOAT_EPSILON

# Room for a few operations to round differently, as they do when one compiler fuses a multiply and an add.
ROUNDING_UNITS = 8
_SAMPLE = 4096


@dataclass(frozen=True, eq=False)
class Expectation:
    """Integers must be equal. Floats may differ by `rtol * |want| + atol`, and NaN passes only for NaN.

    `atol` defaults to `rtol` times the median size of the expected values that are not zero, since a result
    that has cancelled keeps the error of its terms. `only` marks the elements that count, where not all do.
    """

    place: Place
    want: Array
    rtol: float | None = None
    atol: float | None = None
    only: NDArray[np.bool_] | None = None
    remark: str = ""

    def difference(self) -> str | None:
        rtol = ROUNDING_UNITS * epsilon_of(self.place) if self.rtol is None else self.rtol
        found = difference(self.place.path, self.place.read(), self.want, rtol, self.atol, self.only)
        return found and found + self.remark


def epsilon_of(place: Place) -> float:
    if place.type.kind == "bfloat":
        return BFLOAT_EPSILON
    return float(np.finfo(place.dtype.str).eps) if place.dtype.kind in "fc" else 0.0


def difference(
    path: str, got: Array, want: Array, rtol: float, atol: float | None, only: NDArray[np.bool_] | None = None
) -> str | None:
    """The first element that differs, in words. `path` has a `{}` for each index."""
    got, want = np.atleast_1d(got, want)
    differing = got != want if only is None else (got != want) & only
    if differing.any() and got.dtype.kind in "fc":
        atol = rtol * typical(want) if atol is None else atol
        with np.errstate(all="ignore"):
            differing &= ~(np.abs(np.subtract(got, want)) <= rtol * np.abs(want) + atol) | np.isinf(want)
        if differing.any():
            differing &= ~(np.isnan(got) & np.isnan(want)) | (is_poison(got) != is_poison(want))
    if not (count := np.count_nonzero(differing)):
        return None
    index = np.unravel_index(differing.argmax(), got.shape)
    found = "was never written" if is_poison(got)[index] else f"is {got[index]!s}"
    wanted = "no write" if is_poison(want)[index] and want.itemsize > 2 else str(want[index])
    return f"{path.format(*index)} {found}, expected {wanted} ({count:,} of {got.size:,} differ)"


def typical(want: Array) -> float:
    # An odd step, so that the sample does not keep to one column of a table.
    sizes = np.abs(want.flat[:: want.size // _SAMPLE | 1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.sort(sizes)[(sizes.size - 1) // 2]) if sizes.size else 0.0
