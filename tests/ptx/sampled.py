"""The PTX in samples/, and PTX made on the spot.

gcc.ptx, clang.ptx and nvcc.ptx are lookup.c as GCC 12's offload compiler, clang 22 and NVRTC 13.0 wrote it.
The three numba files come from `cuda.compile_ptx` in numba-cuda 0.30. The others are written by hand.
"""

from pathlib import Path

FOLDER = Path(__file__).with_name("samples")
NAMES = sorted(path.stem for path in FOLDER.glob("*.ptx"))
HEADER = ".version 7.8\n.target sm_80\n.address_size 64\n"


def sample(name):
    return FOLDER / f"{name}.ptx"


def kernel(body, params="", before="", name="k"):
    """A module whose kernel's body starts on line 6, where `before` is one line."""
    return f"{HEADER}{before}\n.visible .entry {name}({params}) {{\n{body}\n}}\n"
