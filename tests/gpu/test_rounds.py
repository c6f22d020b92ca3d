"""The warm-up, the stopping rule and the verdicts, on simulated timers."""

import numpy as np
import pytest
from scipy import stats

from ptxlab import statistics
from ptxlab.gpu import rounds
from ptxlab.statistics import Estimate, Series
from tests.gpu.simulation import CONDITIONS, RATED_MHZ, Timer, judged, verdicts


def timer(*true_us, seed=0, **condition):
    return Timer(np.array(true_us, float), np.random.default_rng(seed), **condition)


def test_verdicts_are_right_under_drift_heavy_tails_and_a_slow_start():
    equal, slower = (verdicts(ratio, 200, **CONDITIONS["all three"]) for ratio in (1, 1.02))
    assert equal["faster"] + equal["slower"] <= 2 and equal["same"] >= 180
    assert slower["slower"] >= 190


def test_a_coarse_timer_does_not_tell_near_equals_apart():
    # They fall on either side of a step, and so read 50 and 51 every time.
    assert judged(timer(50.49, 50.51, 50.49, noise=0, tick_us=1))["lo"] < 1.01


def test_many_comparisons_do_not_add_false_alarms():
    found = [judged(timer(*[100] * 42, seed=seed), intervals=40)["verdict"] for seed in range(25)]
    assert set(np.concatenate(found)) == {"same"}


def test_stopping_does_not_depend_on_the_ratio():
    assert len({len(timer(200, other).samples().readings) for other in (200, 202, 900)}) <= 2
    samples = timer(200, 200).samples()
    slowed = rounds.Samples(samples.variants, samples.readings * (1 + samples.variants), samples.clocks, 0, 0)
    assert rounds.precise(samples, 1) and rounds.precise(slowed, 1)


def test_rounds_are_shuffled_and_repeat_short_kernels():
    samples = timer(25, 100, 1000).samples()
    counts = np.array([np.bincount(order) for order in samples.variants])
    assert (counts == counts[0]).all() and counts[0, 0] in (16, 17) and counts[0, 1:].tolist() == [1, 1]
    assert len({order.tobytes() for order in samples.variants}) > len(counts) / 2


def test_intervals_reach_one_percent_at_the_level_of_a_large_study():
    found = judged(timer(100, 100, 100, noise=0.005), intervals=2000)
    assert found["hi"] / found["ratio"] <= 1.01


def test_warm_up_outlasts_a_slow_start():
    assert timer(100, 100, slow_start=0.05).samples().clocks.min() > 0.85 * RATED_MHZ


def test_slow_or_noisy_kernels_stop_on_time_and_stay_undecided():
    assert len(timer(1e5, 1e5).samples().readings) == rounds.FEWEST_ROUNDS
    assert judged(timer(5000, 5000, 5000, noise=0.2))["verdict"] == "undecided"


def test_throttled_samples_are_kept_but_do_not_count():
    steady = timer(100, 100)

    def throttling(order):
        times, clocks = steady(order)
        slow = steady.rng.random(len(order)) < 0.3
        return times * (1 + slow), clocks / (1 + slow)

    schedule = rounds.Rounds(throttling, 2, 0.75 * RATED_MHZ, steady.rng, lambda: steady.seconds)
    schedule.warm_up()
    samples = schedule.sample(0, 1)
    assert 0.2 < (~samples.kept).mean() < 0.4
    assert np.exp(samples.series().log_time) == pytest.approx(100, rel=0.005)


def test_the_timers_overhead_comes_off():
    source = timer(12, 22, noise=0.001)
    schedule = rounds.Rounds(source, 2, 0, source.rng, lambda: source.seconds)
    schedule.warm_up()
    assert np.exp(schedule.sample(2, 1).series().log_time) == pytest.approx([10, 20], rel=0.001)


def test_separate_runs_agree_with_scipys_yuen_test():
    times = np.random.default_rng(0).lognormal(4, 0.1, (2, 40))
    series = Series.of([(row, np.arange(40)) for row in times], 40)
    estimate = series[:1].over(series[1], interleaved=False)
    assert estimate.value / estimate.error == pytest.approx(
        stats.ttest_ind(*np.log(times), trim=0.2).statistic
    )


def test_sampling_error_alone_covers_the_truth_as_often_as_it_says():
    rng, round_of = np.random.default_rng(0), np.arange(20).repeat(5)
    common = rng.normal(0, 0.03, (2000, 20))
    noisy = Series.of([(np.exp(c[round_of] + 0.02 * rng.standard_t(3, 100)), round_of) for c in common], 20)
    steady = Series.of([(np.exp(c + rng.normal(0, 0.005, 20)), np.arange(20)) for c in common], 20)
    estimate = noisy.over(steady)
    assert 0.01 < (abs(estimate.value) > estimate.margin(0.05)).mean() < 0.06


def test_a_twin_that_truly_differs_raises_the_floor():
    def floor(value):
        return statistics.noise_floor(np.array([100.0]), 0, Estimate(*np.array([[value], [0.002], [30]])))

    assert floor(0.004) == statistics.PLACEMENT_FLOOR
    assert floor(-0.03) == 0.03
