"""The softmax of rows of 100 logits, one warp for each row."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "libm")
CHECK_SIZE = 11
TIME_SIZE = 1 << 17
COLUMNS = 100


def case(n, rng):
    logits = rng.random((n, COLUMNS), dtype=np.float32) * 8
    out = np.exp(logits - logits.max(axis=1, keepdims=True))
    out /= out.sum(axis=1, keepdims=True)
    args = dict(logits=logits, out=np.empty_like(out), rows=n, columns=COLUMNS)
    # Two different expf, and 100 terms added in two different orders.
    return Case(threads=32 * n, args=args, expect=dict(out=out), rtol=1e-5, atol=0)
