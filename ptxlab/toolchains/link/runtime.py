"""The routines that a compiler calls by itself, for which an installation would have libraries."""

import re
from functools import cache

from ptxlab import paths, ptx
from ptxlab.toolchains.base import Source, Toolchain
from ptxlab.toolchains.link.library import Library, private, remembered

_SOURCE = paths.SUPPORT / "runtime.c"


@cache
def written(file: str) -> Library:
    """Routines written in PTX, which are the same for every compiler."""
    module = ptx.read(paths.SUPPORT / file)
    return Library(module, {function.name: f"{function.name} (ptxlab)" for function in module.functions})


@cache
def names() -> frozenset[str]:
    """Of the arithmetic routines: each ends in its machine mode and its number of operands."""
    return frozenset(f"__{name}" for name in re.findall(r"\bruntime_([a-z]+\d)\b", _SOURCE.read_text()))


def arithmetic(toolchain: Toolchain) -> Library:
    """libgcc's part, such as 128-bit division, built by the compiler that calls it."""

    def translate() -> str:
        with toolchain.open(Source(_SOURCE)) as unit:
            return str(unit.translate("O2")[0])

    text = remembered(translate, toolchain.identity.fingerprint, toolchain.flags, _SOURCE.read_text())
    module = private(text, {f"runtime_{name[2:]}": name for name in names()}, "runtime$")
    return Library(module, {name: f"{name} (ptxlab)" for name in names()})
