"""A 260-byte struct read at a run-time index that differs between threads."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 24


def case(n, rng):
    c, index = rng.random(64, dtype=np.float32), rng.integers(0, 64, n, dtype=np.int32)
    args = dict(t=dict(c=c, n=64), index=index, out=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(out=c[index]))
