"""A callee stores through the address of its by-value struct; its caller must not see the store.

After LLVM pull request 129188.
"""

import numpy as np

from ptxlab import Case

TAGS = ("aggregates", "calls", "field-report")
CHECK_SIZE = 300


def case(n, rng):
    c, index = rng.integers(1, 1000, 8, dtype=np.int32), rng.integers(0, 8, n, dtype=np.int32)
    args = dict(
        t=dict(c=c), index=index, callee_saw=np.empty_like(index), caller_saw=np.empty_like(index), n=n
    )
    return Case(threads=n, args=args, expect=dict(callee_saw=int(c.sum()) - c[index], caller_saw=c[index]))
