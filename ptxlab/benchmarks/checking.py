"""Whether a kernel's output is what its case expects."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlab.benchmarks.case import is_poison
from ptxlab.benchmarks.layout import Place
from ptxlab.errors import Wrong

# Room for a few operations to round differently, as they do when one compiler fuses a multiply and an add.
ROUNDING_UNITS = 8
_SAMPLE = 4096


def check(place: Place, want: NDArray[Any], rtol: float | None = None, atol: float | None = None) -> None:
    """Integers must be equal. Floats may differ by `rtol * |want| + atol`, and NaN passes only for NaN.

    `atol` defaults to `rtol` times the median size of the expected values that are not zero, since a result
    that has cancelled keeps the error of its terms.
    """
    got, want = np.atleast_1d(place.read(), want)
    differing = got != want
    if not differing.any():
        return
    if got.dtype.kind in "fc":
        rtol = ROUNDING_UNITS * float(np.finfo(got.dtype).eps) if rtol is None else rtol
        atol = rtol * _typical(want) if atol is None else atol
        with np.errstate(all="ignore"):
            differing &= ~(np.abs(got - want) <= rtol * np.abs(want) + atol) | np.isinf(want)
        if differing.any():
            differing &= ~(np.isnan(got) & np.isnan(want)) | is_poison(got)
    if count := np.count_nonzero(differing):
        index = np.unravel_index(differing.argmax(), got.shape)
        found = "was never written" if is_poison(got)[index] else f"is {got[index]!s}"
        name = place.path.format(*index)
        raise Wrong(f"{name} {found}, expected {want[index]!s} ({count:,} of {got.size:,} differ)")


def _typical(want: NDArray[Any]) -> float:
    # An odd step, so that the sample does not keep to one column of a table.
    sizes = np.abs(want.flat[:: want.size // _SAMPLE | 1])
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.sort(sizes)[(sizes.size - 1) // 2]) if sizes.size else 0.0
