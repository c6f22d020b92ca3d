"""The sum of a permuted and a broadcast tensor, through strided views passed by value."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22
MAX_DIMS = 8


def view(data, seen):
    """The struct for `seen`, a NumPy view that starts where `data` does."""
    unused = [0] * (MAX_DIMS - seen.ndim)
    strides = [stride // seen.itemsize for stride in seen.strides]
    return dict(data=data, sizes=[*seen.shape, *unused], strides=strides + unused, dims=seen.ndim)


def case(n, rng):
    batch = -(-n // 120)
    a, bias = rng.random((batch, 5, 3, 8), dtype=np.float32), rng.random((3, 1, 8), dtype=np.float32)
    permuted = a.transpose(0, 2, 1, 3)
    broadcast, out = np.broadcast_to(bias, permuted.shape), np.empty(permuted.shape, np.float32)
    args = dict(a=view(a, permuted), b=view(bias, broadcast), out=view(out, out), n=out.size)
    return Case(threads=out.size, args=args, expect=dict(out=dict(data=permuted + bias)))
