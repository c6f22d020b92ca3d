"""The headers of a C++ or CUDA source: ptxlab's for the device, and the host's standard ones."""

import re
from functools import cache
from pathlib import Path

from ptxlab import paths
from ptxlab.toolchains import targets, tools
from ptxlab.toolchains.languages import Language

CUDA = paths.INCLUDE / "cuda"
STANDARD = "-std=gnu++17"
_CXX = paths.INCLUDE / "cxx"


def host_compiler() -> Path:
    return tools.find("g++", "C++ and CUDA sources need it and its headers, so install the package g++")


@cache
def _host_folders() -> list[Path]:
    """Where g++ looks for standard headers, but for its built-in ones, of which each compiler has its own."""
    said = tools.run([host_compiler(), "-x", "c++", "-E", "-v", "-"]).stderr
    listed = said.partition("#include <...> search starts here:")[2].partition("End of search list")[0]
    folders = [Path(line.strip()).resolve() for line in listed.splitlines() if line.strip()]
    return [folder for folder in folders if not re.search(r"/gcc/[^/]+/[^/]+/include[\w-]*$", str(folder))]


def of_host(for_nvptx: bool) -> list[str | Path]:
    """Flags that lend the host's headers to another compiler. One that targets nvptx needs a few replaced."""
    lent = [word for folder in _host_folders() for word in ("-idirafter", folder)]
    return ["-isystem", _CXX, *lent] if for_nvptx else list(lent)


def own(language: Language, target: str) -> list[str | Path]:
    """Flags for ptxlab's headers. They come after `of_host`, so that <math.h> and its kin are the host's."""
    flags: list[str | Path] = ["-isystem", CUDA, "-idirafter", paths.INCLUDE]
    flags += ["-include", _CXX / "ptxlab_prelude.h"]
    if language == Language.CUDA:
        flags += ["-D__CUDACC__", f"-D__CUDA_ARCH__={targets.number(target)}0", "-include", "cuda_runtime.h"]
    return flags
