"""One of two 260-byte structs, chosen by a select of their addresses."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 24


def case(n, rng):
    c, key = rng.random(128, dtype=np.float32), rng.integers(0, 128, n, dtype=np.int32)
    even, odd = dict(c=c[0::2].copy(), n=64), dict(c=c[1::2].copy(), n=64)
    args = dict(even=even, odd=odd, key=key, out=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(out=c[key]))
