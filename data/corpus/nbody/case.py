"""All-pairs gravity in an ensemble of 64-body systems, staged in shared memory."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "shared")
CHECK_SIZE = 128
TIME_SIZE = 1 << 20
BODIES, SOFTENING = 64, 1 / 64


def case(n, rng):
    n += -n % BODIES
    *position, mass = rng.random((4, 31, BODIES), dtype=np.float32)  # 31 systems, repeated to fill n
    offsets = [p[:, None, :].astype(float) - p[:, :, None] for p in position]
    pull = mass[:, None, :] * (sum(d * d for d in offsets) + SOFTENING) ** -1.5
    sums = [(d * pull).sum(axis=2).astype(np.float32) for d in offsets]
    bodies = {
        name: np.resize(v, n) for name, v in zip(("x", "y", "z", "mass"), [*position, mass], strict=True)
    }
    expected = {name: np.resize(v, n) for name, v in zip("xyz", sums, strict=True)}
    args = dict(
        bodies=bodies, softening=SOFTENING, accelerations={name: np.empty(n, np.float32) for name in "xyz"}
    )
    # Pulls that add up to about 100 cancel, and leave their rounding errors behind.
    return Case(threads=n, args=args, expect=dict(accelerations=expected), block=BODIES, rtol=1e-5, atol=2e-4)
