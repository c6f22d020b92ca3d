"""The Miller-Rabin test of 36-bit numbers, in a class for 64-bit Montgomery arithmetic."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "sealed")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n


def case(n, rng):
    candidates = rng.integers(1 << 35, 1 << 36, DISTINCT) | 1
    # A strong pseudoprime to the first four bases, and the smallest cases.
    candidates[:4] = 3215031751, 1, 2, 17
    sieve = np.ones(1 << 18, bool)
    for factor in range(2, 1 << 9):
        sieve[2 * factor :: factor] = False
    primes = np.flatnonzero(sieve)[2:]
    prime = [number > 1 and (number % primes[primes < number]).all() for number in candidates]
    args = dict(candidates=np.resize(np.uint64(candidates), n), prime=np.empty(n, np.int32), n=n)
    return Case(n, args, dict(prime=np.resize(np.int32(prime), n)), block=128)
