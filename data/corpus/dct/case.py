"""JPEG's 8 × 8 cosine transform, with a whole tile in each thread's registers."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "registers")
CHECK_SIZE = 50
TIME_SIZE = 1 << 18


def case(n, rng):
    k, u = np.indices((8, 8))
    c = (np.cos((2 * k + 1) * u * np.pi / 16) * np.where(u, 0.5, 0.125**0.5)).astype(np.float32)
    samples = rng.integers(-128, 128, (64, n), dtype=np.int8).astype(np.float32)
    args = dict(basis=dict(c=c[:4]), samples=samples, spectra=np.empty_like(samples), n=n)
    # A coefficient near zero is what is left of 64 terms of up to 32, with their rounding errors.
    return Case(threads=n, args=args, expect=dict(spectra=np.kron(c, c).T @ samples), rtol=1e-5, atol=1e-3)
