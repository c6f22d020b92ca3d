"""Mandelbrot escape counts in fixed point: a loop that each thread leaves at its own time."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "branches")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22
FRACTION, LIMIT = 12, 64


def case(n, rng):
    side = min(256, round(n**0.5))  # a larger n repeats the picture
    axes = np.linspace(-2, 0.75, side), np.linspace(-1.25, 1.25, side)
    re, im = (np.int32(grid * (1 << FRACTION)) for grid in np.meshgrid(*axes))
    x, y, counts = np.zeros((3, side, side), np.int32)
    for _ in range(LIMIT):
        inside = x * x + y * y <= 4 << 2 * FRACTION
        x, y = np.where(inside, [((x * x - y * y) >> FRACTION) + re, (2 * x * y >> FRACTION) + im], [x, y])
        counts += inside
    args = dict(re=np.resize(re, n), im=np.resize(im, n), limit=LIMIT, counts=np.empty(n, np.int32), n=n)
    return Case(threads=n, args=args, expect=dict(counts=np.resize(counts, n)))
