"""SipHash-2-4 of 8-byte words, with a 16-aligned key that follows a char.

The parameters are those of Rust-CUDA issue 361: they lie at offsets 0, 16 and 32.
"""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "alignment", "field-report")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22


def rotate(x, bits):
    return x << bits | x >> (64 - bits)


def mix(v, rounds):
    for _ in range(rounds):
        for a, b, bits, swap in [(0, 1, 13, True), (2, 3, 16, False), (0, 3, 21, False), (2, 1, 17, True)]:
            v[a] += v[b]
            v[b] = rotate(v[b], bits) ^ v[a]
            if swap:
                v[a] = rotate(v[a], 32)


def siphash(key, words):
    start = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8") ^ np.tile(key, 2)
    v = np.repeat(start[:, None], words.size, axis=1)
    for word in (words, 8 << 56):
        v[3] ^= word
        mix(v, 2)
        v[0] ^= word
    v[2] ^= 0xFF
    mix(v, 4)
    return np.bitwise_xor.reduce(v)


def case(n, rng):
    key = rng.integers(0, 1 << 64, 2, dtype=np.uint64)
    words = rng.integers(0, 1 << 64, 4099, dtype=np.uint64)  # repeated to fill n
    args = dict(final_rounds=4, key=dict(k0=int(key[0]), k1=int(key[1])), words=np.resize(words, n), n=n)
    return Case(threads=n, args=args, expect=dict(words=np.resize(siphash(key, words), n)))
