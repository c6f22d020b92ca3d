"""Monte Carlo paths of an Asian option, with a class for random numbers over logf, sincosf and expf."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "sealed")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
SPOT, RATE, LEVEL, REVERSION, VOL_OF_VOL, CORRELATION = 100.0, 0.03, 0.09, 2.0, 0.15, -0.6
STRIKE, YEARS, FIXINGS = 90.0, 1.0, 12


def uniforms(state):
    while True:
        state = state * 6364136223846793005 + 1442695040888963407
        mixed, by = (state >> 18 ^ state) >> 27 & 0xFFFFFFFF, state >> 59
        yield ((((mixed << 32 | mixed) >> by & 0xFFFFFFFF) >> 9) + 0.5) / (1 << 23)


def case(n, rng):
    seeds = rng.integers(0, 1 << 64, DISTINCT, dtype=np.uint64)
    random, spot, variance, total, dt = uniforms(seeds), SPOT, LEVEL, 0, YEARS / FIXINGS
    for _ in range(FIXINGS):
        pair = np.sqrt(-2 * np.log(next(random))) * np.exp(2j * np.pi * next(random))
        shock, v = CORRELATION * pair.real + np.sqrt(1 - CORRELATION**2) * pair.imag, np.maximum(variance, 0)
        spot = spot * np.exp((RATE - v / 2) * dt + np.sqrt(v * dt) * pair.real)
        variance = variance + REVERSION * (LEVEL - v) * dt + VOL_OF_VOL * np.sqrt(v * dt) * shock
        total = total + spot
    values = np.exp(-RATE * YEARS) * np.maximum(total / FIXINGS - STRIKE, 0)

    market = dict(spot=SPOT, rate=RATE, variance=LEVEL, reversion=REVERSION, level=LEVEL)
    market |= dict(vol_of_vol=VOL_OF_VOL, correlation=CORRELATION)
    contract = dict(strike=STRIKE, years=YEARS, fixings=FIXINGS, is_call=True)
    args = dict(
        market=market, contract=contract, seeds=np.resize(seeds, n), values=np.empty(n, np.float32), n=n
    )
    # A value is the difference of prices near 100.
    return Case(n, args, dict(values=np.resize(np.float32(values), n)), block=128, atol=1e-3)
