"""A complex polynomial, through a noinline callee that returns a 16-aligned pair of doubles.

The return type is that of LLVM issue 52840, on whose alignment clang and nvcc disagree.
"""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "calls", "alignment", "field-report")
CHECK_SIZE = 300
TIME_SIZE = 1 << 21


def parts(z):
    return dict(re=z.real.copy(), im=z.imag.copy())


def case(n, rng):
    # Sixteenths: seven products need 28 bits of fraction, so every step is exact.
    c, z = (rng.integers(-16, 17, 2 * size, dtype=np.int8) / 16 for size in (8, n))
    c, z = c.view(complex), z.view(complex)
    p, values = dict(coefficients=parts(c), degree=7), dict(re=np.empty(n), im=np.empty(n))
    args = dict(p=p, points=parts(z), values=values, n=n)
    return Case(threads=n, args=args, expect=dict(values=parts(np.polyval(c[::-1], z))))
