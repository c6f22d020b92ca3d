"""GCC's own libraries for nvptx: libgcc, libatomic and newlib. Each member of their archives is PTX text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ptxlab.files import stamp
from ptxlab.toolchains.link.library import Library, private

# In the order of a link's search. newlib's libm.a is left out, since every toolchain gets libdevice.
FILES = {"libgcc.a": "libgcc", "libatomic.a": "libatomic", "libc.a": "newlib"}
_MAGIC_BYTES, _HEADER_BYTES, _SIZE_FIELD = 8, 60, slice(48, 58)
_EXPORT = re.compile(r"// BEGIN GLOBAL \w+ DEF: (\S+)")
_NOT_CODE = re.compile(r"^\s*(?://|\.loc\b|\.file\b).*", re.MULTILINE)


@dataclass(frozen=True)
class Archive:
    path: Path
    compiler: str  # the label of the GCC that it came with

    def find(self, name: str) -> Library | None:
        """The member that defines a function or a variable."""
        member = _index(self, stamp(self.path)).get(name)
        return member.library if member else None


@dataclass
class _Member:
    """Text that is parsed only when a kernel needs it."""

    text: str
    exports: list[str]
    origin: str

    @cached_property
    def library(self) -> Library:
        names = {name: name for name in self.exports}
        module = private(_NOT_CODE.sub("", self.text), names, f"{self.exports[0]}$")
        return Library(module, {name: f"{name} ({self.origin})" for name in names})


@cache
def _index(archive: Archive, version: object) -> dict[str, _Member]:
    index: dict[str, _Member] = {}
    for text in _contents(archive.path.read_bytes()):
        member = _Member(text, _EXPORT.findall(text), f"{FILES[archive.path.name]} of {archive.compiler}")
        for name in member.exports:
            index.setdefault(name, member)
    return index


def _contents(archive: bytes) -> Iterator[str]:
    """The members of an `ar` archive, each of which follows its header and starts at an even offset."""
    start = _MAGIC_BYTES
    while header := archive[start : start + _HEADER_BYTES]:
        start, size = start + _HEADER_BYTES, int(header[_SIZE_FIELD])
        yield archive[start : start + size].decode(errors="replace")
        start += size + size % 2
