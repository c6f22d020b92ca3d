"""A tiled transpose that reaches shared memory through cvta.to.shared in inline PTX."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "shared", "inline-ptx")
CHECK_SIZE = 1500
TIME_SIZE = 1 << 24
TILE, ROWS = 32, 8


def case(n, rng):
    height = round(n**0.5)
    width = height + TILE
    matrix = rng.random((height, width), dtype=np.float32)
    args = dict(matrix=matrix, out=np.empty((width, height), np.float32), width=width, height=height)
    threads = (width, -(-height // TILE) * ROWS)
    return Case(threads=threads, args=args, expect=dict(out=matrix.T), block=(TILE, ROWS))
