"""A union whose bytes lie in another member's padding, with its address escaping.

As reported in LLVM issue 53710. clang 14 and 19 lose bytes 1 to 7, and come out wrong.
"""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates", "calls", "field-report")
CHECK_SIZE = 300
TIME_SIZE = 1 << 24


def case(n, rng):
    raw, index = np.arange(1, 17, dtype=np.uint8), rng.integers(0, 16, n, dtype=np.int32)
    index[0] = 3  # a byte at risk, however small n is
    args = dict(u=dict(raw=raw), index=index, out=np.empty(n, np.int32), n=n)
    return Case(threads=n, args=args, expect=dict(out=index + 1))
