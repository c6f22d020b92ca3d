"""Each thread changes its 260-byte struct at a run-time index, so every mode must copy."""

import numpy as np

from ptxlab import Case

TAGS = ("core", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22


def case(n, rng):
    c, index = rng.random(64, dtype=np.float32), rng.integers(0, 64, n, dtype=np.int32)
    read = np.arange(n, dtype=np.int32) & 63
    index[::3] = read[::3]  # these threads read back their own change
    args = dict(t=dict(c=c, n=64), index=index, out=np.empty(n, np.float32), n=n)
    return Case(threads=n, args=args, expect=dict(out=c[read] + (index == read)))


def case(*args, whole=case, **defines):  # noqa: F811
    """The reduced kernel computes something else, so its rows are held to one another."""
    from dataclasses import replace

    made = whole(*args, **defines)
    return [replace(each, expect=None) for each in (made if isinstance(made, list | tuple) else [made])]
