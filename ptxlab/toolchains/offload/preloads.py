"""Small libraries for LD_PRELOAD, compiled from data/support on first use."""

from pathlib import Path

from ptxlab import paths
from ptxlab.files import digest, write_atomically
from ptxlab.toolchains import tools


def library(name: str) -> Path:
    source = paths.SUPPORT / f"{name}.c"
    path = paths.cache() / "preloads" / f"{name}-{digest(source.read_bytes())}.so"
    if not path.exists():
        with tools.scratch() as folder:
            compiler = tools.find("cc", "install gcc")
            tools.run([compiler, "-O1", "-shared", "-fPIC", source, "-o", "library.so", "-ldl"], folder)
            write_atomically(path, (folder / "library.so").read_bytes())
    return path
