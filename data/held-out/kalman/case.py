"""A Kalman filter for each target, in a template of small matrices whose operators are built on lambdas."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
STEPS, DRIFT, NOISE = 6, 0.05, 0.5
MOTION, SENSOR = np.eye(4) + 0.5 * np.eye(4, k=2), np.eye(2, 4) + 0.125 * np.eye(2, 4, k=1)


def case(n, rng):
    sightings = rng.normal(size=(STEPS, 2, DISTINCT)).cumsum(axis=0).astype(np.float32)
    state, covariance = np.zeros((4, DISTINCT)), 4 * np.eye(4)
    for seen in sightings:
        state, covariance = MOTION @ state, MOTION @ covariance @ MOTION.T + DRIFT * np.eye(4)
        gain = covariance @ SENSOR.T @ np.linalg.inv(SENSOR @ covariance @ SENSOR.T + NOISE * np.eye(2))
        state, covariance = state + gain @ (seen - SENSOR @ state), covariance - gain @ SENSOR @ covariance

    x, y = (sightings[:, axis].take(np.arange(n), axis=1, mode="wrap").ravel() for axis in (0, 1))
    velocity = dict(x=np.resize(np.float32(state[2]), n), y=np.resize(np.float32(state[3]), n))
    model = dict(
        motion=dict(m=np.float32(MOTION)), sensor=dict(m=np.float32(SENSOR)), drift=DRIFT, noise=NOISE
    )
    args = dict(model=model, sightings=dict(x=x, y=y), steps=STEPS, n=n)
    args["velocity"] = {name: np.empty(n, np.float32) for name in velocity}
    return Case(n, args, dict(velocity=velocity), block=128, atol=5e-5)
