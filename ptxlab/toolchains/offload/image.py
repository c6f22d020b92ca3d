"""The device code of an offload program, as a value."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ptxlab import ptx
from ptxlab.errors import UsageError
from ptxlab.ptx import images, merging

if TYPE_CHECKING:
    from ptxlab import passes

_FUNCTION = re.compile(r"^[^/\n]*\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$%]+)", re.MULTILINE)
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"]*)"', re.MULTILINE)
_LOCATION = re.compile(r"^\s*\.loc\s+(\d+)\s+(\d+)", re.MULTILINE)
_LIBRARY = re.compile(r"/(libgomp|newlib|libgcc|libatomic|libgfortran|libstdc\+\+)[-/]")


@dataclass(frozen=True)
class Place:
    """Where a line of an image's text lies. `source` is `file:line`, if the module has line information."""

    module: int
    line: int
    function: str
    source: str


@dataclass(frozen=True)
class DeviceImage:
    """The text of each module. The first is the user's, and the others are the runtime's."""

    modules: tuple[str, ...]

    @classmethod
    def split(cls, text: str) -> DeviceImage:
        """From `text` of an image, from a file that GCC's mkoffload leaves, or from one plain module."""
        return cls(images.split(text))

    @classmethod
    def from_binary(cls, binary: bytes) -> DeviceImage:
        """The image inside an executable or a shared library that GCC built."""
        if not (modules := images.embedded(binary)):
            raise UsageError("the binary holds no PTX from GCC; was it built with -foffload=nvptx-none?")
        return cls.split("\0".join(modules))

    @property
    def own(self) -> str:
        return self.modules[0]

    @property
    def runtime(self) -> tuple[str, ...]:
        return self.modules[1:]

    @property
    def text(self) -> str:
        """All the modules as one text without NULs, whose first lines are the user's module."""
        return images.SEPARATOR.join(self.modules)

    @property
    def kernels(self) -> list[str]:
        """The names of the user's kernels."""
        return images.kernel_names(self.own)

    @cached_property
    def first_lines(self) -> list[int]:
        """The line of `text` on which each module starts."""
        return merging.first_lines(self.modules)

    def with_own(self, module: ptx.Module | str) -> DeviceImage:
        return DeviceImage((*DeviceImage.split(str(module)).modules, *self.runtime))

    def rewritten(
        self, chain: str, context: passes.Context | None = None, limit: int | None = None
    ) -> tuple[DeviceImage, tuple[passes.Report, ...]]:
        """The image after a chain of passes on the user's module, and what each pass did."""
        from ptxlab import passes  # which most runs of a program do without

        if not passes.expand(chain):
            return self, ()
        result = passes.apply(ptx.parse(self.own), chain, context, limit)
        return self.with_own(result.module), result.reports

    def library_of(self, module: int) -> str:
        """`libgomp`, `newlib` and so on, where a runtime module's line information says; else empty."""
        files = " ".join(path for _, path in _FILE.findall(self.modules[module])) if module else ""
        return next(iter(_LIBRARY.findall(files)), "")

    def place(self, line: int) -> Place:
        """What a line of `text` belongs to. The nodes of a `merged` image carry such lines."""
        number = max(n for n, first in enumerate(self.first_lines) if first <= max(line, 1))
        module, line = self.modules[number], line - self.first_lines[number] + 1
        before = "\n".join(module.split("\n")[:line])
        headers = list(_FUNCTION.finditer(before))
        if not headers:
            return Place(number, line, "", "")
        source, files = "", dict(_FILE.findall(module))
        for file, source_line in _LOCATION.findall(before, headers[-1].end())[-1:]:
            source = f"{files.get(file, '?').rpartition('/')[2]}:{source_line}"
        return Place(number, line, headers[-1][1], source)
