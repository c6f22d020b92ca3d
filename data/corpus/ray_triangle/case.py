"""The nearest hit of each ray on eight triangles, with vector structs passed and returned by value."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "branches")
CHECK_SIZE = 300
TIME_SIZE = 1 << 21
FAR = 16.0


def vectors(xyz):
    return dict(zip("xyz", np.ascontiguousarray(xyz.T, np.float32), strict=True))


def case(n, rng):
    # Small whole numbers: everything before the division is exact, so no hit depends on rounding.
    a, b, c = rng.integers(-24, 25, (3, 8, 3))
    origin, direction = rng.integers(-8, 9, (2, 4099, 1, 3))  # repeated to fill n
    p, q = np.cross(direction, c - a), np.cross(origin - a, b - a)
    determinant, u, v, t = (
        np.vecdot(*pair) for pair in [(b - a, p), (origin - a, p), (direction, q), (c - a, q)]
    )
    hit = (determinant > 0) & (u >= 0) & (v >= 0) & (u + v <= determinant) & (t > 0)
    depth = np.where(hit, t / np.maximum(determinant, 1), FAR).min(axis=1, initial=FAR).astype(np.float32)

    scene = dict(triangles=dict(a=vectors(a), b=vectors(b), c=vectors(c)), count=8, far=FAR)
    origin, direction = (np.resize(v.astype(np.float32), (n, 3)) for v in (origin, direction))
    rays = dict(origin=vectors(origin), direction=vectors(direction))
    args = dict(scene=scene, rays=rays, depth=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(depth=np.resize(depth, n)))
