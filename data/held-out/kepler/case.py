"""Positions on orbits by Newton's method on Kepler's equation, through sin, cos and sincos in doubles."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "sealed")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
MU, INTERVAL, MOMENTS = 398600.4418, 900.0, 2
STATION = dict(axis=6790.0, eccentricity=0.001, inclination=0.9, node=1.0, perigee=2.0, anomaly=0.5)


def position(seconds, axis, eccentricity, inclination, node, perigee, anomaly):
    eccentric = mean = anomaly + np.sqrt(MU / axis**3) * seconds
    for _ in range(200):
        eccentric = mean + eccentricity * np.sin(eccentric)
    flat = np.cos(eccentric) - eccentricity + 1j * np.sqrt(1 - eccentricity**2) * np.sin(eccentric)
    flat = axis * flat * np.exp(1j * perigee)
    return (flat.real + 1j * flat.imag * np.cos(inclination)) * np.exp(1j * node), flat.imag * np.sin(
        inclination
    )


def case(n, rng):
    debris = {name: rng.uniform(0, 3, DISTINCT) for name in STATION}
    debris |= dict(axis=rng.uniform(7000, 30000, DISTINCT), eccentricity=rng.uniform(0, 0.75, DISTINCT))
    seconds = INTERVAL * np.arange(MOMENTS)[:, None]
    (xy, z), (station_xy, station_z) = position(seconds, **debris), position(seconds, **STATION)
    nearest = np.hypot(abs(xy - station_xy), z - station_z).min(axis=0)
    debris = {name: np.resize(values, n) for name, values in debris.items()}
    args = dict(station=STATION, debris=debris, nearest=np.empty(n), interval=INTERVAL, moments=MOMENTS, n=n)
    return Case(n, args, dict(nearest=np.resize(nearest, n)), block=128, rtol=1e-11)
