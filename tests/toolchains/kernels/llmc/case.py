import numpy as np

from ptxlab import Case


def case(n, rng):
    x, a, b = (rng.normal(size=shape).astype(np.float32) for shape in ((2, 96), (32, 4), (32, 4)))
    coarse = np.round(rng.uniform(0.5, 2, 256) * 32) / 32
    gelu = 0.5 * coarse * (1 + np.tanh(np.sqrt(2 / np.pi) * (coarse + 0.044715 * coarse**3)))
    softmax = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    normed = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    near = dict(rtol=1e-4, atol=1e-5)

    def vectors(rows):
        return dict(zip("xyzw", rows.T, strict=True))

    sums = dict(out=vectors(0 * a), a=vectors(a), b=vectors(b), norm=np.zeros(1, np.float32))
    return [
        Case(
            32, dict(out=0 * coarse, inp=coarse), dict(out=gelu), block=32, rtol=1e-2, kernel="gelu_forward"
        ),
        Case(
            128,
            dict(out=0 * x, inp=x, C=96),
            dict(out=softmax),
            block=64,
            shared=8,
            **near,
            kernel="softmax_forward",
        ),
        Case(
            64,
            dict(out=0 * x, inp=x, N=2, C=96),
            dict(out=normed),
            block=64,
            **near,
            kernel="layernorm_forward",
        ),
        Case(
            32, sums, dict(out=vectors(a + b), norm=(a + b)[:, 3].sum()), block=32, **near, kernel="residual"
        ),
    ]
