"""Chains of SHA-256 hashes, with `#pragma unroll`, a table in constant memory and digests by value."""

import hashlib

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n


def walk(words, links):
    digest = words.astype(">u4").tobytes()
    for _ in range(links):
        digest = hashlib.sha256(digest).digest()
    return np.frombuffer(digest, ">u4")


def case(n, rng):
    starts, links = rng.integers(0, 1 << 32, (DISTINCT, 8)), rng.integers(1, 4, DISTINCT, dtype=np.int32)
    ends = [walk(*chain) for chain in zip(starts, links, strict=True)]
    starts, ends = (np.resize(np.uint32(words), (n, 8)) for words in (starts, ends))
    args = dict(starts=dict(word=starts), links=np.resize(links, n), ends=dict(word=np.empty_like(ends)), n=n)
    return Case(n, args, dict(ends=dict(word=ends)), block=128)
