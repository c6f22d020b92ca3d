"""Black-Scholes prices of European calls and puts, through logf, expf and erfcf."""

import math

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "libm")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22
RATE, VOLATILITY = 0.02, 0.3


def normal_cdf(x):
    return 0.5 * np.vectorize(math.erfc)(-x / math.sqrt(2))


def case(n, rng):
    # Repeated to fill n.
    spot, strike, years = (
        rng.uniform(*span, 4099).astype(np.float32) for span in [(5, 50), (5, 50), (0.25, 10)]
    )
    spread = VOLATILITY * np.sqrt(years, dtype=float)
    d1 = (np.log(spot.astype(float) / strike) + RATE * years) / spread + spread / 2
    discounted = strike * np.exp(-RATE * years.astype(float))
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    put = discounted * normal_cdf(spread - d1) - spot * normal_cdf(-d1)
    spot, strike, years, call, put = (
        np.resize(v.astype(np.float32), n) for v in (spot, strike, years, call, put)
    )
    market, prices = (
        dict(rate=RATE, volatility=VOLATILITY),
        dict(call=np.empty_like(call), put=np.empty_like(put)),
    )
    args = dict(market=market, spot=spot, strike=strike, years=years, prices=prices, n=n)
    # A price is the difference of terms up to 50, each a few units in the last place off.
    return Case(threads=n, args=args, expect=dict(prices=dict(call=call, put=put)), rtol=1e-5, atol=1e-4)
