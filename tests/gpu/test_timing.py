"""Checking and timing variants against each other."""

from collections import Counter

import numpy as np
import pytest

from ptxlab import gpu
from ptxlab.gpu.measurement import Settings, Variants
from ptxlab.gpu.records import GpuError
from ptxlab.gpu.rounds import Throttled
from ptxlab.gpu.timing import time_variants
from tests.gpu import support
from tests.gpu.support import RIGHT, SLOW, Doubling

pytestmark = pytest.mark.gpu


def timed(*ptx, n=None, **settings):
    return time_variants(
        Variants(ptx, Doubling(n or (1 << 22 if support.has_real_gpu() else 64)), Settings(**settings))
    )


@pytest.mark.parametrize("l2", ["cold", "hot"])
def test_tells_slow_from_equal(device, l2):
    measurement = timed(RIGHT, SLOW, RIGHT, l2=l2)
    timing = measurement.timing
    assert not measurement.failures and timing.variants == [0, 1, 2]
    series = timing.samples.series()
    ratios = np.exp(series.over(series[0]).value)
    assert ratios[1] > 1.5
    assert ratios[[2, 3]] == pytest.approx(1, abs=0.02)
    assert 0 < timing.tick_us <= 1.024
    assert np.median(timing.samples.clocks) == pytest.approx(measurement.card.clock_mhz, rel=0.25)
    assert all(loaded.jit_ms > 0 and loaded.registers > 0 for loaded in measurement.loaded.values())
    assert "registers" in measurement.loaded[0].jit_log


def test_each_failure_costs_its_own_variant(device):
    bad = [support.WRONG, support.LAZY, support.FAULTS, support.HANGS, support.OVERRUNS, "not PTX"]
    measurement = timed(RIGHT, *bad, SLOW, support.HANGS, timeout=2)
    statuses = [measurement.failures[index].status for index in (*range(1, 7), 8)]
    assert statuses == ["wrong", "wrong", "fault", "timeout", "fault", "compile-error", "timeout"]
    assert measurement.timing.variants == [0, 7]


def test_nothing_is_timed_when_all_are_wrong(device):
    measurement = timed(support.WRONG)
    assert measurement.timing is None and list(measurement.failures) == [0]


@pytest.mark.parametrize("l2", ["cold", "hot"])
def test_restores_inputs_that_a_kernel_changes(device, l2):
    measurement = timed(support.IN_PLACE, support.IN_PLACE, l2=l2)
    assert not measurement.failures and measurement.timing.variants == [0, 1]


@pytest.mark.parametrize(("l2", "launches"), [("cold", 1), ("hot", 2)])
def test_each_sample_is_flushed_or_primed(standin, tmp_path, l2, launches):
    standin(log=str(tmp_path / "log"))
    timed(RIGHT, n=64, l2=l2)
    names = (tmp_path / "log").read_text().split()
    first = names.index("ptxlab_gate")
    counts = Counter(names[first : names.index("ptxlab_gate", first + 1)])
    assert counts["k"] == launches * counts["ptxlab_clock"] > 0
    assert counts["ptxlab_flush"] == (counts["k"] if l2 == "cold" else 0)


@pytest.mark.parametrize("l2", ["cold", "hot"])
def test_restores_a_modules_variables(device, l2):
    measurement = timed(support.RUNS_ONCE, RIGHT, l2=l2)
    assert not measurement.failures and measurement.timing.variants == [0, 1]


def test_a_sample_covers_a_sequence_whose_launches_feed_each_other(standin):
    standin()
    one, two = (time_variants(Variants([RIGHT], trial)) for trial in (Doubling(64), support.Quadrupling(64)))
    assert not two.failures
    assert np.median(two.timing.samples.times) == pytest.approx(
        2 * np.median(one.timing.samples.times), rel=0.01
    )


def test_the_stack_is_deepened_for_recursion_alone_and_as_far_as_the_driver_allows(standin, tmp_path):
    def limits(*ptx):
        (tmp_path / "log").write_text("")
        assert not timed(*ptx, n=64).failures
        return [line for line in (tmp_path / "log").read_text().split() if line.startswith("stack")]

    standin(log=str(tmp_path / "log"), max_stack=20_000)
    assert limits(RIGHT) == []
    assert limits(RIGHT, support.RECURSIVE) == ["stack=16384", "stack=1024"]


def test_a_rare_fault_is_traced_to_its_variant(standin):
    standin(flaky="// flaky")
    measurement = timed(RIGHT, RIGHT + "// flaky", RIGHT, n=64)
    assert list(measurement.failures) == [1] and measurement.timing.variants == [0, 2]


def test_batches_behind_a_late_gate_are_taken_again(standin):
    standin(late_gates=3)
    assert timed(RIGHT, n=64).timing.variants == [0]
    standin(late_gates=1000)
    with pytest.raises(GpuError, match="CUDA_LAUNCH_BLOCKING"):
        timed(RIGHT, n=64)


def test_a_throttled_card_is_an_error_with_a_cure(standin):
    standin(clock_mhz=900)
    with pytest.raises(Throttled, match=r"about 900 MHz.*--min-clock"):
        timed(RIGHT, n=64)
    assert timed(RIGHT, n=64, min_clock=0.5).timing.settled


def test_a_full_card_is_nobodys_fault_and_memory_is_given_back(standin):
    standin(memory=200_000)
    for _ in range(4):
        assert timed(RIGHT, n=64).timing
    with pytest.raises(GpuError, match="OUT_OF_MEMORY"):
        timed(RIGHT, n=1 << 16)


def test_a_driver_without_a_device_is_no_gpu(standin):
    standin(init=100)
    assert not gpu.available()
    with pytest.raises(gpu.NoGpu, match=r"no GPU: cuInit.*CUDA_ERROR_NO_DEVICE"):
        gpu.card()
