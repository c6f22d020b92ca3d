"""A time step of particles that bounce in a box, updating an array of structs in place."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "branches")
CHECK_SIZE = 300
TIME_SIZE = 1 << 21
STEP, RESTITUTION = 0.125, 0.75


def case(n, rng):
    # Whole numbers and binary fractions: every step is exact, so no bounce depends on rounding.
    gravity, size = np.array([0.5, -10, 1], np.float32), np.array([16, 18, 20], np.float32)
    position = rng.integers(0, 17, (n, 3), dtype=np.int8).astype(np.float32)
    velocity = rng.integers(-32, 33, (n, 3), dtype=np.int8).astype(np.float32)
    before = dict(position=position, velocity=velocity, bounces=rng.integers(0, 9, n, dtype=np.int32))
    velocity = velocity + gravity * STEP
    position = position + velocity * STEP
    bounced = (position < 0) | (position > size)
    after = dict(
        position=position.clip(0, size),
        velocity=np.where(bounced, -RESTITUTION * velocity, velocity),
        bounces=before["bounces"] + bounced.sum(axis=1, dtype=np.int32),
    )
    args = dict(w=dict(gravity=gravity, size=size, step=STEP, restitution=RESTITUTION), particles=before, n=n)
    return Case(threads=n, args=args, expect=dict(particles=after))
