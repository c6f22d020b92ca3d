"""ld.global.nc in inline PTX with a scoped register, without and with .L2::128B."""

import numpy as np

from ptxlab import Case

TAGS = ("inline-ptx",)
SWEEP = dict(PREFETCH=[0, 128])
CHECK_SIZE = 300


def case(n, rng, PREFETCH):
    x, y = rng.random((2, n), dtype=np.float32)
    return Case(threads=n, args=dict(x=x, y=y, out=np.empty_like(x), n=n), expect=dict(out=x * y))
