"""Reed-Solomon decoding of up to two errors, with local arrays of bytes and tables in shared memory."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "sealed")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
LENGTH, CHECKS = 16, 4


def doubled(symbols):
    return symbols << 1 ^ (symbols >> 7) * 0x11D


def case(n, rng):
    power = [1]
    while len(power) < 512:
        power.append(doubled(power[-1]))
    logarithm = np.zeros(256, np.uint8)
    logarithm[power[:255]] = range(255)

    # A code word is any multiple of (x + 1)(x + 2)(x + 4)(x + 8).
    sent = np.pad(rng.integers(0, 256, (DISTINCT, LENGTH - CHECKS)), [(0, 0), (0, CHECKS)])
    for root in range(CHECKS):
        scaled = sent
        for _ in range(root):
            scaled = doubled(scaled)
        sent = np.roll(sent, 1, axis=1) ^ scaled
    hit = rng.random(sent.shape).argsort(axis=1) < rng.integers(0, 3, (DISTINCT, 1))
    received = sent ^ hit * rng.integers(1, 256, sent.shape)

    sent, received = (np.resize(np.uint8(words), (n, LENGTH)) for words in (sent, received))
    tables = [dict(power=np.uint8(power), logarithm=logarithm)]
    args = dict(tables=tables, received=dict(symbol=received), decoded=dict(symbol=np.empty_like(sent)), n=n)
    return Case(n, args, dict(decoded=dict(symbol=sent)), block=128)
