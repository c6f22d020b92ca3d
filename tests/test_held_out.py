"""The held-out workloads stay apart from the corpus, and a sample of them is right with the passes."""

import random
import re

import ptxlab
from ptxlab import paths
from ptxlab.benchmarks.corpus import Finder

FINDER = Finder(paths.DATA / "studies")
HELD_OUT = FINDER.find(["held-out"])


def names(*selectors):
    return {found.name for found in FINDER.find(selectors)}


def test_no_other_collection_selects_or_hides_them():
    assert names("tag:held-out") == names("held-out")
    assert names("held-out").isdisjoint(names("all", "programs", "tag:workload"))


def test_the_sealed_ones_are_those_that_the_draw_gave():
    sealed = set(random.Random(0).sample(sorted(names("held-out")), 6))
    assert (names("tag:sealed"), names("tag:studied")) == (sealed, names("held-out") - sealed)


def test_each_has_a_case_for_one_element_and_for_more_than_its_distinct_inputs():
    for found in HELD_OUT:
        assert [found.cases(n, seed=1)[0].shape()[0][0] for n in (1, 1000)] == [1, 8], found.name


def test_those_that_need_the_later_passes_most_are_right_with_them():
    chosen = ["jacobi_eigen", "nearest_neighbours"]
    rows = ptxlab.build(chosen, toolchains="gcc", aggregates="byref", passes="extended").variants
    assert rows.status.tolist() == ["ok", "ok"]


def test_the_manual_lists_them():
    manual = (paths.DATA.parent / "docs/benchmarks.md").read_text(encoding="utf-8")
    listed = re.findall(
        r"^\| `(\w+)` \| (.+) \| (\w+) \|$", manual.partition("## The held-out")[2], re.MULTILINE
    )
    assert set(listed) == {(found.name, found.description, found.tags[1]) for found in HELD_OUT}
