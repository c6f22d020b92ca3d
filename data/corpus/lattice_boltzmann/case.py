"""A D2Q9 lattice Boltzmann step on a periodic grid, with the lattice in a struct."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 300
TIME_SIZE = 1 << 20
OMEGA = 1.25
CX, CY = np.int32([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.int32([0, 0, 1, 0, -1, 1, 1, -1, -1])
WEIGHTS = np.float32([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)


def case(n, rng):
    ny = round(n**0.5)
    nx = ny + 32
    weights, cx, cy = (v.astype(np.float32)[:, None, None] for v in (WEIGHTS, CX, CY))
    before = weights * (1 + rng.random((9, ny, nx), dtype=np.float32) / 4)
    f = np.stack([np.roll(before[q], (CY[q], CX[q]), axis=(0, 1)) for q in range(9)])
    density = f.sum(axis=0)
    ux, uy = (cx * f).sum(axis=0) / density, (cy * f).sum(axis=0) / density
    along = cx * ux + cy * uy
    equilibrium = weights * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (ux * ux + uy * uy))
    lattice = dict(weights=WEIGHTS, cx=CX, cy=CY, omega=OMEGA, nx=nx, ny=ny)
    args = dict(l=lattice, before=before, after=np.empty_like(before))
    # About 20 roundings lead to each value, and contraction changes which.
    expect = dict(after=f + OMEGA * (equilibrium - f))
    return Case(threads=(nx, ny), args=args, expect=expect, block=(32, 8), rtol=1e-5, atol=0)
