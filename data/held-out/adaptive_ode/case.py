"""An epidemic by adaptive Runge-Kutta steps in doubles, with a templated state and a lambda for its slope."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
INCUBATION, RECOVERY, WANING, DAYS, STEPS = 0.3, 0.15, 0.01, 20.0, 200


def case(n, rng):
    contact = rng.uniform(0.2, 0.9, DISTINCT)

    def slope(y):
        flows = np.array([contact * y[0] * y[2], INCUBATION * y[1], RECOVERY * y[2], WANING * y[3]])
        return np.roll(flows, 1, axis=0) - flows

    y, h = np.outer([0.95, 0.03, 0.02, 0], np.ones(DISTINCT)), DAYS / STEPS
    for _ in range(STEPS):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3))
    rates = dict(incubation=INCUBATION, recovery=RECOVERY, waning=WANING)
    args = dict(rates=rates, contact=np.resize(contact, n), infected=np.empty(n), days=DAYS, n=n)
    # The reference takes small fixed steps, and the kernel allows itself 1e-5 in each of its own.
    return Case(n, args, dict(infected=np.resize(y[2], n)), block=128, atol=2e-4)
