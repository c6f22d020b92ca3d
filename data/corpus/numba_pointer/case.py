"""A loop over memory behind a pointer, in C (native) or from Numba with the C ABI or its own."""

import numpy as np

from ptxlab import Case

TAGS = ("numba",)
SWEEP = dict(ABI=["native", "c", "numba"])
WIDTH = 8


def case(n, rng, ABI):
    values = rng.random(n + WIDTH - 1, dtype=np.float32)
    peaks = np.maximum.reduce([values[k : k + n] for k in range(WIDTH)])
    args = {"in": values, "width": WIDTH, "out": np.empty_like(peaks), "n": n}
    return Case(threads=n, args=args, expect=dict(out=peaks))
