"""A struct of the given bytes, read at the next index by each thread.

A warp reads up to 32 addresses, which the constant bank serves one after another. size_uniform differs only
in the index. 4,072 bytes leave room for the other parameters in 4,096.
"""

import numpy as np

from ptxlab import Case

TAGS = ("aggregates", "size")
SWEEP = dict(BYTES=[8, 64, 256, 1024, 4072])
CHECK_SIZE = 600
TIME_SIZE = 1 << 22


def case(n, rng, BYTES):
    c, x = rng.random(BYTES // 4, dtype=np.float32), rng.random(n)
    index = np.arange(n, dtype=np.int32) % c.size
    args = dict(t=dict(c=c), x=x, out=np.empty_like(x), n=n)
    return Case(threads=n, args=args, expect=dict(out=x * c[index]))
