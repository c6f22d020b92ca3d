"""A binary search for each value among the bucket edges in a 256-byte struct."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "branches")
CHECK_SIZE = 300


def case(n, rng):
    values = np.sort(rng.random(63, dtype=np.float32))
    x = rng.random(4099, dtype=np.float32)  # repeated to fill n
    buckets = np.searchsorted(values[:50], x).astype(np.int32)
    args = dict(edges=dict(values=values, count=50), x=np.resize(x, n), buckets=np.empty(n, np.int32), n=n)
    return Case(threads=n, args=args, expect=dict(buckets=np.resize(buckets, n)))
