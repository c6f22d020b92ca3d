"""A sparse matrix-vector product in CSR form, one thread for each row of 0 to 15 entries."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "branches")
CHECK_SIZE = 300
TIME_SIZE = 1 << 20
BAND = 512


def case(n, rng):
    lengths = rng.integers(0, 16, n)
    lengths[0] = 15
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    rows = np.repeat(np.arange(n, dtype=np.int32), lengths)
    columns = (rows + rng.integers(0, BAND, rows.size, dtype=np.int32)) % n
    # Small whole numbers: every sum is exact.
    values, x = (rng.integers(-8, 9, size, dtype=np.int8).astype(np.float32) for size in (rows.size, n))
    y = np.bincount(rows, values * x[columns], minlength=n).astype(np.float32)
    args = dict(a=dict(starts=starts, columns=columns, values=values, rows=n), x=x, y=np.empty_like(y))
    return Case(threads=n, args=args, expect=dict(y=y))
