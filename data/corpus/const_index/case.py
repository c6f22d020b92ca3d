"""A 260-byte struct read at constant indices."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 24


def case(n, rng):
    c, x = rng.random(64, dtype=np.float32), rng.random(n, dtype=np.float32)
    args = dict(t=dict(c=c, n=64), x=x, out=np.empty_like(x), n=n)
    return Case(threads=n, args=args, expect=dict(out=c[3] * x + c[60]))
