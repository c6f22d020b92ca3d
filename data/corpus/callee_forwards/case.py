"""A callee passes on the address of its own by-value struct.

After LLVM pull request 112278: cvta.param is valid only in a kernel.
"""

import numpy as np

from ptxlab import Case

TAGS = ("aggregates", "calls", "field-report")
CHECK_SIZE = 300


def case(n, rng):
    c, index = rng.random(8, dtype=np.float32), rng.integers(0, 8, n, dtype=np.int32)
    args = dict(t=dict(c=c), index=index, out=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(out=(c + 2 * c[::-1])[index]))
