"""Callees that are static, visible and called through a pointer.

After a thread on GCC's mailing list: a convention may change only where every caller is known.
"""

import numpy as np

from ptxlab import Case

TAGS = ("calls", "field-report")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22


def case(n, rng):
    low = rng.integers(0, 1000, n, dtype=np.int32)
    high = low + rng.integers(0, 1000, n, dtype=np.int32)
    args = dict(spans=dict(low=low, high=high), out=np.empty_like(low), n=n)
    out = high - low + (low + high) // 2 + 2 * np.where(low & 1, low, high)
    return Case(threads=n, args=args, expect=dict(out=out))
