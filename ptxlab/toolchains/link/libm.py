"""The functions of <math.h>: NVIDIA's libdevice, compiled once and linked to every compiler's PTX alike."""

import re
from dataclasses import replace
from functools import cache

from ptxlab import paths
from ptxlab.files import stamp
from ptxlab.ptx import Module
from ptxlab.toolchains import tools
from ptxlab.toolchains.link.library import Library, private, remembered
from ptxlab.toolchains.nvidia.libraries import NVRTC, nvrtc_command, release

_HEADER = paths.INCLUDE / "math.h"
_PREFIX = "libm_"
_SOURCE = r"""
#define PTXLAB_ROUTINE(result, name, parameters, arguments, attributes, target) \
  extern "C" __device__ result libm_##name parameters { return ::name arguments; }
#include <math.h>
"""
# NVRTC declares its newest version. libdevice needs no more than this one, which GCC 12 declares.
_VERSION = ".version 7.0"


@cache
def names() -> frozenset[str]:
    """What the header calls, and the plain names, which a compiler calls where it has no instruction."""
    stems = re.findall(r"^PTXLAB_MATH\(\w+, (\w+),", _HEADER.read_text(), re.MULTILINE)
    return frozenset(
        prefix + stem + suffix for stem in stems for prefix in (_PREFIX, "") for suffix in ("", "f")
    )


@cache
def library(target: str) -> Library:
    nvrtc = NVRTC.find()
    command = [*nvrtc_command(nvrtc, target), "-rdc=true"]
    text = remembered(
        lambda: tools.run(command, stdin=_SOURCE).stdout, stamp(nvrtc), command, _SOURCE, _HEADER.read_text()
    )
    origin = f"libdevice {release(text)}"
    module = private(re.sub(r"\.version \S+", _VERSION, text), {name: name for name in names()}, "libm")
    plain = [replace(f, name=f.name.removeprefix(_PREFIX)) for f in module.functions if f.name in names()]
    origins = {name: f"{name.removeprefix(_PREFIX)} ({origin})" for name in names()}
    return Library(Module([*module.items, *plain]), origins)
