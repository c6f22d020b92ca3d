"""`run` and `doctor` as users type them, with the real compilers, on stand-ins for several cards."""

import os
import subprocess
import sys

import pytest

import ptxlab
from ptxlab.pipeline import doctor

KERNEL = """#include <ptxlab.h>
struct scale { int by[8]; };
KERNEL void k(struct scale s, int *out) { out[global_id()] = s.by[global_id() % 8]; }
"""
CASE = """import numpy as np
from ptxlab import Case
TIME_SIZE = 256
def case(n, rng):
    by = np.arange(8, dtype=np.int32)
    return Case(n, dict(s=dict(by=by), out=np.empty(n, np.int32)), dict(out=np.resize(by, n)))
"""


def run(tmp_path, *options):
    (tmp_path / "scaled").mkdir()
    (tmp_path / "scaled" / "kernel.c").write_text(KERNEL)
    (tmp_path / "scaled" / "case.py").write_text(CASE)
    command = [sys.executable, "-m", "ptxlab", "run", tmp_path / "scaled", "-o", tmp_path / "out", *options]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return ptxlab.load(tmp_path / "out").variants, " ".join((done.stdout + done.stderr).split())


def test_a_t4_is_built_for_and_timed_with_gccs_upload_apart(standin, tmp_path):
    standin(name="Tesla T4", capability=[7, 5], cuda=12080, upload_us=7)
    rows, _ = run(tmp_path, "--toolchain", "gcc,clang", "--aggregates", "default,copy")
    assert set(rows["arch"]) == {"sm_75"} and rows["time_us"].count() == 4
    uploading = rows.dropna(subset="upload_us")
    assert uploading[["toolchain", "aggregates"]].to_numpy().tolist() == [["gcc", "default"]]
    assert uploading["upload_us"].item() == pytest.approx(7, abs=0.05)
    # The stand-in's time for a kernel, which holds nothing of the upload.
    assert rows["time_us"].tolist() == pytest.approx((20 + rows["dyn_instructions"]).tolist(), abs=0.2)


@pytest.mark.parametrize(
    ("knobs", "cause", "cure"),
    [
        ({"name": "V100", "capability": [7, 0]}, "V100 is sm_70", "a T4 or a newer card"),
        ({"cuda": 12040}, "the driver is for CUDA 12.4", "driver 570 or later"),
    ],
    ids=["card", "driver"],
)
def test_what_is_too_old_is_named_and_the_static_table_still_comes(standin, tmp_path, knobs, cause, cure):
    standin(**knobs)
    rows, printed = run(tmp_path, "--toolchain", "clang")
    assert set(rows["status"]) == {"ok"} and not rows["time_us"].count()
    assert "scaled" in printed and cause in printed and cure in printed
    finding = doctor._finding("GPU", doctor._gpu)
    assert not finding.ok and cause in finding.text and cure in finding.text
