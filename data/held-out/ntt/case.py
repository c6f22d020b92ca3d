"""Powers of polynomials by a number-theoretic transform, over a template for residues modulo a prime."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
PRIME, DEGREE, EXPONENT = 998244353, 16, 21


def case(n, rng):
    power = base = rng.integers(0, PRIME, (DEGREE, DISTINCT))
    for _ in range(EXPONENT - 1):
        power = sum(np.roll(power, k, axis=0) * base[k] % PRIME for k in range(DEGREE)) % PRIME
    base, power = (np.uint32(values).take(np.arange(n), axis=1, mode="wrap") for values in (base, power))
    args = {"in": base, "out": np.empty_like(power), "exponent": EXPONENT, "n": n}
    return Case(n, args, dict(out=power), block=128)
