import numpy as np

from ptxlab import Case

N = 24


def case(n, rng):
    a, b, c = rng.random((3, N, N), dtype=np.float32)
    a, b, c, to = a.copy(), b.copy(), c.copy(), np.zeros((N, N), np.float32)
    smooth = np.zeros((N, N))
    smooth[1:-1, 1:-1] = 0.2 * (a[1:-1, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] + a[2:, 1:-1] + a[:-2, 1:-1])
    product = dict(n=N, alpha=2, beta=3, a=a, b=b, c=c)
    spread = dict(n=N, mean=b.mean(0), std=np.empty(N, np.float32), data=b)
    return [
        Case((N, N), product, dict(c=2 * a @ b + 3 * c), block=(8, 8), rtol=1e-5, kernel="gemm_kernel"),
        Case(N, spread, dict(std=b.std(0)), rtol=1e-5, kernel="deviation_kernel"),
        Case(
            (N, N),
            {"n": N, "from": a, "to": to},
            dict(to=smooth),
            block=(8, 8),
            rtol=1e-5,
            kernel="jacobi_kernel",
        ),
    ]
