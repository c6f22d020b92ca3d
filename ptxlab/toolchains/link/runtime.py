"""The routines that clang and NVRTC call by themselves, for which they have no library on this target."""

from collections.abc import Collection, Iterator
from functools import cache

from ptxlab import paths, ptx
from ptxlab.modes import Level
from ptxlab.toolchains.base import Source, Unit
from ptxlab.toolchains.link.library import Library, private, remembered

_COMPLEX_SOURCE = paths.SUPPORT / "complex.c"
_COMPLEX = ("__mulsc3", "__divsc3", "__muldc3", "__divdc3")


@cache
def strings() -> Library:
    """The mem* functions, written in PTX."""
    module = ptx.read(paths.SUPPORT / "string.ptx")
    return Library(module, {function.name: f"{function.name} (ptxlab)" for function in module.functions})


def complex_arithmetic(unit: Unit, wanted: Collection[str]) -> Iterator[Library]:
    """compiler-rt's part, built by the compiler that calls it."""

    def translate() -> str:
        with unit.toolchain.open(Source(_COMPLEX_SOURCE, arch=unit.source.arch)) as helper:
            return str(helper.translate(Level.O2).module)

    if any(name in wanted for name in _COMPLEX):
        text = remembered(translate, unit.toolchain.identity, unit.target, _COMPLEX_SOURCE.read_text())
        module = private(text, {f"runtime_{name[2:]}": name for name in _COMPLEX}, "runtime$")
        yield Library(module, {name: f"{name} (ptxlab)" for name in _COMPLEX})
