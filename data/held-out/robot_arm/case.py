"""Inverse kinematics with dual numbers: a class with constructors and friends, over sinf and cosf."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
LENGTHS, DAMPING, ROUNDS = np.float32([1.0, 0.75, 0.5]), 0.25, 5


def case(n, rng):
    x, y = rng.uniform(0.6, 1.4, (2, DISTINCT)).astype(np.float32)
    angles = np.tile([0.3, 0.5, 0.5], (DISTINCT, 1))
    for _ in range(ROUNDS):
        links = LENGTHS * np.exp(1j * angles.cumsum(axis=1))
        slopes, miss = 1j * links[:, ::-1].cumsum(axis=1)[:, ::-1], x + 1j * y - links.sum(axis=1)
        jacobian = np.stack([slopes.real, slopes.imag], axis=1)
        misses = np.stack([miss.real, miss.imag], axis=1)[..., None]
        angles += (jacobian.mT @ np.linalg.solve(jacobian @ jacobian.mT + DAMPING * np.eye(2), misses))[
            ..., 0
        ]
    args = dict(arm=dict(length=LENGTHS, damping=DAMPING), targets=dict(x=np.resize(x, n), y=np.resize(y, n)))
    args |= dict(poses=dict(angle=np.empty((n, 3), np.float32)), rounds=ROUNDS, n=n)
    return Case(n, args, dict(poses=dict(angle=np.resize(np.float32(angles), (n, 3)))), block=128, atol=2e-5)
