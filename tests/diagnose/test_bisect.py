"""Bisections with the real compilers, and with wrappers that stand for their other releases and commits."""

import os
import random
import subprocess
import sys
from itertools import pairwise

import pytest

import ptxlab
from ptxlab import paths, toolchains
from ptxlab.cli import main
from ptxlab.diagnose.bisect.search import Search, Span
from ptxlab.diagnose.subject import Subject
from tests.support import write_benchmark

KERNEL = """
    #ifndef EXTRA
    #define EXTRA 0
    #endif
    typedef struct { int v[4]; } Quad;
    static int seventh(int x) { return x / 7; }
    KERNEL void scale(const Quad *restrict in, Quad *restrict out, int d) {
      in = __builtin_assume_aligned(in, 16), out = __builtin_assume_aligned(out, 16);
      int v[4];
      for (int k = 0; k < 4; k++) v[k] = seventh(in->v[k]) + EXTRA;
      out->v[0] = v[0], out->v[1] = v[1], out->v[2] = v[2], out->v[3] = v[3] + d / 9;
    }
"""
CASE = """
    v = np.arange(70, 74, dtype=np.int32)
    return Case(1, {"in": v, "out": np.empty(4, np.int32), "d": 0}, dict(out=v // 7))
"""
CONFIG = """
[toolchains]
right = { kind = "clang" }
also = { kind = "clang", flags = "-DUNUSED" }
broken = { kind = "clang", flags = "-DEXTRA=}" }
wrong = { kind = "clang", flags = "-DEXTRA=1" }
rolled = { kind = "clang", path = "./rolled" }
"""


def wrapper(path, flags=""):
    path.write_text(f'#!/bin/sh\nexec {toolchains.resolve("clang").program} "$@" {flags}\n')
    path.chmod(0o755)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bisect")
    source = write_benchmark(folder / "scale", KERNEL, CASE)
    ptxlab.build(source, aggregates="default", passes="none,divide-by-constant", out=folder / "out", jobs=1)
    (folder / "ptxlab.toml").write_text(CONFIG)
    wrapper(
        folder / "rolled", "-mllvm -unroll-full-max-count=1 -mllvm -unroll-max-count=1 -Qunused-arguments"
    )
    return folder


@pytest.fixture(autouse=True)
def at_home(home, monkeypatch):
    monkeypatch.chdir(home)


def command(capsys, *words):
    with pytest.raises(SystemExit) as ending:
        main(["bisect", *words])
    return ending.value.code, " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize("seed", range(20))
def test_the_search_brackets_each_step_of_a_staircase(seed):
    rng = random.Random(seed)
    stairs, holes = rng.sample(range(1, 300), rng.randint(1, 4)), set(rng.sample(range(1, 299), 30))
    values = [None if step in holes else sum(step >= stair for stair in stairs) for step in range(300)]
    search = Search(values.__getitem__, len(values))
    known = [step for step, value in enumerate(values) if value is not None]
    assert search.spans() == [Span(a, b) for a, b in pairwise(known) if values[a] != values[b]]
    assert len(search.values) < 16 * len(stairs)


def test_a_drift_is_blamed_on_no_step():
    spans = Search(float, 100).spans()
    assert spans and all(span.gradual for span in spans)


def test_a_change_that_is_undone_shows_at_a_cheap_step():
    values = [9, 9, 1, 9, 9]
    assert Search(values.__getitem__, 5).spans() == []
    assert Search(values.__getitem__, 5).spans(cheap=[2]) == [Span(1, 2), Span(2, 3)]


def test_the_release_at_which_a_status_changes(capsys):
    status, said = command(capsys, "releases", "out", "scale/clang", "--among", "right,also,wrong")
    assert status == 0 and "It goes from ok to wrong at wrong." in said and "expected 10" in said


def test_a_release_that_cannot_be_built_stays_a_suspect():
    found = ptxlab.bisect("releases", "out", "scale/clang", among=["right", "broken", "wrong"])
    assert [change.suspects for change in found.changes] == [("broken", "wrong")]
    assert "1 step could not be built" in str(found) and "compile-error" in str(found)


def test_ends_that_do_not_differ(capsys):
    status, said = command(capsys, "releases", "out", "scale/clang", "--among", "right,also")
    assert status == 1 and "The ends do not differ" in said


def test_the_pass_that_makes_two_releases_differ():
    (release,) = ptxlab.bisect("releases", "out", "scale/clang", among="rolled,right", metric="loops").changes
    (change,) = release.within.changes
    assert (change.before, change.after) == (1, 0)
    assert change.step.startswith("loop-unroll") and change.step.endswith("as right runs it")
    halfway = next(step for step in release.within.line.steps if "=nvptx-lower-args" in step.how)
    assert Subject.of("out", "scale/clang").evaluate(halfway.toolchain).status == "ok"


@pytest.mark.parametrize(
    ("toolchain", "metric", "culprit"),
    [
        ("clang", "accesses_128bit", "vectorizer"),
        ("gcc", "calls", "tree-einline"),
    ],
)
def test_the_compilers_pass_that_changes_a_figure(toolchain, metric, culprit):
    (change,) = ptxlab.bisect("passes", "out", f"scale/{toolchain}", metric=metric).changes
    assert culprit in change.step and len(change.suspects) == 1


@pytest.mark.parametrize("toolchain", ["clang", "llc"])
def test_the_pass_that_changes_a_file_of_ir(tmp_path, toolchain):
    (tmp_path / "dead.ll").write_text(
        'target triple = "nvptx64-nvidia-cuda"\n'
        "define ptx_kernel void @k(ptr %p) {\n  %a = alloca i32\n  store i32 1, ptr %a\n"
        "  %v = load i32, ptr %a\n  store i32 %v, ptr %p\n  ret void\n}\n"
    )
    lab = ptxlab.build(tmp_path / "dead.ll", toolchains=toolchain, jobs=1)
    (change,) = ptxlab.bisect("passes", lab, "dead", metric="ptx_local_bytes").changes
    assert change.after == 0 and "sroa" in change.step.lower()


def test_each_site_that_changes_a_figure():
    found = ptxlab.bisect("sites", "out", "scale/gcc/divide-by-constant", metric="ptx_instructions")
    rows = ptxlab.load("out").variants.query("toolchain == 'gcc' and passes == 'divide-by-constant'")
    sites = range(1, int(rows["pass_sites"].item()) + 1)  # more where GCC unrolls the loop
    assert [change.step for change in found.changes] == [f"site {n} of divide-by-constant" for n in sites]
    assert "not a single step" in str(found)


def test_git_finds_the_commit_among_some_that_do_not_build(home, tmp_path):
    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        environment = os.environ | {"PYTHONPATH": str(paths.PACKAGE.parent)}
        done = subprocess.run(
            ["git", *identity, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    git("init", "-q")
    # The program stays as it is, as a driver does when only a library changes.
    wrapper(tmp_path / "clang", f"$(cat {tmp_path}/flags)")
    for number, flags in enumerate(
        ["-DA", "-DB", "-DEXTRA=1", "unbuildable", "-DEXTRA=2", "-DEXTRA=3", "-DEXTRA=4"]
    ):
        (tmp_path / "flags").write_text(flags)
        git("add", ".")
        git("commit", "-qm", f"change {number}")
    git("bisect", "start", "HEAD", "HEAD~6")
    test = [
        "bisect",
        "commit",
        home / "out",
        "scale/clang",
        "--compiler",
        "clang",
        "--build",
        "grep -q ^- flags",
    ]
    said = git("bisect", "run", sys.executable, "-m", "ptxlab", *test)
    assert "skip: " in said and "good: " in said and "bad: " in said
    assert git("log", "-1", "--format=%s", "refs/bisect/bad").strip() == "change 2"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--compiler rolled --metric loops --above 0", 1),
        ("--compiler rolled --metric loops --below 1", 0),
        ("--compiler missing", 125),
    ],
)
def test_a_commit_is_judged_by_a_bound(capsys, options, expected):
    assert command(capsys, "commit", "out", "scale/clang", *options.split())[0] == expected


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("commit out scale/clang", "--compiler"),
        ("commit out scale/clang --compilr x", "No such option"),
        ("commit out scale/clang --metric registers", "--above"),
        ("commit nowhere scale/clang", "not a results folder"),
        ("releases out scale/gcc", "--among"),
        ("releases out scale/clang --from 20 --to 19", "does not come before"),
        ("releases out scale/clang --metric time_us", "GPU"),
        ("passes out scale/clang --metric registrs", "did you mean 'registers'"),
        ("sites out scale/clang", "no passes"),
    ],
)
def test_a_wrong_call_stops_git_rather_than_blame_a_commit(capsys, words, complaint):
    status, said = command(capsys, *words.split())
    assert status == 128 and complaint in said
