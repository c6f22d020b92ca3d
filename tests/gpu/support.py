"""Fixtures that choose a driver, and small hand-written kernels. Import the fixtures into a test module."""

import functools
import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ptxlab import gpu
from ptxlab.arguments import Blob, Launch
from ptxlab.errors import Wrong


@functools.cache
def _library():
    folder = tempfile.TemporaryDirectory(prefix="ptxlab-standin-")
    source = Path(__file__).with_name("standin.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", f"{folder.name}/libcuda.so.1"], check=True)
    return folder


def standin_environment(**knobs):
    return {"LD_LIBRARY_PATH": _library().name, "STANDIN": json.dumps(knobs)}


@functools.cache
def has_real_gpu():
    gpu.shutdown()
    return gpu.available()


@pytest.fixture(scope="module")
def device():
    """The real GPU where there is one, else the stand-in. A module's tests share the worker."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {}.items() if has_real_gpu() else standin_environment().items():
            patch.setenv(name, value)
        yield
    gpu.shutdown()


@pytest.fixture
def standin(monkeypatch):
    """Call it to switch to a fresh stand-in with some of its knobs turned."""

    def switch(**knobs):
        gpu.shutdown()
        for name, value in standin_environment(**knobs).items():
            monkeypatch.setenv(name, value)

    yield switch
    gpu.shutdown()


def kernel(body, before=""):
    """`k(unsigned *x, unsigned *y, unsigned n)`. The body gets x[i] in %v, whose value then goes to y[i]."""
    return f"""
.version 7.0
.target sm_75
.address_size 64
{before}
.visible .entry k(.param .u64 x, .param .u64 y, .param .u32 n)
{{
    .reg .b32 %i, %a, %b, %v;
    .reg .b64 %x, %y, %w;
    .reg .pred %p;
    mov.u32 %i, %ctaid.x; mov.u32 %a, %ntid.x; mov.u32 %b, %tid.x;
    mad.lo.u32 %i, %i, %a, %b;
    ld.param.u32 %a, [n];
    setp.ge.u32 %p, %i, %a;
    @%p ret;
    ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
    mad.wide.u32 %x, %i, 4, %x; mad.wide.u32 %y, %i, 4, %y;
    ld.u32 %v, [%x];
    {body}
    st.u32 [%y], %v;
    ret;
}}"""


def spin(count):
    return f"""mov.u64 %w, 0;
SPIN: ld.volatile.u32 %b, [%x]; add.u64 %w, %w, 1; setp.lt.u64 %p, %w, {count}; @%p bra SPIN;"""


DOUBLE = "add.u32 %v, %v, %v;"
RIGHT = kernel(DOUBLE)
SLOW = kernel(spin(40) + DOUBLE)
WRONG = kernel("mul.lo.u32 %v, %v, 3;")
LAZY = kernel(f"setp.eq.u32 %p, %i, 5; @%p ret; {DOUBLE}")
FAULTS = kernel("mov.u64 %y, 8;")
OVERRUNS = kernel(
    f"{DOUBLE} mul.wide.u32 %w, %a, 4; add.u64 %w, %w, %y; setp.eq.u32 %p, %i, 0; @%p st.u32 [%w], 1;"
)
# It would take about a minute on a GPU, so even a test that fails to kill it leaves the card usable.
HANGS = kernel(f"setp.ne.u32 %p, %i, 0; @%p ret; {spin(300_000_000)}")
# Changes its input, and faults if it meets an input that was changed.
IN_PLACE = kernel(f"setp.ne.u32 %p, %v, %i; @%p mov.u64 %y, 8; add.u32 %b, %v, 1; st.u32 [%x], %b; {DOUBLE}")
# Faults unless the module's variable is as it was loaded.
RUNS_ONCE = kernel(
    f"setp.eq.u32 %p, %i, 0; mov.u32 %b, 7; @%p atom.global.add.u32 %b, [runs], 1; "
    f"setp.ne.u32 %p, %b, 7; @%p mov.u64 %y, 8; {DOUBLE}",
    ".global .u32 runs = 7;",
)
RECURSIVE = kernel(
    f"and.b32 %b, %i, 3; call down, (%b); {DOUBLE}",
    """.func down(.reg .b32 %n) { .reg .b32 %m; .reg .pred %p;
    setp.eq.u32 %p, %n, 0; @%p ret; sub.u32 %m, %n, 1; call down, (%m); ret; }""",
)


def doubling(n=64):
    """A launch of one of the kernels above, and its two buffers."""
    x, y = Blob("x", np.arange(n, dtype=np.uint32).view(np.uint8)), Blob("y", np.full(4 * n, 0xEE, np.uint8))
    count = Blob("n", np.array([n], np.uint32).view(np.uint8))
    return (
        Launch("k", [Blob.pointing_to(x), Blob.pointing_to(y), count], (-(-n // 256), 1, 1), (256, 1, 1)),
        x,
        y,
    )


class Doubling:
    """The one trial on which the kernels above are timed."""

    def __init__(self, n):
        self.n = n

    def __call__(self, index):
        if not hasattr(self, "launches"):
            launch, _, self.y = doubling(self.n)
            self.launches, self.outputs = [launch], {self.y}
        return [self]

    def check(self):
        if not np.array_equal(self.y.data.view(np.uint32), 2 * np.arange(self.n)):
            raise Wrong("y is not 2x")


class Quadrupling:
    """Two launches, the second of which doubles y back into x."""

    def __init__(self, n):
        first, self.x, y = doubling(n)
        to_x, to_y, count = first.parameters
        self.launches, self.outputs = [first, replace(first, parameters=[to_y, to_x, count])], {y}

    def __call__(self, index):
        return [self]

    def check(self):
        if not np.array_equal(self.x.data.view(np.uint32), np.arange(self.x.data.size, step=4)):
            raise Wrong("x has not become 4x")
