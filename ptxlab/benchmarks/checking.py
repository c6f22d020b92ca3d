"""Whether a kernel's output is what its case expects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ptxlab.benchmarks.case import Array, is_poison
from ptxlab.benchmarks.layout import Place
from ptxlab.benchmarks.numbers import BFLOAT_EPSILON
from ptxlab.errors import Wrong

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

    def check(self) -> None:
        got, want = np.atleast_1d(self.place.read(), self.want)
        differing = got != want if self.only is None else (got != want) & self.only
        if not differing.any():
            return
        if got.dtype.kind in "fc":
            epsilon = (
                BFLOAT_EPSILON if self.place.type.kind == "bfloat" else float(np.finfo(got.dtype.str).eps)
            )
            rtol = ROUNDING_UNITS * epsilon if self.rtol is None else self.rtol
            atol = rtol * _typical(want) if self.atol is None else self.atol
            with np.errstate(all="ignore"):
                differing &= ~(np.abs(np.subtract(got, want)) <= rtol * np.abs(want) + atol) | np.isinf(want)
            if differing.any():
                differing &= ~(np.isnan(got) & np.isnan(want)) | (is_poison(got) & ~is_poison(want))
        if count := np.count_nonzero(differing):
            index = np.unravel_index(differing.argmax(), got.shape)
            found = "was never written" if is_poison(got)[index] else f"is {got[index]!s}"
            name, tally = self.place.path.format(*index), f"{count:,} of {got.size:,} differ"
            raise Wrong(f"{name} {found}, expected {want[index]!s} ({tally}){self.remark}")


def _typical(want: Array) -> float:
    # An odd step, so that the sample does not keep to one column of a table.
    sizes = np.abs(want.flat[:: want.size // _SAMPLE | 1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.sort(sizes)[(sizes.size - 1) // 2]) if sizes.size else 0.0
