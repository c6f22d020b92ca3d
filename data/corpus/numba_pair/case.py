"""A function that returns two doubles, in C (native) or from Numba with the C ABI or its own."""

import numpy as np

from ptxlab import Case

TAGS = ("numba",)
SWEEP = dict(ABI=["native", "c", "numba"])


def case(n, rng, ABI):
    x, y = rng.random((2, n))
    c, s = np.cos(0.3), np.sin(0.3)
    args = dict(x=x, y=y, c=c, s=s, u=np.empty_like(x), v=np.empty_like(x), n=n)
    return Case(threads=n, args=args, expect=dict(u=x * c - y * s, v=x * s + y * c), rtol=1e-14, atol=1e-15)
