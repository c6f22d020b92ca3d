"""A packed 256-byte struct of alignment 1, whose words lie at odd offsets."""

import numpy as np

from ptxlab import Case

TAGS = ("aggregates", "alignment")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22


def case(n, rng):
    shift, value = rng.integers(0, 8, 51, dtype=np.uint8), rng.integers(0, 1 << 32, 51, dtype=np.uint32)
    key = rng.integers(0, 1 << 32, n, dtype=np.uint32)
    args = dict(
        d=dict(count=51, entries=dict(shift=shift, value=value)), key=key, out=np.empty_like(key), n=n
    )
    return Case(threads=n, args=args, expect=dict(out=(value >> shift)[key % 51]))
