"""A chain of noinline calls eight deep, with scalar arguments."""

import numpy as np

from ptxlab import Case

TAGS = ("calls",)
CHECK_SIZE = 300


def level(depth, x):
    return level(depth - 1, x * (2 * depth + 1) + depth) ^ x if depth else x * x + 1


def case(n, rng):
    x = rng.integers(0, 1 << 32, 4099, dtype=np.uint32)  # repeated to fill n
    args = dict(x=np.resize(x, n), out=np.empty(n, np.uint32), n=n)
    return Case(threads=n, args=args, expect=dict(out=np.resize(level(7, x), n)))
