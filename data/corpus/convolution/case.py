"""A 2-D convolution with clamped edges, its radius and weights in a struct."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22
RADIUS = 2


def case(n, rng):
    height = round(n**0.5)
    width = height + 3
    # Small whole numbers and 64ths: every sum is exact.
    image = rng.integers(0, 256, (height, width), dtype=np.uint8).astype(np.float32)
    weights = rng.integers(1, 64, (7, 7)).astype(np.float32) / 64
    padded, out = np.pad(image, RADIUS, mode="edge"), np.zeros_like(image)
    for y, x in np.ndindex(2 * RADIUS + 1, 2 * RADIUS + 1):
        out += weights[y, x] * padded[y : y + height, x : x + width]
    f = dict(weights=weights, radius=RADIUS)
    args = dict(f=f, image=image, out=np.empty_like(out), width=width, height=height)
    return Case(threads=(width, height), args=args, expect=dict(out=out), block=(32, 8))
