"""A distribution's GCC: the host compiler parses the C, and its OpenMP offload compiler writes the PTX."""

import re
from functools import cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.files import digest, stamp
from ptxlab.modes import Level
from ptxlab.toolchains import limits, tools
from ptxlab.toolchains.base import Description, Identity, Output, Source, Unit
from ptxlab.toolchains.gcc import signatures
from ptxlab.toolchains.gcc.abi import LANGUAGE_FLAGS, Gcc, GccUnit
from ptxlab.toolchains.gcc.repairs import repaired
from ptxlab.toolchains.link.archives import FILES, Archive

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
_OFFLOAD_FLAGS = ("-flto", "-fopenmp", "-foffload=nvptx-none", "-DPTXLAB_KERNEL=__attribute__((noipa))")
# The target's flags, and those that do not travel with the code.
_FOR_LTO1 = ("-m", "-fdisable-", "-fenable-", "-fdump-passes", "-fsanitize")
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
        stamps = stamp(self.host), stamp(self._ask("-print-prog-name=cc1")), stamp(self.lto1)
        return Identity(f"GCC {version} offload", digest(version, stamps))

    def unit(self, source: Source, scratch: Path) -> Unit:
        return _OffloadUnit(self, source, scratch)


class _OffloadUnit(GccUnit):
    toolchain: OffloadGcc
    known_limits = limits.GCC_OFFLOAD

    def preprocess(self) -> str:
        return self.run([*self._host, *self._flags[0], "-E"], self.included).stdout

    def describe(self, epilogue: str = "") -> Description:
        command = [*self._host, *self._flags[0], *signatures.PROBE_FLAGS, *self.dependency_flags, "-o", "-"]
        return signatures.describe(self.run(command, self.included + epilogue).stdout)

    def translate(self, opt: Level) -> Output:
        built, text = self.scratch / f"kernel.{opt}.o", self.scratch / f"kernel.{opt}.ptx"
        wrapper = f"#pragma omp declare target\n{self.included}#pragma omp end declare target\n"
        host_flags, target_flags = self._flags
        front = [*self._host, *_NO_HOST_FLAGS, *_OFFLOAD_FLAGS, f"-{opt}", *host_flags, "-c", "-o", built]
        options = ["-quiet", "-m64", f"-misa={self.target}", "-fopenmp", f"-{opt}", *target_flags]
        back: tools.Command = [*_LTO1_SETTING, self.toolchain.lto1, *options, built, "-o", text]
        said = self.run(front, wrapper).stderr + self.run(back).stderr
        feed = tools.shown(["printf", r"%s\n", *wrapper.splitlines()])
        module, repairs = repaired(ptx.read(text))
        commands = (f"{feed} | {self.shown(front)}", self.shown(back), *repairs)
        return Output(module, commands, re.sub(r"(?m)^.* from <stdin>:\d+:\n", "", said))

    @property
    def _flags(self) -> tuple[list[str], list[str]]:
        """The flags for the host, whose options travel with the code, and those for lto1."""
        flags = self.toolchain.flags
        return [f for f in flags if not f.startswith("-m")], [f for f in flags if f.startswith(_FOR_LTO1)]

    @property
    def _host(self) -> tools.Command:
        # _LIBC_LIMITS_H_ keeps GCC's limits.h from looking for the C library's.
        headers: tools.Command = ["-nostdinc", "-isystem", paths.INCLUDE, "-isystem", self.toolchain.headers]
        macros = ["-D_LIBC_LIMITS_H_", *self.defines]
        return [self.toolchain.host, *LANGUAGE_FLAGS, *headers, *macros, "-x", "c", "-"]
