"""A noinline callee returns a 20-byte piece of a 260-byte struct by value."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates", "calls")
CHECK_SIZE = 300


def case(n, rng):
    c, index = rng.random(64, dtype=np.float32), rng.integers(0, 61, n, dtype=np.int32)
    windows = c[:-3] * c[1:-2] + c[2:-1] * c[3:] + np.arange(61, dtype=np.float32)
    args = dict(t=dict(c=c, n=64), index=index, out=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(out=windows[index]))
