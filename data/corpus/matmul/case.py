"""A matrix product in 16 × 16 tiles of shared memory."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "shared")
CHECK_SIZE = 400
TIME_SIZE = 640 * 640


def matrix(data):
    return dict(data=data, rows=data.shape[0], columns=data.shape[1])


def case(n, rng):
    side = round(n**0.5)
    # Small whole numbers: every sum is exact.
    a = rng.integers(-8, 9, (side, side + 1)).astype(np.float32)
    b = rng.integers(-8, 9, (side + 1, side + 2)).astype(np.float32)
    c = a @ b
    args = dict(a=matrix(a), b=matrix(b), c=matrix(np.empty_like(c)))
    return Case(threads=(side + 2, side), args=args, expect=dict(c=dict(data=c)), block=(16, 16))
