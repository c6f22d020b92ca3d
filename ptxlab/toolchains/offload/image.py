"""The device code of an offload program, as a value.

GCC hands the driver one module compiled from all of the user's files, and then one for each member of its
libraries that the program needs. clang links before it writes PTX, so its image is a single module.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from ptxlab import passes, ptx
from ptxlab.errors import UsageError

# The line that stands between two modules in an image's text.
SEPARATOR = "// ptxlab: the next module\n"

_BETWEEN_MODULES = re.compile(rf"\0+|^{re.escape(SEPARATOR)}", re.MULTILINE)
_EMBEDDED_MODULE = re.compile(rb"// BEGIN PREAMBLE\n\s*\.version[^\0]*")
_KERNEL = re.compile(r"^[^/\n]*\.entry\s+([\w$%]+)", re.MULTILINE)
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
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        modules = [module for module in _BETWEEN_MODULES.split(text) if module.strip()] or [""]
        return cls(tuple(module if module.endswith("\n") else module + "\n" for module in modules))

    @classmethod
    def from_binary(cls, binary: bytes) -> DeviceImage:
        """The image inside an executable or a shared library that GCC built."""
        modules = [found.decode(errors="replace") for found in _EMBEDDED_MODULE.findall(binary)]
        if not modules:
            raise UsageError("the binary holds no PTX from GCC; was it built with -foffload=nvptx-none?")
        # The host's compiler may lay the strings out backwards. The runtime's kernels have reserved names.
        if any(not name.startswith("__") for name in _KERNEL.findall(modules[-1])):
            modules.reverse()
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
        return SEPARATOR.join(self.modules)

    @property
    def kernels(self) -> list[str]:
        """The names of the user's kernels."""
        return list(dict.fromkeys(_KERNEL.findall(self.own)))

    @cached_property
    def first_lines(self) -> list[int]:
        """The line of `text` on which each module starts."""
        starts = [1]
        for module in self.modules[:-1]:
            starts.append(starts[-1] + module.count("\n") + 1)
        return starts

    def with_own(self, module: ptx.Module | str) -> DeviceImage:
        return DeviceImage((*DeviceImage.split(str(module)).modules, *self.runtime))

    def rewritten(
        self, chain: str, context: passes.Context | None = None, limit: int | None = None
    ) -> tuple[DeviceImage, tuple[passes.Report, ...]]:
        """The image after a chain of passes on the user's module, and what each pass did."""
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
