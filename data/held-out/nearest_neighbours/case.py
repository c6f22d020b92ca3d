"""The four nearest neighbours in a k-d tree, with a templated stack of structs in local memory."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
POINTS = 127


def arranged(points, axis=0):
    if len(points) < 2:
        return points
    points, middle = points[points[:, axis].argsort(kind="stable")], len(points) // 2
    low, high = (arranged(half, (axis + 1) % 3) for half in (points[:middle], points[middle + 1 :]))
    return np.vstack([low, points[middle], high])


def vectors(xyz):
    return dict(zip("xyz", np.ascontiguousarray(xyz.T), strict=True))


def case(n, rng):
    points, queries = (rng.integers(0, 1000, (count, 3), dtype=np.int32) for count in (POINTS, DISTINCT))
    fourth = np.sort(((queries[:, None] - points) ** 2).sum(axis=2))[:, 3]
    args = dict(tree=vectors(arranged(points)), points=POINTS, queries=vectors(np.resize(queries, (n, 3))))
    args |= dict(distances=np.empty(n, np.int32), n=n)
    return Case(n, args, dict(distances=np.resize(np.int32(fourth), n)), block=128)
