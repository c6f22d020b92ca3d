"""Reductions with the real C-Vise. A wrapper plants the bugs, so that no test depends on a compiler's own."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import ptxlab
from ptxlab import paths, toolchains
from ptxlab.diagnose.reduce.candidates import opened, with_code
from ptxlab.diagnose.reduce.goals import Worse
from ptxlab.diagnose.reduce.judge import Judge, Verdict, goal_of
from ptxlab.diagnose.subject import Subject
from ptxlab.errors import UsageError
from tests.support import heed_ctrl_c, write_benchmark

HEAD = "KERNEL void k(const int *in, int *out) {\nint i = global_id();\n"
BODY = "int spare = in[i] * 3;\nspare++;\nout[i] = in[i] ^ 4660;\n"
CASE = """
    v = np.arange(1, n + 1, dtype=np.int32)[:8]
    return Case(len(v), {"in": v, "out": np.empty_like(v)}, dict(out=v ^ 4660))
"""
# Each edits what the real clang writes.
PLANTED = {
    "wrong": "sed 's/, 4660;/, 4661;/'",
    "crash": 'awk \'/, 4660;/ { print "fatal error: cannot select" > "/dev/stderr"; exit 70 } 1\'',
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reduce") / "it's here"
    source = write_benchmark(folder / "mask", HEAD + BODY + "}\n", CASE)
    for name, edit in PLANTED.items():
        (folder / name).write_text(
            f'#!/bin/bash\nset -o pipefail\n{toolchains.resolve("clang").program} "$@" | {edit}\n'
        )
        (folder / name).chmod(0o755)
    tables = (f'{name} = {{ kind = "clang", path = "./{name}" }}' for name in PLANTED)
    (folder / "ptxlab.toml").write_text("\n".join(["[toolchains]", *tables]))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PTXLAB_CACHE", str(folder.parent / "cache"))  # in which no other worker writes
        ptxlab.build(
            source, toolchains="clang,wrong,crash", opt="O0,O2", aggregates="default", out="out", jobs=1
        )
        yield folder


@pytest.fixture(scope="module")
def verdict(home):
    subject = Subject.of("out", "mask/wrong")
    original = opened(subject.benchmark)
    judge = Judge.calibrated(goal_of(subject, None), original)
    return lambda text: judge.verdict(
        with_code(original, {"kernel.c": f"#include <ptxlab.h>\n{text}}}\n".encode()})
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEAD + "out[i] = i ^ 4660;", Verdict.KEPT),
        (HEAD + "out[i] = i;", Verdict.BUG_GONE),
        (HEAD + "out[i] = missing ^ 4660;", Verdict.INVALID),
        (HEAD + "int x; out[i] = (x + i) ^ 4660;", Verdict.INVALID),
        ("int f(int x) { if (x) return x; }\n" + HEAD + "out[i] = f(i) ^ 4660;", Verdict.INVALID),
        (HEAD + "out[i] = in[i + 1] ^ 4660;", Verdict.UNDEFINED),
        (HEAD + "int a[2] = {0}; out[i] = (i + 0 * a[in[i] & 3]) ^ 4660;", Verdict.UNDEFINED),
        (HEAD + "out[i] = (in[i] + 2147483647) ^ 4660;", Verdict.UNDEFINED),
        (HEAD + "out[i] = (i >> 5 * in[i]) ^ 4660;", Verdict.UNDEFINED),
        (HEAD + "out[0] = i ^ 4660;", Verdict.HAZARD),
        # Neither zeros nor a pattern in `a` change this output.
        (HEAD + "int a[4]; a[0] = 1; out[i] = (i + (a[i & 3] == 77)) ^ 4660;", Verdict.UNDEFINED),
    ],
)
def test_a_candidate_must_keep_the_bug_and_be_sound(verdict, text, expected):
    assert verdict(text) is expected


def test_a_gap_must_stay_as_wide_as_was_asked(home):
    subject = Subject.of("out", "mask/clang/O0")
    better = Subject.of("out", "O2", like=subject)
    with pytest.raises(UsageError, match="is not 100 times"):
        Worse.between(subject, better, "dyn_instructions", 100)
    goal, original = Worse.between(subject, better, "dyn_instructions", None), opened(subject.benchmark)
    padding = f'__asm__ volatile("{"membar.gl;" * 200}");'
    even, lazy = (
        with_code(original, {"kernel.c": f"#include <ptxlab.h>\n{HEAD}{body} }}".encode()})
        for body in (BODY + padding, "in += i;")
    )
    for candidate, holds in ((original, True), (even, False), (lazy, False)):
        assert goal.holds(candidate, goal.route.run(candidate), goal.other.run(candidate)) is holds


def survivors(scratch):
    """The processes that work in a folder, or have it for their temporary one."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(scratch) in (process / "environ").read_bytes():
                found.append(process.name)
        except OSError:
            continue
    return found


def test_an_interrupted_reduction_reports_its_best_and_leaves_nothing_behind(home, tmp_path):
    bug, scratch = tmp_path / "a bug", tmp_path / "t"
    scratch.mkdir()
    cached = set(paths.cache().glob("[bf]*/**/*"))
    process = subprocess.Popen(
        [sys.executable, "-m", "ptxlab", "reduce", "out", "mask/wrong", "-o", bug, "-j", "1"],
        env=os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": str(paths.PACKAGE.parent)},
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c,
    )  # fmt: skip
    source = bug / "kernel.c"
    while process.poll() is None and not (source.exists() and "spare++" not in source.read_text()):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    said, progress = process.communicate()
    assert process.returncode == 130 and "Interrupted: from 7 lines to" in said, progress
    assert "characters" in progress and "spare++" not in source.read_text()
    assert survivors(scratch) == [] and list(scratch.iterdir()) == []
    assert set(paths.cache().glob("[bf]*/**/*")) == cached

    readme = (bug / "README.md").read_text()
    assert "expected out[] = [4661]\nactual   out[] = [4660]" in readme and "4661;" in readme
    assert re.search(r"- clang \d+.*\n- GCC \d+.*\n- ptxas", readme) and str(paths.DATA) not in readme
    moved = bug.rename(tmp_path / "elsewhere")
    commands = re.search(r"```sh\n(.*?)```", readme, re.DOTALL)[1]
    subprocess.run(
        ["sh", "-e", "-c", commands], cwd=moved, check=True, env={"PATH": toolchains.tools.search_path()}
    )
    assert (
        ", 4661;" in (moved / "wrong.ptx").read_text() and ", 4660;" in (moved / "kernel.O2.ptx").read_text()
    )


def test_a_crash_is_reported_with_commands_that_crash(home, tmp_path):
    done = ptxlab.reduce("out", "mask/crash", out=tmp_path, seconds=0)
    assert done.ending == "out of time" and "fails on code that others compile" in done.title
    assert "fatal error: cannot select" in (tmp_path / "README.md").read_text()
    again = subprocess.run(["sh", tmp_path / "reproduce.sh"], capture_output=True, text=True)
    assert again.returncode == 70 and "cannot select" in again.stderr


def test_a_source_with_undefined_behaviour_of_its_own_is_no_bug(home, tmp_path):
    kernel = HEAD + "int big = in[i] + 2147483647;\nout[i] = (big - 2147483647) ^ 4660;\n}"
    lab = ptxlab.build(
        write_benchmark(tmp_path / "own", kernel, CASE), toolchains="wrong", aggregates="default", jobs=1
    )
    with pytest.raises(UsageError, match="undefined behaviour of its own"):
        ptxlab.reduce(lab, "own", out=tmp_path / "bug")
    assert not (tmp_path / "bug").exists()


@pytest.mark.parametrize(
    ("row", "options", "complaint"),
    [
        ("mask/wrong", dict(out="mask"), "not an empty folder"),
        ("mask/wrong", dict(out="ptxlab.toml"), "not an empty folder"),
        ("mask/wrong", dict(out="bug", factor=2), "second row"),
        ("mask/wrong", dict(out="bug", oracle="crash"), "no other compiler gets it right"),
        ("mask/clang", dict(out="bug"), "it is ok"),
    ],
)
def test_a_wrong_call_writes_nothing(home, row, options, complaint):
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    with pytest.raises(UsageError, match=complaint):
        ptxlab.reduce("out", row, **options)
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before
