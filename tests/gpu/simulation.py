"""A made-up timer with drift, heavy tails and a slow start, for trying the stopping rule and the verdicts."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ptxlab import statistics
from ptxlab.gpu.rounds import Rounds

RATED_MHZ = 1500


@dataclass
class Timer:
    true_us: np.ndarray
    rng: np.random.Generator
    noise: float = 0.01  # relative, in each sample
    drift: float = 0.0  # the amplitude of a wave with a period of 80 ms, and the rise in each 100 ms
    tails: bool = False  # Student's t with 3 degrees of freedom, and 2% of samples up to 10 times as long
    slow_start: float = 0.0  # the clock starts at half speed and closes the gap with this time constant
    tick_us: float = 0.0
    seconds: float = 0.0

    def __call__(self, order):
        rng, true = self.rng, np.asarray(self.true_us, float)[order]
        at = self.seconds + np.cumsum(true + 60) / 1e6
        self.seconds = at[-1]
        speed = 1 - 0.5 * np.exp(-at / self.slow_start) if self.slow_start else np.ones(len(at))
        factor = 1 + self.drift * (np.sin(at * 2 * np.pi / 0.08) + at / 0.1)
        noise = rng.standard_t(3, len(at)) if self.tails else rng.normal(size=len(at))
        spikes = np.where(self.tails & (rng.random(len(at)) < 0.02), rng.uniform(1, 10, len(at)), 1)
        times = true * factor * np.exp(self.noise * noise) * spikes / speed
        if self.tick_us:
            times = np.round(times / self.tick_us) * self.tick_us
        return times, RATED_MHZ * speed

    def samples(self, intervals=1):
        rounds = Rounds(self, len(self.true_us), 0.75 * RATED_MHZ, self.rng, lambda: self.seconds)
        rounds.warm_up()
        return rounds.sample(0, intervals)


CONDITIONS = {
    "steady": {},
    "drift": {"drift": 0.03},
    "heavy tails": {"tails": True},
    "slow start": {"slow_start": 0.05},
    "all three": {"drift": 0.03, "tails": True, "slow_start": 0.05},
}


def judged(timer, intervals=1):
    """Each variant against the first, as `compare` would find them. The last is the first's twin."""
    series = timer.samples(intervals).series()
    floor = statistics.noise_floor(np.exp(series.log_time[0]), timer.tick_us, series[-1:].over(series[0]))
    return statistics.judge(series[1:-1].over(series[0]), floor, intervals)


def verdicts(ratio, trials, time_us=100.0, **condition):
    """How often each verdict is given to a kernel that truly takes `ratio` times as long as its baseline."""
    true = time_us * np.array([1, ratio, 1])
    timers = (Timer(true, np.random.default_rng(seed), **condition) for seed in range(trials))
    return Counter(str(judged(timer)["verdict"][0]) for timer in timers)
