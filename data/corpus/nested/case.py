"""Arrays of structs two deep in a 272-byte struct, read at run-time indices."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 24


def case(n, rng):
    slope, offset = rng.random((2, 4, 8), dtype=np.float32)
    gain, x = rng.random(4, dtype=np.float32), rng.random(n, dtype=np.float32)
    channels = dict(pieces=dict(slope=slope, offset=offset), gain=gain)
    args = dict(c=dict(channels=channels), channel=2, x=x, out=np.empty_like(x), n=n)
    piece = (x * 8).astype(np.uint8)
    return Case(threads=n, args=args, expect=dict(out=gain[2] * (slope[2][piece] * x + offset[2][piece])))
