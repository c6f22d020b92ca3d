"""Generated C programs compute on the executor what they compute on the host."""

import pytest

import ptxlab
from tests import programs


def failures(variants):
    return variants[variants.status != "ok"][["benchmark", "toolchain", "detail"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("seeds", "opt", "aggregates"),
    [
        (range(0, 12), "O2", "default"),
        (range(12, 24), "O2", "default"),
        (range(24, 28), "O2", "copy,byref"),
        (range(28, 30), "O0", "default"),
        (range(30, 32), "Os", "default"),
    ],
)
def test_gcc_and_clang_agree_with_the_host(tmp_path, seeds, opt, aggregates):
    folders = [programs.write(seed, tmp_path) for seed in seeds]
    variants = ptxlab.build(
        folders, toolchains="gcc,clang", opt=opt, aggregates=aggregates, passes="none"
    ).variants
    # GCC 14's host compiler makes a parity of a bit count, which its offload compiler lacks.
    limited = (variants.status == "unsupported") & variants.detail.str.contains("a parity instruction")
    assert limited.sum() <= 1 and not failures(variants[~limited])
    assert set(variants.hazards[~limited]) == {""}
    assert variants.benchmark.nunique() == len(seeds) and set(variants.checked_on[~limited]) == {"cpu"}


def test_a_seed_always_gives_the_same_program():
    assert programs.program(5) == programs.program(5) != programs.program(6)


@pytest.mark.parametrize(
    "feature",
    [
        "union U",
        " : ",
        "volatile",
        "escaped[global_id()] =",
        "depth - 1",
        "table",
        "switch",
        "memmove",
        "aligned",
    ],
)
def test_the_programs_above_have(feature):
    assert any(feature in programs.program(seed).source for seed in range(24))
