"""Eigenvalues of symmetric 4 × 4 matrices by Jacobi rotations, in a local array passed by reference."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n


def case(n, rng):
    halves = rng.uniform(-1, 1, (DISTINCT, 4, 4)).astype(np.float32)
    matrices = halves + halves.mT
    values = np.float32(np.linalg.eigvalsh(matrices.astype(float)))
    expected = {name: np.resize(column, n) for name, column in zip("xyzw", values.T, strict=True)}
    planes = matrices.reshape(DISTINCT, 16).T.take(np.arange(n), axis=1, mode="wrap")
    args = dict(matrices=planes, values={name: np.empty(n, np.float32) for name in expected}, n=n)
    return Case(n, args, dict(values=expected), block=128, atol=2e-5)
