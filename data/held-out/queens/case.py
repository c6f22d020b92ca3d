"""The seven queens on boards with holes, by a recursive function that takes a struct of bit masks."""

from itertools import permutations

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "sealed")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
SIZE = 7


def case(n, rng):
    rows, placings = np.arange(SIZE), np.array(list(permutations(range(SIZE))))
    for sign in (1, -1):
        placings = placings[np.diff(np.sort(placings + sign * rows)).all(axis=1)]
    squares = rng.random((DISTINCT, SIZE, SIZE)) < 0.75
    counts = squares[:, rows, placings].all(axis=2).sum(axis=1)
    boards = np.resize(np.uint8(squares @ (1 << rows)), (n, SIZE))
    args = dict(boards=boards, counts=np.empty(n, np.int32), size=SIZE, n=n)
    return Case(n, args, dict(counts=np.resize(np.int32(counts), n)), block=128)
