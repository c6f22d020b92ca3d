"""Launching hand-written PTX on either executor."""

from dataclasses import asdict

import numpy as np
import pytest

from ptxlab import cpu, gpu
from ptxlab.arguments import Blob, Launch, dimensions
from tests.gpu.support import has_real_gpu

HEADER = ".version 7.8\n.target sm_80\n.address_size 64\n"


def need_gpu():
    if not has_real_gpu():
        pytest.skip("needs a GPU")


def request_for(arguments, grid, block, shared, kernel="k"):
    """A launch, with arrays as pointers."""

    def blob(index, argument):
        if isinstance(argument, np.ndarray):
            return Blob.pointing_to(Blob(f"buffer{index}", argument.reshape(-1).view(np.uint8)))
        return argument if isinstance(argument, Blob) else Blob("value", np.frombuffer(argument, np.uint8))

    blobs = [blob(index, argument) for index, argument in enumerate(arguments)]
    return Launch(kernel, blobs, dimensions("grid", grid), dimensions("block", block), shared)


def launch(text, *arguments, on="cpu", grid=1, block=1, shared=0, kernel="k"):
    """On the CPU, gives the means per thread."""
    request = request_for(arguments, grid, block, shared, kernel)
    return asdict(cpu.run(text, [request])[0].per_thread()) if on == "cpu" else gpu.run(text, [request])


def kernel(body, before="", parameters=""):
    """`k(unsigned *out, ...)`, in which %t is the thread's index in its block and %i in a 1-D grid.

    Whatever the body leaves in %v goes to out[%i], whose address is %o.
    """
    return f"""{HEADER}{before}
.visible .entry k(.param .u64 out{parameters})
{{
.reg .b32 %t, %i, %v, %r<8>; .reg .b64 %out, %o, %d<8>; .reg .f32 %f<4>; .reg .b16 %h<4>; .reg .pred %p, %q;
mov.u32 %t, %tid.x; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %i, %r0, %r1, %t;
ld.param.u64 %out, [out]; mad.wide.u32 %o, %i, 4, %out; mov.u32 %v, 0;
{body}
st.u32 [%o], %v;
ret;
}}"""


def values(body, before="", *, on="cpu", block=1, grid=1, shared=0):
    """Each thread's %v after a `kernel` with this body."""
    out = np.zeros(block * grid, np.uint32)
    launch(kernel(body, before), out, on=on, block=block, grid=grid, shared=shared)
    return out.tolist()


def counted(body, before="", *, block=32, grid=1):
    """The Counts of a `kernel` with this body. `out` has room for strided accesses."""
    out = np.zeros(64 * block * int(np.prod(grid)), np.uint32)
    return cpu.run(kernel(body, before), [request_for([out], grid, block, 0)])[0]


def line_of(text, mark="/*!*/"):
    return text[: text.index(mark)].count("\n") + 1
