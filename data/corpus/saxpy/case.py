"""y = a x + y: the control, with no aggregate."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "workload")
CHECK_SIZE = 300


def case(n, rng):
    x, y = rng.random((2, n), dtype=np.float32)
    return Case(threads=n, args=dict(a=2.5, x=x, y=y, n=n), expect=dict(y=2.5 * x + y))
