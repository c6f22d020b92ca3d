"""How well a predictor's ratios match those of measured times."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ptxlab.model.calibration import Score
from ptxlab.statistics import Floats

Places = NDArray[np.intp]
# Times within this factor of each other are the same.
SAME = 1.1
_QUANTILE = 0.9


def pairs(groups: Places) -> tuple[Places, Places]:
    """Every two positions that have the same group."""
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    first, second = np.hstack([own[np.array(np.triu_indices(len(own), 1))] for own in members])
    return first, second


def log_ratios(values: Floats, groups: Places) -> Floats:
    first, second = pairs(groups)
    return np.log(values[first] / values[second])


def score(predicted: Floats, measured: Floats, groups: Places) -> Score:
    """Over the pairs within each group.

    `direction` is the share of those that measured more than 10% apart whose order is right, `verdicts` the
    share of all that are rightly faster, the same or slower, and nine in ten ratios are `within` a factor.
    """
    guess, truth = log_ratios(predicted, groups), log_ratios(measured, groups)
    apart = _verdicts(truth) != 0
    return Score(
        pairs=len(truth),
        direction=round(float(np.mean((np.sign(guess) == np.sign(truth))[apart])), 4)
        if apart.any()
        else None,
        verdicts=round(float(np.mean(_verdicts(guess) == _verdicts(truth))), 4),
        within=round(math.exp(np.quantile(abs(guess - truth), _QUANTILE)), 4),
    )


def _verdicts(logs: Floats) -> Floats:
    return np.sign(logs) * (abs(logs) > math.log(SAME))
