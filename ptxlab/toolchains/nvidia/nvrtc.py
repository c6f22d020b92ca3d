"""NVRTC, NVIDIA's own compiler. It reads any source as CUDA C++."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import Unsupported
from ptxlab.files import digest, stamp
from ptxlab.modes import Aggregates, Level
from ptxlab.passes.driver.aggregates import must_copy
from ptxlab.signature import Signature
from ptxlab.toolchains import limits, names, targets, tools
from ptxlab.toolchains.base import Identity, Output, Source, Toolchain, Unit
from ptxlab.toolchains.cxx.device import DevicePart
from ptxlab.toolchains.cxx.text import Text
from ptxlab.toolchains.gcc.offload import CxxUnit
from ptxlab.toolchains.host_signatures import HostDescribedUnit, assertions
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.link.linker import link
from ptxlab.toolchains.modes import Modes, aggregate_positions, choose_modes
from ptxlab.toolchains.nvidia import nvrtc_cxx, nvrtc_flags, nvrtc_source
from ptxlab.toolchains.nvidia.libraries import NVRTC, nvrtc_command, release

# NVRTC always optimises fully.
_LEVELS = (Level.O2, Level.O3)
# From this architecture on, NVRTC compiles with a newer NVVM, which an older target would bypass.
_NEW_NVVM = 100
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
        inside = [f"{folder}/{NVRTC.file}" for folder in (*NVRTC.folders, ".")]
        return tools.inside(self.path, inside) if self.path else NVRTC.find()

    def identify(self) -> Identity:
        version = release(tools.run(nvrtc_command(self.library, targets.OLDEST_ARCH)).stdout)
        return Identity(f"NVRTC {version}", digest(version, stamp(self.library)))

    def unit(self, source: Source, scratch: Path) -> Unit:
        return (_CxxUnit if source.language.is_cxx else _NvrtcUnit)(self, source, scratch)


class _NvrtcUnit(HostDescribedUnit):
    toolchain: Nvrtc
    describers = ("clang", "gcc")
    known_limits = limits.NVRTC

    def __init__(self, nvrtc: Nvrtc, source: Source, scratch: Path) -> None:
        super().__init__(nvrtc, source, scratch)
        self._linked = cache(lambda text: link(self, self._translate(text)))
        self.extra_includes.update(_HEADERS.iterdir())

    def build(self, opt: Level, aggregates: Aggregates) -> tuple[Output, Modes]:
        if opt not in _LEVELS:
            raise Unsupported(
                f"NVRTC has no {opt}: its one optimisation level serves {' and '.join(_LEVELS)}"
            )
        modes = choose_modes(
            self.kernels, aggregates, self._must_copy if aggregates == Aggregates.BYREF else None
        )
        output = self._linked(self._edited(modes.changed))
        return replace(output, commands=(*modes.notes("edits the source"), *output.commands)), modes

    def translate(self, opt: Level) -> Output:
        return self._translate(self._edited({}))

    def _edited(self, modes: Mapping[Signature, Mapping[int, str]]) -> str:
        text = self.source.path.read_text(encoding="utf-8-sig", errors="replace")
        for kernel, changed in modes.items():
            text = nvrtc_source.edited(text, kernel, changed)
        return nvrtc_source.attributes_first(text)

    @property
    def _target(self) -> str:
        return self.source.arch if targets.number(self.source.arch) >= _NEW_NVVM else self.target

    def _command(self, *flags: str) -> tools.Command:
        compiler = nvrtc_command(self.toolchain.library, self._target)
        return [*compiler, "-I", _HEADERS, *_FLAGS, *flags, *self.toolchain.flags]

    def _translate(self, text: str) -> Output:
        flags = nvrtc_flags.sorted_out(self.user_flags)
        command = self._command(*flags.includes, *flags.others)
        # -D would also reach the header that NVRTC reads first, which uses names such as T.
        opening = [*flags.directives, _OPEN]
        lines = [f'#line 1 "{self.source.path.name}"', text, '#line 1 "ptxlab"', assertions(self.kernels)]
        done = self.run(command, "\n".join([*opening, *lines, _CLOSE]))
        feed = tools.shown(["printf", r"%s\n", *opening, self.included.strip(), _CLOSE])
        return Output(ptx.parse(done.stdout), (f"{feed} | {self.shown(command)}",), done.stderr)

    def _must_copy(self, kernel: Signature) -> dict[int, str]:
        """The write analysis, on a build of the kernel that takes its aggregates through pointers."""
        text = self._edited({kernel: dict.fromkeys(aggregate_positions(kernel), "pointer")})
        return must_copy(self._linked(text).module, kernel)


class _CxxUnit(_NvrtcUnit):
    """NVRTC takes neither host code nor the host's headers, so g++ preprocesses, as it does for nvcc."""

    known_limits = limits.NVRTC_CXX

    @cached_property
    def _preprocessor(self) -> tools.Command:
        assert isinstance(self._described, CxxUnit)
        arch = ["-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={targets.number(self._target)}0"]
        return self._described.preprocessor("-D__CUDACC_RTC__", *arch)

    @cached_property
    def _part(self) -> DevicePart:
        text, is_cuda = Text(self.run(self._preprocessor).stdout), self.source.language == Language.CUDA
        return DevicePart(text, is_cuda, names.identifiers(self.description.kernels))

    def _edited(self, modes: Mapping[Signature, Mapping[int, str]]) -> str:
        return nvrtc_source.attributes_first(nvrtc_cxx.device_source(self._part, modes))

    def _translate(self, text: str) -> Output:
        entries = self.description.kernels
        requests = [f"--kernel={name}" for name in names.template_instances(entries)]
        others = nvrtc_flags.sorted_out(self.source.flags).others
        command = self._command("-include", "std.h", *requests, *others)
        done = self.run(command, text)
        commands = (
            f"{self.shown(self._preprocessor)} |",
            "# ptxlab drops the host's code",
            self.shown(command),
        )
        return Output(ptx.parse(names.renamed_as(done.stdout, entries)), commands, done.stderr)
