import numpy as np

from ptxlab import Case


def case(n, rng):
    h, x = rng.normal(size=64).astype(np.float16), rng.normal(size=(1, 200)).astype(np.float32)
    blocks = np.zeros(32, [("d", np.float16), ("qs", np.int8, 32)])
    blocks["d"], blocks["qs"] = rng.random(32), rng.integers(-100, 100, (32, 32))
    y = rng.integers(-100, 100, 32, dtype=np.int8)
    dots = blocks["d"].astype(float) * (blocks["qs"].astype(int) @ y.astype(int))
    turned = 2 * (h[::2] + 1j * h[1::2]) * np.exp(1j * np.arange(32) * np.tile([4, 2], 16))
    half, normed = dict(rtol=2e-3, atol=2e-3), dict(dst=x / np.sqrt((x * x).mean() + 1e-6))
    pairs = dict(
        x=dict(x=h[::2], y=h[1::2]), dst=dict(x=0 * h[::2], y=0 * h[::2]), dims=dict(v=[2, 1]), gain=2
    )
    quantised = dict(vx=blocks.view(np.uint8), y=y.view(np.int32), dst=np.empty(32, np.float32))
    return [
        Case(
            64,
            dict(x=h, dst=np.empty_like(h), k=64),
            dict(dst=h / (1 + np.exp(-h.astype(float)))),
            **half,
            kernel="unary",
        ),
        *(
            Case(
                size,
                dict(x=x, dst=0 * x, ncols=200, eps=1e-6),
                normed,
                block=size,
                rtol=1e-5,
                kernel=f"rms_norm<{size}>",
            )
            for size in (32, 128)
        ),
        Case(32, quantised, dict(dst=dots), block=32, rtol=1e-6, kernel="dot_q8"),
        Case(32, pairs, dict(dst=dict(x=turned.real, y=turned.imag)), block=32, **half, kernel="rope<true>"),
    ]
