"""One call of a function of three floats, in C (native) or from Numba with the C ABI or its own."""

import numpy as np

from ptxlab import Case

TAGS = ("numba",)
SWEEP = dict(ABI=["native", "c", "numba"])


def case(n, rng, ABI):
    a, b = rng.random((2, n), dtype=np.float32) + np.float32(1)
    t = np.float32(0.25)
    args = dict(a=a, b=b, t=t, out=np.empty_like(a), n=n)
    return Case(threads=n, args=args, expect=dict(out=a + (b - a) * t), rtol=1e-6)
