import numpy as np

from ptxlab import Case


def case(n, rng):
    x = rng.normal(size=32).astype(np.float32)
    y = np.tile([1, -1], 16) * np.exp(-np.abs(np.polyval([1, 2, 3], x)[::-1] + 0.1))
    p = dict(by=0.1, coefficients=dict(_M_elems=[1, 2, 3]))
    return Case(32, dict(x=x, p=p), dict(x=np.minimum(y, 0.1)), block=32, rtol=1e-5, kernel="evaluate<float>")
