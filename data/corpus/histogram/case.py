"""A histogram of bytes, counted with atomics in shared memory and merged in global memory."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "shared")
CHECK_SIZE = 16_500
TIME_SIZE = 1 << 25
PER_THREAD = 64


def case(n, rng):
    pixels = rng.integers(0, 256, n, dtype=np.uint8)
    bins = sum(np.bincount(part, minlength=256) for part in np.array_split(pixels, 64))  # parts save memory
    args = dict(pixels=pixels, bins=np.zeros(256, np.int32), n=n)
    return Case(threads=-(-n // PER_THREAD), args=args, expect=dict(bins=bins.astype(np.int32)))
