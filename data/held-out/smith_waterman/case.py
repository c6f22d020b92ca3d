"""Local alignment of DNA with affine gaps, over two local rows of scores and a functor."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
QUERY, READ, SCORING = 12, 32, dict(match=3, mismatch=-2, open=4, extend=1)


def packed(bases):
    return np.uint64(bases) @ (np.uint64(4) ** np.arange(bases.shape[-1], dtype=np.uint64))


def case(n, rng):
    query, reads = rng.integers(0, 4, QUERY), rng.integers(0, 4, (DISTINCT, READ))
    # Every gap's length is tried, which needs none of the kernel's running maxima.
    table, gaps = np.zeros((READ + 1, QUERY + 1, DISTINCT), int), np.arange(READ)[:, None]
    gaps = SCORING["open"] + SCORING["extend"] * gaps
    for r, q in np.ndindex(READ, QUERY):
        paired = table[r, q] + np.where(reads[:, r] == query[q], SCORING["match"], SCORING["mismatch"])
        down, across = table[r::-1, q + 1] - gaps[: r + 1], table[r + 1, q::-1] - gaps[: q + 1]
        table[r + 1, q + 1] = np.vstack([paired, down, across]).max(axis=0, initial=0)
    by_row = np.int32(table[1:].max(axis=1))
    found = dict(score=np.resize(by_row.max(axis=0), n), end=np.resize(np.int32(by_row.argmax(axis=0)), n))
    args = dict(query=dict(bits=packed(query)), scoring=SCORING, reads=dict(bits=np.resize(packed(reads), n)))
    args |= dict(found={name: np.empty(n, np.int32) for name in found}, n=n)
    return Case(n, args, dict(found=found), block=128)
