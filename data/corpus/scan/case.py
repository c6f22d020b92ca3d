"""The first phase of a prefix sum: an inclusive scan of each block, by warp shuffles."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "shared")
CHECK_SIZE = 600
BLOCK = 256


def case(n, rng):
    x = rng.integers(-1000, 1000, n, dtype=np.int32)
    sums = np.pad(x, (0, -n % BLOCK)).reshape(-1, BLOCK).cumsum(axis=1, dtype=np.int32)
    args = dict(x=x, sums=np.empty_like(x), block_totals=np.empty(len(sums), np.int32), n=n)
    return Case(
        threads=n, args=args, expect=dict(sums=sums.ravel()[:n], block_totals=sums[:, -1]), block=BLOCK
    )
