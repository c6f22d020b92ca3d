"""The address of a const 260-byte struct is stored in memory and read back by a callee."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates", "calls")
CHECK_SIZE = 300


def case(n, rng):
    c, index = rng.random(64, dtype=np.float32), rng.integers(0, 63, n, dtype=np.int32)
    args = dict(t=dict(c=c, n=64), index=index, out=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(out=c[index] + c[index + 1]))
