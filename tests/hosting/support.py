"""The test programs, each built once."""

import functools
import subprocess
import tempfile
from pathlib import Path

from ptxlab import toolchains
from ptxlab.hosting import shim

HERE = Path(__file__).parent
OFFLOAD = ("-no-pie", "-fno-pie", "-foffload=nvptx-none", "-foffload-options=nvptx-none=-misa=sm_75")


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="ptxlab-hosting-")


@functools.cache
def built(name):
    flags = {
        "regions": lambda: ["-fopenmp", "-g", *OFFLOAD],
        "queues": lambda: ["-fopenacc", *OFFLOAD],
        "calls": lambda: [f"-L{shim.folder()}", "-lcuda"],
    }[name]()
    binary = Path(_folder().name, name)
    subprocess.run(
        [toolchains.resolve("gcc").host, "-O2", HERE / f"{name}.c", *flags, "-o", binary], check=True
    )
    return binary
