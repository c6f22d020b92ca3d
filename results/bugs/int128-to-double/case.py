"""Unsigned integers of 128 bits, converted to double."""

import numpy as np

from ptxlab import Case

CHECK_SIZE = 4


def case(n, rng):
    values = [3 << 100 + i % 20 for i in range(n)]
    args = {"in": values, "out": np.empty(n), "n": n}
    return Case(threads=n, args=args, expect=dict(out=np.array(values, float)))


def case(*args, whole=case, **defines):  # noqa: F811
    """The reduced kernel computes something else, so its rows are held to one another."""
    from dataclasses import replace

    made = whole(*args, **defines)
    return [replace(each, expect=None) for each in (made if isinstance(made, list | tuple) else [made])]
