"""A {double, int} struct passed twice by value to a noinline callee that changes it."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates", "calls")
CHECK_SIZE = 300


def case(n, rng):
    x = rng.random(n)
    args = dict(p=dict(weight=0.75, count=4), x=x, out=np.empty_like(x), n=n)
    return Case(threads=n, args=args, expect=dict(out=(0.75 + x) * 5 + (0.75 + 2 * x) * 5))
