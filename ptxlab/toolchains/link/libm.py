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

# Each list is a library of its own, so that adding to one leaves the PTX of the other as it is.
LISTS = ("common", "cuda")
_FOLDER = paths.INCLUDE / "libm"
_PREFIX = "libm_"
_SOURCE = r"""
#define PTXLAB_ROUTINE(result, name, parameters, arguments, attributes, how) \
  extern "C" __device__ result libm_##name parameters { return ::name arguments; }
#include <libm/LIST.h>
"""
# NVRTC declares its newest version. libdevice needs no more than this one, which GCC 12 declares.
_VERSION = ".version 7.0"


@cache
def functions(lists: tuple[str, ...] = LISTS, how: str = "") -> frozenset[str]:
    """The names that a source calls. `how` may ask for those that are NATIVE or CALLED."""
    text = "".join((_FOLDER / f"{name}.h").read_text() for name in lists)
    stems = re.findall(rf"^PTXLAB_MATH\(\w+, (\w+), {how}", text, re.MULTILINE)
    return frozenset(stem + suffix for stem in stems for suffix in ("", "f"))


@cache
def names(lists: tuple[str, ...] = LISTS) -> frozenset[str]:
    """What the header calls, and the plain names, which a compiler calls where it has no instruction."""
    return functions(lists) | {_PREFIX + name for name in functions(lists)}


@cache
def library(target: str, listed: str = LISTS[0]) -> Library:
    source, own = _SOURCE.replace("LIST", listed), names((listed,))
    nvrtc = NVRTC.find()
    command = [*nvrtc_command(nvrtc, target), "-rdc=true"]
    headers = [(_FOLDER / f"{name}.h").read_text() for name in (listed, "shapes")]
    text = remembered(lambda: tools.run(command, stdin=source).stdout, stamp(nvrtc), command, source, headers)
    origin = f"libdevice {release(text)}"
    prefix = "libm" if listed == LISTS[0] else f"libm{listed}"
    module = private(re.sub(r"\.version \S+", _VERSION, text), {name: name for name in own}, prefix)
    plain = [replace(f, name=f.name.removeprefix(_PREFIX)) for f in module.functions if f.name in own]
    origins = {name: f"{name.removeprefix(_PREFIX)} ({origin})" for name in own}
    return Library(Module([*module.items, *plain]), origins)
