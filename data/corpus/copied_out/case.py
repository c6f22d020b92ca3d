"""Each thread copies a 260-byte struct whole to an array of structs."""

import numpy as np

from ptxlab import Case

TAGS = ("aggregates",)
CHECK_SIZE = 300
TIME_SIZE = 1 << 17


def case(n, rng):
    c = rng.random(64, dtype=np.float32)
    args = dict(t=dict(c=c, n=64), out=dict(c=np.empty((n, 64), np.float32), n=np.empty(n, np.int32)), n=n)
    out = dict(c=np.tile(c, (n, 1)), n=np.full(n, 64, np.int32))
    return Case(threads=n, args=args, expect=dict(out=out))
