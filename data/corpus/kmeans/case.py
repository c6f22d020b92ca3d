"""The assignment step of k-means, with 16 centres in a struct."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22


def case(n, rng):
    # Small whole numbers: distances are exact, so no label depends on rounding. The points repeat to fill n.
    centres, points = (rng.integers(0, 256, (size, 4)).astype(np.float32) for size in (16, 4099))
    labels = np.square(points[:, None] - centres).sum(axis=2).argmin(axis=1).astype(np.int32)
    model = dict(centres=centres, count=16)
    args = dict(model=model, points=np.resize(points, (n, 4)), labels=np.empty(n, np.int32), n=n)
    return Case(threads=n, args=args, expect=dict(labels=np.resize(labels, n)))
