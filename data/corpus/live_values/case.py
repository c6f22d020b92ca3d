"""96 integers alive at once around a loop."""

import numpy as np

from ptxlab import Case

TAGS = ("registers",)
CHECK_SIZE = 300
TIME_SIZE = 1 << 21
LIVE, ROUNDS = 96, 5


def case(n, rng):
    seed = rng.integers(0, 1 << 32, 4099, dtype=np.uint32)  # repeated to fill n
    v, mixed = [seed ^ k for k in range(LIVE)], 0
    for k in list(range(LIVE)) * ROUNDS:
        v[k] = v[k] * (seed | 1) + v[(k + 1) % LIVE]
    for value in v:
        mixed = mixed * 31 + value
    args = dict(seed=np.resize(seed, n), rounds=ROUNDS, out=np.empty(n, np.uint32), n=n)
    return Case(threads=n, args=args, expect=dict(out=np.resize(mixed, n)))
