"""Fitting a card's speeds to measured times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ptxlab.model import bottleneck
from ptxlab.model.calibration import Card, Speeds
from ptxlab.model.work import Work
from ptxlab.statistics import Floats

# All are in natural logarithms. An error in a ratio counts in full up to the first, and in proportion beyond.
_SMALL_ERROR = 0.05
# Absolute times only fix the scale, and count for little: few kernels' work grows exactly as their size.
_LEVEL_WEIGHT, _SMALL_LEVEL_ERROR = 0.3, 0.2
_PULL_TO_NOMINAL = 0.3
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Sample:
    """Machine code that took some `cycles`. Those of one `group` were timed together."""

    works: Sequence[Work]
    cycles: float
    group: str
    family: str


class Fitter:
    def __init__(self, samples: Sequence[Sample], card: Card, nominal: Speeds) -> None:
        self._card, self.nominal, self._start = card, nominal, np.log(structs.astuple(nominal))
        self._batch = bottleneck.Batch.of([work for sample in samples for work in sample.works])
        self._owners = np.repeat(np.arange(len(samples)), [len(sample.works) for sample in samples])
        self.measured = np.array([sample.cycles for sample in samples])
        self.families = np.array([sample.family for sample in samples])
        self.groups = np.unique([sample.group for sample in samples], return_inverse=True)[1]

    def predicted(self, speeds: Speeds) -> Floats:
        return np.bincount(self._owners, bottleneck.cycles(self._batch, self._card, speeds)).astype(float)

    def fit(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> Speeds:
        """To the chosen samples alone, from the nominal speeds."""
        groups = np.unique(self.groups[chosen], return_inverse=True)[1]
        sizes = np.bincount(groups)

        def residuals(logs: Floats) -> Floats:
            errors = np.log(self.predicted(Speeds(*np.exp(logs))) / self.measured)[chosen]
            levels = (np.bincount(groups, errors) / sizes)[groups]
            errors -= levels
            of_ratios = errors * np.sqrt(2 / (1 + np.hypot(1, errors / _SMALL_ERROR)))
            of_levels = (
                np.sign(levels) * _SMALL_LEVEL_ERROR * np.log1p((levels / _SMALL_LEVEL_ERROR) ** 2) ** 0.5
            )
            return np.concatenate(
                [of_ratios, _LEVEL_WEIGHT * of_levels, _PULL_TO_NOMINAL * (logs - self._start)]
            )

        best = least_squares(residuals, self._start, ftol=_TOLERANCE, xtol=_TOLERANCE).x
        return Speeds(*(float(f"{speed:.3g}") for speed in np.exp(best)))
