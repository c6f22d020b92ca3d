"""A 3-D finite-difference stencil with its radius and weights in a struct."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 700
RADIUS = 2


def case(n, rng):
    side = max(2 * RADIUS + 1, round(n ** (1 / 3)))
    nz, ny, nx = side, side + 1, side + 2
    # Small whole numbers and sixteenths: every sum is exact.
    field = rng.integers(0, 256, (nz, ny, nx), dtype=np.uint8).astype(np.float32)
    weights = (rng.permutation(9) + 1).astype(np.float32) / 16

    def shifted(*by):
        return field[
            tuple(slice(RADIUS + d, size - RADIUS + d) for d, size in zip(by, field.shape, strict=True))
        ]

    inner = weights[0] * shifted(0, 0, 0)
    for r in range(1, RADIUS + 1):
        inner += weights[r] * sum(shifted(*step) + shifted(*-step) for step in r * np.eye(3, dtype=int))
    out = field.copy()
    out[RADIUS:-RADIUS, RADIUS:-RADIUS, RADIUS:-RADIUS] = inner
    args = {
        "s": dict(weights=weights, radius=RADIUS, nx=nx, ny=ny, nz=nz),
        "in": field,
        "out": np.empty_like(out),
    }
    return Case(threads=(nx, ny, nz), args=args, expect=dict(out=out), block=(32, 4, 2))
