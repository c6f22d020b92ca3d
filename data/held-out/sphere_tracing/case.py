"""Ray marching through blended distance fields, with a vector class, a switch over shapes and a lambda."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
CENTRES = np.array([[-1.0, 0.3, 4.0], [1.1, -0.4, 4.5], [0.0, 0.9, 5.0], [0.1, -1.2, 3.8]])
SIZES = np.array([[0.8, 0, 0], [0.6, 0.5, 0.4], [0.9, 0.25, 0], [0.45, 0, 0]])
KINDS, WALL, BLEND, LIGHT = [0, 1, 2, 0], 6.0, 0.4, np.array([0.36, 0.48, -0.8])


def norm(v):
    return np.linalg.norm(v, axis=-1)


def field(points):
    d = WALL - points[:, 2]
    for kind, centre, size in zip(KINDS, CENTRES, SIZES, strict=True):
        p = points - centre
        q = abs(p) - size
        box = norm(np.maximum(q, 0)) + np.minimum(q.max(axis=1), 0)
        own = (norm(p) - size[0], box, np.hypot(norm(p[:, :2]) - size[0], p[:, 2]) - size[1])[kind]
        d = np.minimum(d, own) - np.maximum(BLEND - abs(d - own), 0) ** 2 / (4 * BLEND)
    return d


def vectors(xyz):
    return dict(zip("xyz", np.float32(xyz).T, strict=True))


def case(n, rng):
    x, y = rng.uniform(-0.45, 0.45, (2, DISTINCT)).astype(np.float32)
    rays = np.stack([x, y, np.ones(DISTINCT)], axis=1)
    rays /= norm(rays)[:, None]
    t = np.zeros(DISTINCT)
    for _ in range(24):
        d = field(rays * t[:, None])
        t += np.where(d < 1e-4, 0, d)
    hits = rays * t[:, None]
    slopes = np.stack([field(hits + step) - field(hits - step) for step in 0.02 * np.eye(3)], axis=1)
    shade = np.maximum(slopes @ LIGHT / norm(slopes), 0)

    shapes = dict(kind=KINDS, centre=vectors(CENTRES), size=vectors(SIZES))
    scene = dict(shapes=shapes, count=4, wall=WALL, blend=BLEND, light=vectors(LIGHT))
    expect = dict(depth=np.resize(np.float32(t), n), shade=np.resize(np.float32(shade), n))
    args = dict(scene=scene, pixels=dict(x=np.resize(x, n), y=np.resize(y, n)), n=n)
    args |= {name: np.empty(n, np.float32) for name in expect}
    # A ray may stop one step sooner or later, which moves it by 1e-4.
    return Case(n, args, expect, block=128, atol=2e-3)
