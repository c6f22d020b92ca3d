"""A sum by a grid-stride loop, warp shuffles and one atomic for each block."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "shared")
CHECK_SIZE = 10_000
TIME_SIZE = 1 << 25
PER_THREAD = 16


def case(n, rng):
    # Small whole numbers around zero: the sum is exact in whatever order the blocks add.
    x = rng.integers(-8, 9, n, dtype=np.int8)
    args = dict(x=x.astype(np.float32), total=np.zeros(1, np.float32), n=n)
    total = np.array([x.sum()], np.float32)
    return Case(threads=-(-n // PER_THREAD), args=args, expect=dict(total=total), block=256)
