"""One round of AES, with the S-box in a struct that each thread reads at 16 random indices."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 21


def doubled(x):
    return (x << 1 & 0xFF) ^ (x >> 7) * 0x1B


def sbox():
    powers = [1]  # of 3, which generates the field
    while len(powers) < 255:
        powers.append(powers[-1] ^ doubled(powers[-1]))
    inverse = np.zeros(256, np.uint8)
    inverse[powers] = np.roll(powers[::-1], 1)
    return np.bitwise_xor.reduce([inverse << k | inverse >> (8 - k) for k in range(5)]) ^ 0x63


def case(n, rng):
    key = rng.integers(0, 256, (4, 4), dtype=np.uint8)
    before = rng.integers(0, 256, (4099, 4, 4), dtype=np.uint8)  # block, column, row; repeated to fill n
    column, row = np.indices((4, 4))
    x = sbox()[before[:, (column + row) % 4, row]]
    a, b, c, d = (np.roll(x, -k, axis=2) for k in range(4))
    after = doubled(a) ^ doubled(b) ^ b ^ c ^ d ^ key
    before, after = (np.resize(state.ravel().view(np.uint32), (n, 4)) for state in (before, after))
    args = dict(r=dict(sbox=sbox(), key=key.ravel().view(np.uint32)), blocks=dict(columns=before), n=n)
    return Case(threads=n, args=args, expect=dict(blocks=dict(columns=after)))
