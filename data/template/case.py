"""A struct passed by value and read at a run-time index."""

import numpy as np

from ptxlab import Case


def case(n, rng):
    """The kernel's arguments and what it must produce. n is small for the CPU check and large for timing."""
    values = rng.random(16, dtype=np.float32)
    index = rng.integers(0, 16, n, dtype=np.int32)
    args = {
        "table": {"values": values, "scale": 3.0},  # a struct is a dict; its layout comes from the compiler
        "index": index,
        "out": np.empty(n, np.float32),  # np.empty marks an output
        "n": n,
    }
    return Case(threads=n, args=args, expect={"out": 3 * values[index]})
