"""A one-line function called in a loop, in C (native) or from Numba with the C ABI or its own."""

import numpy as np

from ptxlab import Case

TAGS = ("numba",)
SWEEP = dict(ABI=["native", "c", "numba"])
STEPS = 32


def case(n, rng, ABI):
    seeds = state = rng.integers(0, 1 << 32, n, dtype=np.uint32)
    for _ in range(STEPS):
        state = state * np.uint32(1664525) + np.uint32(1013904223)
    args = dict(seeds=seeds, steps=STEPS, out=np.empty_like(seeds), n=n)
    return Case(threads=n, args=args, expect=dict(out=state))
