"""NVRTC, NVIDIA's own compiler. It reads the C source as CUDA C++."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import CompileError, Unsupported
from ptxlab.files import digest, stamp
from ptxlab.passes.driver import aggregates as analysis
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Code, Identity, Linked, Source, Toolchain, Unit
from ptxlab.toolchains.host_signatures import BorrowingUnit, assertions
from ptxlab.toolchains.link.linker import link
from ptxlab.toolchains.modes import choose_modes
from ptxlab.toolchains.nvidia import libraries as nvidia
from ptxlab.toolchains.nvidia import nvrtc_source

# NVRTC always optimises fully.
_LEVELS = ("O2", "O3")
_HEADERS = paths.INCLUDE / "nvrtc"
# Diagnostic 1866 is an attribute that NVRTC would drop.
# Its defaults for FMA contraction, division, square roots and denormals are those of the other toolchains.
_FLAGS = (
    "-std=c++20", "-default-device", "--device-int128", "--minimal", "--diag-error=1866",
    "-DPTXLAB_KERNEL=__global__", "-include", "prelude.h", "-I", ".",
)  # fmt: skip
# The namespace lets a benchmark use names that CUDA has taken, such as float4, min and expf.
_OPEN, _CLOSE = 'namespace ptxlab { extern "C" {', "} }"


class Nvrtc(Toolchain):
    """`path` is libnvrtc.so.13, or a CUDA toolkit that has it."""

    @cached_property
    def library(self) -> Path:
        inside = [f"{folder}/{nvidia.NVRTC.file}" for folder in (*nvidia.NVRTC.folders, ".")]
        return tools.inside(self.path, inside) if self.path else nvidia.NVRTC.find()

    def identify(self) -> Identity:
        version = nvidia.release(tools.run(nvidia.nvrtc_command(self.library)).stdout)
        return Identity(f"NVRTC {version}", digest(version, stamp(self.library)))

    def unit(self, source: Source, scratch: Path) -> Unit:
        return _NvrtcUnit(self, source, scratch)


class _NvrtcUnit(BorrowingUnit):
    toolchain: Nvrtc
    describers = ("clang", "gcc")

    def __init__(self, nvrtc: Nvrtc, source: Source, scratch: Path) -> None:
        super().__init__(nvrtc, source, scratch)
        self._linked: dict[str, Linked] = {}
        self.extra_includes.update(_HEADERS.iterdir())

    def compile(self, opt: str, aggregates: str) -> Code:
        signature = self.signature
        if opt not in _LEVELS:
            raise Unsupported(
                f"NVRTC has no {opt}: its one optimisation level serves {' and '.join(_LEVELS)}"
            )
        modes = choose_modes(signature, aggregates, self._must_copy if aggregates == "byref" else dict)
        commands = (*modes.notes("edits the source", signature), self._shown)
        return self.compiled(self._link(modes.changed), modes, commands)

    def translate(self, opt: str) -> tuple[ptx.Module, tuple[str, ...]]:
        return ptx.parse(self.run(self._command, "\n".join([*self._opening, self.included, _CLOSE]))), (
            self._shown,
        )

    @property
    def _opening(self) -> list[str]:
        """-D would also reach the header that NVRTC reads first, which uses names such as T."""
        return [*(f"#define {name} {value}" for name, value in self.source.defines.items()), _OPEN]

    @property
    def _shown(self) -> str:
        feed = tools.shown(["printf", r"%s\n", *self._opening, self.included.strip(), _CLOSE])
        return f"{feed} | {self.shown(self._command)}"

    @property
    def _command(self) -> tools.Command:
        nvrtc = nvidia.nvrtc_command(self.toolchain.library)
        return [*nvrtc, "-I", _HEADERS, *_FLAGS, *self.toolchain.flags]

    def _link(self, modes: Mapping[int, str]) -> Linked:
        original = self.source.path.read_text(encoding="utf-8-sig", errors="replace")
        text = nvrtc_source.attributes_first(nvrtc_source.edited(original, self.signature, modes))
        if text not in self._linked:
            lines = [
                *self._opening,
                f'#line 1 "{self.source.path.name}"',
                text,
                '#line 1 "ptxlab"',
                assertions(self.signature),
                _CLOSE,
            ]
            try:
                output = self.checked(self._command, "\n".join(lines))
            except CompileError as error:
                # The source has been described, so it is sound C. An error at one of its lines is C++'s.
                headline = str(error).partition("\n")[0]
                if re.match(rf"{re.escape(self.source.path.name)}\(\d+\): error", headline):
                    raise Unsupported(f"NVRTC compiles C++, which this C is not: {headline}") from None
                raise
            self._linked[text] = link(self, ptx.parse(output))
        return self._linked[text]

    def _must_copy(self) -> dict[int, str]:
        """GCC's write analysis, on a build of the kernel that takes its aggregates through pointers."""
        parameters = enumerate(self.signature.parameters)
        linked = self._link({index: "pointer" for index, p in parameters if p.type.is_aggregate})
        return analysis.must_copy(linked.module, self.signature)
