"""The corpus gives right results under both compilers, and exercises what its tags say."""

import re

import pytest

import ptxlab
from ptxlab import paths
from ptxlab.benchmarks.corpus import Finder

CORPUS = Finder(paths.CORPUS).find(["all"])
# Those that need Numba are built by its toolchain's tests.
PLAIN = [benchmark for benchmark in CORPUS if "numba" not in benchmark.tags]
COMPILERS = ["gcc", "clang"]


def each(benchmarks):
    return pytest.mark.parametrize("benchmark", benchmarks, ids=lambda benchmark: benchmark.name)


@pytest.fixture(scope="module")
def default():
    names = [benchmark.name for benchmark in PLAIN]
    lab = ptxlab.build(names, toolchains=COMPILERS, aggregates="default")
    first_kernels = [row.result.signatures[:1] for row in lab.folder.rows]
    taking = [any(p.type.is_aggregate for kernel in own for p in kernel.parameters) for own in first_kernels]
    return lab.variants.assign(takes_an_aggregate=taking).set_index(["benchmark", "toolchain"]).sort_index()


@pytest.fixture(scope="module")
def core():
    lab = ptxlab.build("tag:core", toolchains=COMPILERS, aggregates=["default", "copy", "byref"])
    return lab.variants


@each(CORPUS)
def test_is_described(benchmark):
    assert benchmark.tags
    assert benchmark.description.endswith(".")


@each(PLAIN)
def test_has_a_case_for_one_element(benchmark):
    grid, _ = benchmark.cases(1, seed=0)[0].shape()
    assert min(grid) >= 1


@each(PLAIN)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_is_right_on_the_cpu(default, benchmark, compiler):
    row = default.loc[benchmark.name, compiler]
    # Whether a compiler still has a known bug is for the studies to say.
    may_miscompile = "miscompile" in benchmark.tags and compiler == "clang"
    assert row.status == "ok" or (may_miscompile and row.status == "wrong"), row.detail
    assert row.checked_on == "cpu"


@each(PLAIN)
def test_exercises_what_its_tags_say(default, benchmark):
    rows, tags = default.loc[benchmark.name], benchmark.tags
    assert (rows.takes_an_aggregate == ("aggregates" in tags)).all()
    assert ((rows.shared_bytes > 0) == ("shared" in tags)).all()
    assert "calls" not in tags or (rows.sass_calls > 0).all()
    assert "branches" not in tags or (rows.branches > 1).all()
    assert "registers" not in tags or (rows.max_live_words > 64).all()


def test_the_core_is_right_in_every_mode(core):
    assert set(core.aggregates) == {"default", "copy", "byref"}
    assert core[(core.status != "ok") | (core.checked_on != "cpu")].detail.tolist() == []


def test_the_manual_lists_the_corpus():
    manual = (paths.CORPUS.parents[1] / "docs/benchmarks.md").read_text(encoding="utf-8")
    listed = re.findall(
        r"^\| `(\w+)` \| (.+) \| (.*) \|$",
        manual.partition("## The corpus")[2].partition("\n## ")[0],
        re.MULTILINE,
    )
    assert set(listed) == {(found.family, found.description, ", ".join(found.tags)) for found in CORPUS}
