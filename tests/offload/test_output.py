"""What counts as the same output."""

import random

import pytest

from ptxlab.benchmarks.programs import Model, ProgramSettings, output

DOUBLE = ProgramSettings((), Model.OPENMP, ignore=("^pid",))
SINGLE = ProgramSettings((), Model.OPENMP, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("expected", "printed"),
    [
        ("sum   1.5\r\n\r\n", "sum 1.50"),
        ("0.333333333333333", "0.333333333333331"),
        ("error -0.000", "error 0.000"),
        ("error 0", "error 2.2e-16"),
        ("100000000", "99999999.9999"),
        ("12.3456", "12.3457"),
        ("1.0000000000D+03 NaN", "1.0E+03 -nan"),
        ("pid 12\nok", "ok\npid 99"),
        ("copy <clock> <clock> 4 left", "copy 12345.678905000.12345 4 left"),
        ("took <clock> s", "took ***** s"),
        ("on <any> : 7", "on Sat Jan 2 : 7"),
    ],
)
def test_these_are_the_same(expected, printed):
    assert output.difference(expected, printed, DOUBLE) is None


@pytest.mark.parametrize(
    ("expected", "printed", "settings"),
    [
        ("count 90071992547409920", "count 90071992547409921", SINGLE),
        ("0.5", "0.6", SINGLE),
        ("12.0", "12.1", SINGLE),
        ("1e+03", "2e+03", SINGLE),
        ("8191.500000", "8191.500100", DOUBLE),
        ("1.5", "-1.5", SINGLE),
        ("1.5", "nan", SINGLE),
        ("inf", "1e308", SINGLE),
        ("hash 1234567e01", "hash 1234568e01", SINGLE),
        ("PASSED", "FAILED", SINGLE),
        ("1 2", "1 2 3", SINGLE),
        ("1\n2", "1", SINGLE),
        ("", "mismatch", SINGLE),
        ("sum 5 in <clock> s", "sum 6 in 0.1 s", SINGLE),
        ("took <clock>", "took 0.1 FAILED", SINGLE),
        ("<clock> 5", "5 6", SINGLE),
    ],
)
def test_these_differ(expected, printed, settings):
    assert output.difference(expected, printed, settings)


def test_only_what_varies_is_left_out():
    runs = [
        "sum 5, 0.00 s, 12 us, 0.0 GB/s",
        "sum 5, 9.25 s, 3 ms, 0.0 GB/s",
        "sum 5, 0.00 s, 1 us, 7.5 GB/s",
    ]
    assert output.masked(runs[0], runs[1:], DOUBLE) == "sum 5, <clock> s, <clock> <any>, <clock> GB/s\n"


def test_no_wrong_result_hides_behind_times():
    rng = random.Random(0)
    for _ in range(200):
        is_time = [rng.random() < 0.5 for _ in range(4)]
        results = [rng.uniform(1, 100) for _ in is_time]

        def line(results, is_time=is_time):
            numbers = (rng.uniform(0, 1e4) if t else value for t, value in zip(is_time, results, strict=True))
            return " ".join(f"{name} {number:.6f}" for name, number in zip("wxyz", numbers, strict=True))

        steady = output.masked(line(results), [line(results)], SINGLE)
        assert output.difference(steady, line(results), SINGLE) is None
        for place in (place for place in range(4) if not is_time[place]):
            wrong = [value * 1.001 if n == place else value for n, value in enumerate(results)]
            assert output.difference(steady, line(wrong), SINGLE)
