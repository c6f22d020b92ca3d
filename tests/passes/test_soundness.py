"""Small samples of what scripts/check_passes.py does."""

import random

import pytest

from ptxlab import passes
from tests.passes import campaign
from tests.passes.support import WHOLE, outputs


def test_each_pass_and_a_random_chain_on_the_core_of_the_corpus():
    chains = [*campaign.EACH, campaign.random_chain(random.Random(0))]
    rows, failures = campaign.compared("tag:core", chains, toolchains="gcc", aggregates="copy", jobs=1)
    assert rows >= 10 * len(chains)
    assert failures == []


def test_all_on_the_whole_corpus():
    rows, failures = campaign.compared("all", ["all"], toolchains="gcc", aggregates="byref", jobs=1)
    assert rows >= 40
    assert failures == []


@pytest.mark.parametrize(
    ("first", "toolchain", "opt"),
    [
        (0, "gcc", "O2"),
        (3, "clang", "O0"),
        (6, "gcc", "O1"),
        (9, "gcc", "O3"),
        (12, "clang", "O2"),
        (15, "gcc", "Os"),
    ],
)
def test_generated_programs(first, toolchain, opt, tmp_path):
    rows, failures = campaign.generated(range(first, first + 3), tmp_path, toolchain, opt, jobs=1)
    assert rows >= 8
    assert failures == []


def test_gccs_libraries_still_assemble(gcc_library):
    small = [path for path in gcc_library if path.stat().st_size < 20_000]
    sample = random.Random(0).sample(small, 15)
    assert [line for path in sample for line in campaign.library_failures(path)] == []


def test_a_long_function_with_work_for_every_pass():
    module = campaign.long_kernel(500)
    outcome = passes.apply(module, "all+predicate+reuse-regs", WHOLE)
    assert outputs(outcome.module) == outputs(passes.apply(module, "inline-memcpy", WHOLE).module)
    assert ".local" not in str(outcome.module)
