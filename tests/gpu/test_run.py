"""One launch through the worker, on a real GPU or the stand-in."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from ptxlab import gpu
from ptxlab.arguments import Blob, Launch
from ptxlab.errors import CompileError, Fault, Timeout, Unsupported, UsageError
from tests.gpu import support
from tests.gpu.support import doubling

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("device")]


def doubles():
    launch, x, y = doubling(300)
    gpu.run(support.RIGHT, [launch])
    return np.array_equal(y.data.view(np.uint32), 2 * x.data.view(np.uint32))


def test_updates_buffers_in_place_without_loading_the_driver_here():
    assert doubles()
    assert "libcuda.so" not in Path("/proc/self/maps").read_text()


def test_describes_the_card():
    card = gpu.card()
    assert gpu.available()
    assert card.name and card.arch.startswith("sm_") and card.clock_mhz > 100 and card.l2_bytes > 0


def test_follows_pointers_in_structs_and_in_buffers():
    text = """.version 7.0\n.target sm_75\n.address_size 64
    .visible .entry k(.param .u8 c, .param .align 16 .b8 s[32]) {
        .reg .b64 %p; .reg .b32 %v;
        ld.param.u8 %v, [c]; ld.param.u64 %p, [s+16]; st.u32 [%p], %v; ld.u64 %p, [%p+8]; st.u32 [%p], %v;
        ret;
    }"""
    leaf = Blob("leaf", np.zeros(4, np.uint8))
    node = Blob("node", np.zeros(16, np.uint8), {8: leaf})
    empty = Blob("empty", np.zeros(0, np.uint8))
    struct = Blob("s", np.zeros(32, np.uint8), {0: empty, 16: node})
    table = Blob("table", np.zeros(8, np.uint8), {0: leaf}, read_only=True)
    struct.pointers[8] = table
    gpu.run(text, [Launch("k", [Blob("c", np.array([7], np.uint8)), struct])])
    assert leaf.data.tolist() == [7, 0, 0, 0]
    assert node.data.tolist() == [7] + [0] * 15


def test_checks_arguments_against_the_driver():
    launch, *_ = doubling()
    launch.parameters[2] = Blob("n", np.zeros(2, np.uint8))
    with pytest.raises(UsageError, match="takes 4 bytes for n, not 2"):
        gpu.run(support.RIGHT, [launch])
    del launch.parameters[2]
    with pytest.raises(UsageError, match="takes 3 arguments, not 2"):
        gpu.run(support.RIGHT, [launch])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (support.kernel("add.u32 %v, %v ]"), CompileError, "JIT: ptxas"),
        (support.RIGHT.replace(".version 7.0", ".version 99.0"), Unsupported, "JIT"),
        (support.RIGHT.replace("entry k", "entry other"), UsageError, "no kernel named 'k'"),
        (support.OVERRUNS, Fault, "stores past the end of y"),
    ],
    ids=["syntax", "version", "name", "overrun"],
)
def test_errors_say_why(text, error, message):
    with pytest.raises(error, match=message):
        gpu.run(text, doubling()[:1])


def test_dynamic_shared_memory_goes_past_48_kb_up_to_the_limit():
    launch, _, y = doubling()
    launch.shared = 60_000
    gpu.run(support.RIGHT, [launch])
    assert y.data.view(np.uint32)[3] == 6
    launch.shared = 1 << 24
    with pytest.raises(Unsupported, match="shared memory"):
        gpu.run(support.RIGHT, [launch])


def test_a_store_to_a_shared_copy_is_a_fault():
    launch, x, _ = doubling()
    x.read_only = True
    with pytest.raises(Fault, match="stores to x"):
        gpu.run(support.IN_PLACE, [launch])
    assert x.data.view(np.uint32)[0] == 0


def test_goes_on_after_a_fault_and_after_a_hang():
    with pytest.raises(Fault, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
        gpu.run(support.FAULTS, doubling()[:1])
    with pytest.raises(Timeout, match=r"running k took more than 0\.5 s"):
        gpu.run(support.HANGS, doubling()[:1], timeout=0.5)
    assert doubles()


def hog(context, announce):
    """Start a process, and then hold Python's lock for minutes, as a case.py could."""
    subprocess.Popen(["sleep", "60"])
    print(flush=True)
    return re.fullmatch("(a+)+b", "a" * 34)


@pytest.mark.parametrize(
    "job",
    ["print(flush=True); gpu.run(support.HANGS, support.doubling()[:1], timeout=60)", "gpu.WORKER.call(hog)"],
    ids=["in a kernel", "in Python"],
)
def test_works_without_a_main_guard_and_dies_with_its_parent(tmp_path, job):
    script = tmp_path / "script.py"
    script.write_text(
        "from ptxlab import gpu\nfrom tests.gpu import support\nfrom tests.gpu.test_run import hog\n"
        f"gpu.card()\n{job}\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as parent:
        assert parent.stdout.readline() == b"\n"
        time.sleep(0.5)
        parent.send_signal(signal.SIGKILL)
        # The worker and its child inherited this pipe, so it ends only when they do.
        assert parent.communicate(timeout=20)[0] == b""
