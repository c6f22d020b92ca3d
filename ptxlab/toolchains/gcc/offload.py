"""A distribution's GCC: the host compiler parses the C, and its OpenMP offload compiler writes the PTX."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import CompileError, Unsupported
from ptxlab.files import digest, stamp
from ptxlab.modes import Level
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains import limits, tools
from ptxlab.toolchains.base import Description, Identity, Output, Source, Unit
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.cxx.device import DevicePart
from ptxlab.toolchains.cxx.text import Text
from ptxlab.toolchains.gcc import signatures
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
from ptxlab.toolchains.gcc.repairs import repaired, without_aliases
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.link.archives import FILES, Archive
from ptxlab.toolchains.names import demangled

_INSTALLED = "lib*/gcc/*/*/accel/nvptx-none/lto1"
_CURE = "install your distribution's package, such as gcc-offload-nvptx, or run `make env` or `make gcc`"
# The host's options travel with each function, so those that the host's target or its distribution turn on
# are set to what an nvptx compiler has. Without -fpcc-struct-return, a small struct result crashes lto1.
_NO_HOST_FLAGS = (
    "-fpcc-struct-return", "-fno-pic", "-fno-pie", "-fno-stack-protector", "-fno-stack-clash-protection",
    "-fcf-protection=none", "-fno-asynchronous-unwind-tables", "-fno-ree", "-U_FORTIFY_SOURCE",
    "-fno-reorder-blocks-and-partition", "--param=logical-op-non-short-circuit=0",
)  # fmt: skip
# -flto keeps the host from assembling inline PTX.
_OFFLOAD_FLAGS = ("-flto", "-fopenmp", "-foffload=nvptx-none")
_KERNEL = "noipa"
# Without this, lto1 refuses the aliases that the host makes of constructors.
_ALIASES = "-malias"
# GCC 12 says this of a parameter whose class has a static member, even a constant one.
_UNMAPPABLE = "does not have a mappable type"
# The target's flags, and those that do not travel with the code.
_FOR_LTO1 = ("-m", "-g", "-fdisable-", "-fenable-", "-fdump-passes", "-fsanitize")
# From GCC 13, lto1 insists on a file in which to leave OpenMP's requirements for its usual caller.
_LTO1_SETTING = ("env", "GCC_OFFLOAD_OMP_REQUIRES_FILE=/dev/null")


class OffloadGcc(Gcc):
    """`path` is the host's gcc. Without one, the newest that has an offload compiler for nvptx is taken."""

    @staticmethod
    def installed() -> dict[int, Path]:
        """Each of the distribution's offload compilers, by its major version."""
        return {int(re.findall(r"\d+", path.parts[-4])[0]): path for path in Path("/usr").glob(_INSTALLED)}

    @cached_property
    def host(self) -> Path:
        if self.path:
            return tools.inside(self.path, ["bin/gcc"])
        if not self.installed():
            raise tools.MissingTool(f"no GCC with an nvptx offload compiler was found: {_CURE}")
        versioned = Path(f"/usr/bin/gcc-{max(self.installed())}")
        return versioned if versioned.exists() else Path("/usr/bin/gcc")

    @cached_property
    def lto1(self) -> Path:
        answer = Path(self._ask("-print-prog-name=accel/nvptx-none/lto1"))
        if not answer.is_absolute():
            raise tools.MissingTool(f"{self.host} has no nvptx offload compiler: {_CURE}")
        return answer

    @cached_property
    def headers(self) -> str:
        return self._ask("-print-file-name=include")

    @cached_property
    def archives(self) -> list[Archive]:
        found = (Path(self._ask(f"-print-file-name=accel/nvptx-none/{file}")) for file in FILES)
        return [Archive(path, self.identity.label) for path in found if path.is_absolute()]

    def _ask(self, question: str) -> str:
        return tools.run([self.host, question]).stdout.strip()

    def identify(self) -> Identity:
        version = self._ask("-dumpfullversion")
        front_ends = [stamp(self._ask(f"-print-prog-name={name}")) for name in FRONT_ENDS]
        stamps = stamp(self.host), *front_ends, stamp(self.lto1)
        return Identity(f"GCC {version} offload", digest(version, stamps))

    def unit(self, source: Source, scratch: Path) -> Unit:
        return (CxxUnit if source.language.is_cxx else _OffloadUnit)(self, source, scratch)


class _OffloadUnit(GccUnit):
    toolchain: OffloadGcc
    known_limits = limits.GCC_OFFLOAD
    _front_flags: tuple[str, ...] = (f"-DPTXLAB_KERNEL=__attribute__(({_KERNEL}))",)

    def preprocess(self) -> str:
        return self.run([*self._host, *self._flags[0], "-E"], self.included).stdout

    def describe(self, epilogue: str = "") -> Description:
        command = [*self._host, *self._flags[0], *signatures.PROBE_FLAGS, *self.dependency_flags, "-o", "-"]
        return signatures.describe(self.run(command, self.included + epilogue).stdout)

    def translate(self, opt: Level, *dump: str) -> Output:
        built, text = self.scratch / f"kernel.{opt}.o", self.scratch / f"kernel.{opt}.ptx"
        host_flags, target_flags = self._flags
        front = [
            *self._host,
            *_NO_HOST_FLAGS,
            *_OFFLOAD_FLAGS,
            *self._front_flags,
            f"-{opt}",
            *host_flags,
            "-c",
            "-o",
            built,
        ]
        options = ["-quiet", "-m64", f"-misa={self.target}", "-fopenmp", f"-{opt}", *target_flags]
        back: tools.Command = [*_LTO1_SETTING, self.toolchain.lto1, *options, *dump, built, "-o", text]
        said = self.run(front, self._wrapped).stderr + self.run(back).stderr
        module, repairs = repaired(ptx.read(text))
        commands = (f"{self._feed}{self.shown(front)}", self.shown(back), *repairs)
        return Output(module, commands, re.sub(r"(?m)^.* from <stdin>:\d+:\n", "", said))

    @property
    def _wrapped(self) -> str:
        """What the host compiler reads: the source, with its device code marked as such."""
        return f"#pragma omp declare target\n{self.included}#pragma omp end declare target\n"

    @property
    def _feed(self) -> str:
        """The start of a pipe that gives `_wrapped`."""
        return tools.shown(["printf", r"%s\n", *self._wrapped.splitlines()]) + " | "

    @property
    def _flags(self) -> tuple[list[str], list[str]]:
        """The flags for the host, whose options travel with the code, and those for lto1."""
        flags = self.toolchain.flags
        return [f for f in flags if not f.startswith("-m")], [f for f in flags if f.startswith(_FOR_LTO1)]

    @property
    def _host(self) -> tools.Command:
        # _LIBC_LIMITS_H_ keeps GCC's limits.h from looking for the C library's.
        includes: tools.Command = ["-nostdinc", "-isystem", paths.INCLUDE, "-isystem", self.toolchain.headers]
        macros = ["-D_LIBC_LIMITS_H_", *self.user_flags]
        return [self.toolchain.host, *C_FLAGS, *includes, *macros, "-x", "c", "-"]


class CxxUnit(_OffloadUnit):
    """The host compiler reads the whole source, host code too, once it is preprocessed and rewritten."""

    known_limits = limits.GCC_OFFLOAD_CXX
    _front_flags = ()

    def preprocess(self) -> str:
        return self.run(self.preprocessor()).stdout

    def preprocessor(self, *flags: str) -> tools.Command:
        includes = headers.own(self.source.language, self.target)
        return [
            self.toolchain.host, *CXX_FLAGS, *includes, *self.user_flags, *self._flags[0], *flags,
            *PREPROCESS_FLAGS, *self.dependency_flags, "-x", "c++", self.source.path.name,
        ]  # fmt: skip

    def describe(self, epilogue: str = "") -> Description:
        text = Dialect(self._part, signatures.KERNEL_ATTRIBUTE, probe=True).rewritten()
        command = [*self._host, *self._flags[0], *signatures.CXX_PROBE_FLAGS, "-o", "-"]
        return signatures.describe_cxx(self.run(command, text + epilogue.replace("__device__", "")).stdout)

    def translate(self, opt: Level, *dump: str) -> Output:
        output = self._with_static_members(opt, *dump)
        module = without_aliases(output.module)
        self._refuse_virtual_tables(module)
        said = [self.run(self.preprocessor()).stderr, output.warnings, *Dialect(self._part, _KERNEL).notes()]
        return replace(output, module=module, warnings="\n".join(filter(None, map(str.strip, said))))

    def _refuse_virtual_tables(self, module: ptx.Module) -> None:
        """The host keeps each class's table, and lto1 uses its name without declaring it."""
        graph = symbols.references(module)
        used = symbols.reachable(graph, (kernel.name for kernel in self.kernels))
        named = {name for f in module.functions if f.name in used for name in symbols.referenced(f)}
        if tables := sorted(name for name in named - graph.keys() if name.startswith("_ZTV")):
            raise Unsupported(
                f"GCC's offload route leaves the {demangled(tables[0])} on the host: use gcc-standalone"
            )

    def _with_static_members(self, opt: Level, *dump: str) -> Output:
        try:
            return super().translate(opt, _ALIASES, *dump)
        except CompileError as error:
            if _UNMAPPABLE not in str(error):
                raise
            self._wrapped = self._offloaded(with_enumerators=True)
            try:
                return super().translate(opt, _ALIASES, *dump)
            except CompileError as second:
                raise (error if "enum" in str(second).partition("\n")[0] else second) from None

    def constants(self) -> Collection[str]:
        return Dialect(self._part, _KERNEL).constants()

    @cached_property
    def _part(self) -> DevicePart:
        headers.host_compiler()  # without which the driver's message would not name the cure
        return DevicePart(Text(self.preprocess()), self.source.language == Language.CUDA)

    @cached_property
    def _wrapped(self) -> str:
        return self._offloaded(with_enumerators=False)

    def _offloaded(self, with_enumerators: bool) -> str:
        dialect = Dialect(self._part, _KERNEL)
        return dialect.rewritten(
            *dialect.as_offloaded(), *(dialect.as_enumerators() if with_enumerators else ())
        )

    @property
    def _feed(self) -> str:
        return f"{self.shown(self.preprocessor())} |\n{REWRITES}\n"

    @property
    def _host(self) -> tools.Command:
        return [self.toolchain.host, *CXX_FLAGS, *self.source.flags, *PREPROCESSED]
