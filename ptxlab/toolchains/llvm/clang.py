"""clang with LLVM's NVPTX back end, from release 12 on."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import Unsupported
from ptxlab.files import digest, stamp
from ptxlab.passes.driver import aggregates as analysis
from ptxlab.toolchains import conda, tools
from ptxlab.toolchains.base import TARGET, Code, Description, Identity, Linked, Source, Toolchain, Unit
from ptxlab.toolchains.link.linker import link
from ptxlab.toolchains.llvm import ir as llvm_ir
from ptxlab.toolchains.llvm import signatures as llvm_signatures
from ptxlab.toolchains.modes import choose_modes

OLDEST, NEWEST = 12, 22
RELEASES = tuple(f"clang@{major}" for major in range(OLDEST, NEWEST + 1))
# The first release with each of these.
_PTX_78, _KERNEL_ATTRIBUTE, _GRID_CONSTANT, _GRID_CONSTANT_ATTRIBUTE = 16, 17, 19, 22

_TARGET_FLAGS = (
    "--target=nvptx64-nvidia-cuda", f"-march={TARGET}", "--cuda-path=/nonexistent", "-ffp-contract=fast",
    "-fno-math-errno",
)  # fmt: skip
_SOURCE_FLAGS = ("-std=gnu17", "-nostdlibinc", "-fno-discard-value-names")


@dataclass(frozen=True)
class Clang(Toolchain):
    """`path` is the program or a build tree. Without one, `release` is taken from conda-forge."""

    release: str = ""

    @cached_property
    def program(self) -> Path:
        if self.path:
            return tools.inside(self.path, ["bin/clang", "clang"])
        if self.release:
            return conda.install(f"clang-{self.release}", [f"clang={self.release}"]) / "bin" / "clang"
        return tools.find("clang")

    @cached_property
    def version(self) -> str:
        found = re.search(r"clang version (\d+)\S*", tools.run([self.program, "--version"]).stdout)
        if not found or int(found[1]) < OLDEST:
            raise tools.MissingTool(f"{self.program} is not clang {OLDEST} or later")
        return found[0].removeprefix("clang version ")

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    def identify(self) -> Identity:
        real = self.program.resolve()
        shared = [path for name in ("LLVM", "clang") for path in real.parents[1].glob(f"lib/lib{name}*.so*")]
        return Identity(f"clang {self.version}", digest(self.version, sorted(map(stamp, [real, *shared]))))

    def unit(self, source: Source, scratch: Path) -> Unit:
        return _ClangUnit(self, source, scratch)


class _ClangUnit(Unit):
    """Source to optimised IR once for each level; then each mode edits that IR and runs only the back end."""

    toolchain: Clang

    def __init__(self, clang: Clang, source: Source, scratch: Path) -> None:
        super().__init__(clang, source, scratch)
        self._ir: dict[str, str] = {}
        self._linked: dict[tuple[str, str], Linked] = {}

    def compile(self, opt: str, aggregates: str) -> Code:
        front = [*self._front_end(opt), self.source.path.name]
        if opt not in self._ir:
            self._ir[opt] = self.run(front)
        signature, major = self.signature, self.toolchain.major
        modes = choose_modes(
            signature, aggregates, lambda: self._must_copy(opt) if aggregates == "byref" else {}
        )
        kernel = llvm_ir.definition(self._ir[opt], signature.name)
        if len(kernel.parameters) != len(signature.parameters):
            raise Unsupported(f"clang's IR does not give {kernel.name} one parameter for each argument")
        in_place = [index for index, mode in modes.changed.items() if mode == "byref"]
        kernel.read_in_place(in_place, annotate=major < _GRID_CONSTANT_ATTRIBUTE)
        for index in sorted(modes.changed.keys() - in_place):
            kernel.copy_on_entry(index, signature.parameters[index].type.size)
        commands = (f"{self.shown(front)} |", *modes.notes("edits the IR", signature))
        if major < _KERNEL_ATTRIBUTE:
            commands += (f"# ptxlab edits the IR: {signature.name} becomes a ptx_kernel",)
        linked = self._link(opt, kernel.edited())
        return self.compiled(linked, modes, (*commands, self.shown(self._back_end(opt))))

    def translate(self, opt: str) -> tuple[ptx.Module, tuple[str, ...]]:
        front, back = [*self._front_end(opt), self.source.path.name], self._back_end(opt)
        return ptx.parse(self.run(back, self.run(front))), (f"{self.shown(front)} |", self.shown(back))

    def describe(self, epilogue: str = "") -> Description:
        # The driver gives types only at -O0, where the front end would mark every function noinline.
        unoptimised = [
            *self._front_end("O0"),
            "-O0",
            "-g",
            "-w",
            "-Xclang",
            "-O1",
            "-Xclang",
            "-disable-llvm-passes",
        ]
        command = [*unoptimised, *self.dependency_flags, "-x", "c", "-"]
        return llvm_signatures.describe(self.run(command, self.included + epilogue))

    @property
    def _compiler(self) -> tools.Command:
        # `cvta.param` needs PTX 7.7, and clang 22 crashes unless the version is pinned.
        version = "+ptx78" if self.toolchain.major >= _PTX_78 else "+ptx70"
        return [self.toolchain.program, *_TARGET_FLAGS, "-Xclang", "-target-feature", "-Xclang", version]

    def _front_end(self, opt: str) -> tools.Command:
        mark = (
            "nvptx_kernel"
            if self.toolchain.major >= _KERNEL_ATTRIBUTE
            else f'section("{llvm_ir.KERNEL_SECTION}")'
        )
        return [
            *self._compiler, *_SOURCE_FLAGS, f"-DPTXLAB_KERNEL=__attribute__(({mark}))",
            "-isystem", paths.INCLUDE, *self.defines, f"-{opt}", *self.toolchain.flags,
            "-S", "-emit-llvm", "-o", "-",
        ]  # fmt: skip

    def _back_end(self, opt: str) -> tools.Command:
        return [
            *self._compiler, f"-{opt}", *self.toolchain.flags, "-Qunused-arguments",
            "-Xclang", "-disable-llvm-passes", "-S", "-x", "ir", "-", "-o", "-",
        ]  # fmt: skip

    def _link(self, opt: str, ir: str) -> Linked:
        if (opt, ir) not in self._linked:
            self._linked[opt, ir] = link(self, ptx.parse(self.run(self._back_end(opt), ir)))
        return self._linked[opt, ir]

    def _must_copy(self, opt: str) -> dict[int, str]:
        """GCC's write analysis, on a build of the kernel that takes its aggregates through pointers."""
        if self.toolchain.major < _GRID_CONSTANT:
            raise Unsupported(
                f"clang {self.toolchain.major} has no byref: grid constants came with LLVM {_GRID_CONSTANT}"
            )
        signature = self.signature
        kernel = llvm_ir.definition(self._ir[opt], signature.name)
        aggregates = [index for index, p in enumerate(signature.parameters) if p.type.is_aggregate]
        doubtful = [index for index in aggregates if not kernel.parameters[index].is_read_only]
        if not doubtful:
            return {}
        for index in aggregates:
            kernel.as_pointer(index)
        reasons = analysis.must_copy(self._link(opt, kernel.edited()).module, signature)
        return {index: reason for index, reason in reasons.items() if index in doubtful}
