"""A GCC configured for nvptx-none: installed, in its build tree, or built by `make gcc`."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import Unsupported
from ptxlab.files import digest, stamp
from ptxlab.modes import Level
from ptxlab.signature import CType, Signature
from ptxlab.toolchains import limits, names, tools
from ptxlab.toolchains.base import Identity, Output, Source, Unit
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.cxx.device import DevicePart
from ptxlab.toolchains.cxx.text import Text
from ptxlab.toolchains.gcc.abi import (
    C_FLAGS,
    CXX_FLAGS,
    FRONT_ENDS,
    PREPROCESS_FLAGS,
    PREPROCESSED,
    REWRITES,
    Gcc,
    GccUnit,
)
from ptxlab.toolchains.gcc.dialect import Dialect
from ptxlab.toolchains.gcc.offload import OffloadGcc
from ptxlab.toolchains.host_signatures import HostDescribedUnit, assertions
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.link.archives import FILES, Archive

PROGRAM = "nvptx-none-gcc"
MACHINE = "nvptx-none"
_CURE = "build one with `make gcc`, or give a toolchain its path"
# Where the driver is in a build tree, in that tree's gcc/, and in an installation.
_INSIDE = ("gcc/xgcc", "xgcc", f"bin/{PROGRAM}", PROGRAM)


class StandaloneGcc(Gcc):
    """`path` is the driver, a build tree or a prefix. Without one: what `make gcc` built, or else PATH's."""

    @cached_property
    def driver(self) -> tools.Command:
        built = paths.built_compilers() / "gcc-standalone"
        place = self.path or (built if built.exists() else tools.find(PROGRAM, _CURE))
        program = tools.inside(place, _INSIDE)
        return [program, "-B", program.parent] if program.name == "xgcc" else [program]

    @cached_property
    def archives(self) -> list[Archive]:
        """Each of its own where it has one, else the distribution's: `make gcc` builds no libraries."""
        others = OffloadGcc("gcc").archives if OffloadGcc.installed() else []
        found = {archive.path.name: archive for archive in others}
        for file in FILES:
            if (path := Path(self._ask(f"-print-file-name={file}"))).is_absolute():
                found[file] = Archive(path, self.identity.label)
        return [found[file] for file in FILES if file in found]

    def _ask(self, question: str) -> str:
        return tools.run([*self.driver, *self.flags, question]).stdout.strip()

    def identify(self) -> Identity:
        if not (machine := self._ask("-dumpmachine")).startswith("nvptx"):
            raise tools.MissingTool(f"{self.driver[0]} compiles for {machine}, not {MACHINE}: {_CURE}")
        version = self._ask("-dumpfullversion")
        stamps = stamp(self.driver[0]), *(stamp(self._ask(f"-print-prog-name={name}")) for name in FRONT_ENDS)
        return Identity(f"GCC {version} standalone", digest(version, stamps))

    def unit(self, source: Source, scratch: Path) -> Unit:
        if not source.language.is_cxx:
            return _StandaloneUnit(self, source, scratch)
        if not Path(self._ask("-print-prog-name=cc1plus")).is_absolute():
            raise tools.MissingTool(f"{self.driver[0]} has no C++ compiler: {_CURE}")
        return _CxxUnit(self, source, scratch)


class _StandaloneUnit(HostDescribedUnit, GccUnit):
    toolchain: StandaloneGcc
    known_limits = limits.HOST_LAYOUTS

    def translate(self, opt: Level, *dump: str) -> Output:
        source = ["-x", "c", self.source.path.name]
        command = [*self._compiler, f"-{opt}", *self.toolchain.flags, *dump, "-S", *source, "-o", "-"]
        done = self.run(command)
        return Output(ptx.parse(done.stdout), (self.shown(command),), done.stderr)

    def preprocess(self) -> str:
        return self.run([*self._compiler, *self.toolchain.flags, "-E", "-x", "c", "-"], self.included).stdout

    @cached_property
    def kernels(self) -> list[Signature]:
        kernels = super().kernels
        if loose := next(
            filter(None, (loose_bit_field(p.type) for k in kernels for p in k.parameters)), None
        ):
            raise Unsupported(f"GCC for nvptx leaves no gap before the bit-field {loose}, and the host does")
        if text := assertions(kernels):
            command = [*self._compiler, *self.toolchain.flags, "-fsyntax-only", "-x", "c", "-"]
            self.run(command, self.included + text)
        return kernels

    @property
    def _compiler(self) -> tools.Command:
        return [
            *self.toolchain.driver, *C_FLAGS, f"-misa={self.target}", "-isystem", paths.INCLUDE,
            "-DPTXLAB_KERNEL=__attribute__((kernel))", *self.user_flags,
        ]  # fmt: skip


class _CxxUnit(HostDescribedUnit, GccUnit):
    """nvptx cannot take host code, so this compiles the device's part and asks for templates' kernels."""

    toolchain: StandaloneGcc
    known_limits = limits.GCC_CXX
    has_host_bit_fields = False

    def translate(self, opt: Level, *dump: str) -> Output:
        entries = self.description.kernels
        wanted = enumerate(names.template_instances(entries))
        requests = "".join(f"auto ptxlab_request_{number} = &{name};\n" for number, name in wanted)
        text = self._dialect.rewritten(*self._dialect.part.without_host())
        command = [*self._compiler, f"-{opt}", *self.toolchain.flags, *dump, "-S", *PREPROCESSED, "-o", "-"]
        done = self.run(command, f'{text}\n# 1 "ptxlab"\n{requests}')
        commands = f"{self.shown(self._preprocessor)} |", f"{REWRITES}, and drops the host's code"
        module = ptx.parse(names.renamed_as(done.stdout, entries))
        warnings = "\n".join(filter(None, [done.stderr.strip(), *self._dialect.notes()]))
        return Output(module, (*commands, self.shown(command)), warnings)

    def constants(self) -> Collection[str]:
        return self._dialect.constants()

    @cached_property
    def _dialect(self) -> Dialect:
        text, is_cuda = Text(self.run(self._preprocessor).stdout), self.source.language == Language.CUDA
        return Dialect(DevicePart(text, is_cuda, names.identifiers(self.description.kernels)), "kernel")

    @property
    def _preprocessor(self) -> tools.Command:
        includes = [*headers.of_host(for_nvptx=True), *headers.own(self.source.language, self.target)]
        source = ["-x", "c++", self.source.path.name]
        return [
            *self._compiler,
            *includes,
            *self.user_flags,
            *self.toolchain.flags,
            *PREPROCESS_FLAGS,
            *source,
        ]

    @property
    def _compiler(self) -> tools.Command:
        # A table of virtual functions would otherwise point into libstdc++, which no device has.
        return [*self.toolchain.driver, *CXX_FLAGS, "-fno-rtti", f"-misa={self.target}", *self.source.flags]


def loose_bit_field(type: CType) -> str | None:
    """A bit-field that does not start where the member before it ends. No assertion can ask where it is."""
    end = 0
    for member in type.members:
        if member.bits and member.bit_offset > end:
            return member.name
        if inner := loose_bit_field(member.type):
            return inner
        end = member.bit_offset + (member.bits or 8 * member.type.size)
    return loose_bit_field(type.element) if type.element else None
