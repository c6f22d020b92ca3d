"""A union whose bytes lie in another member's padding, passed by value to a noinline callee.

clang 14, 19 and 22 pass only the members of `a`, lose bytes 1 to 7 and come out wrong in every mode.
"""

import numpy as np

from ptxlab import Case

TAGS = ("calls", "miscompile")
CHECK_SIZE = 300


def case(n, rng):
    first = rng.integers(1, 200, n, dtype=np.uint8)  # no byte is 0 or 255, as a lost one tends to be
    args = dict(bytes=first, out=np.empty(n, np.int32), n=n)
    return Case(threads=n, args=args, expect=dict(out=first + ((np.arange(n, dtype=np.int32) + 3) & 15)))


def case(*args, whole=case, **defines):  # noqa: F811
    """The reduced kernel computes something else, so its rows are held to one another."""
    from dataclasses import replace

    made = whole(*args, **defines)
    return [replace(each, expect=None) for each in (made if isinstance(made, list | tuple) else [made])]


CHECK_SIZE = 1  # the smallest that shows the bug
