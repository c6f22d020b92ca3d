"""clang with LLVM's NVPTX back end, from release 12 on."""

import platform
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import CompileError, Unsupported
from ptxlab.files import digest, stamp
from ptxlab.modes import Aggregates, Level
from ptxlab.passes.driver.aggregates import must_copy
from ptxlab.signature import Signature
from ptxlab.toolchains import conda, limits, tools
from ptxlab.toolchains.base import Description, Identity, Output, Source, Toolchain, Unit
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.files.unit import File, FileUnit, Made
from ptxlab.toolchains.languages import SOURCES, Language
from ptxlab.toolchains.link.linker import link
from ptxlab.toolchains.link.runtime import complex_arithmetic
from ptxlab.toolchains.llvm import ir_files, signatures
from ptxlab.toolchains.llvm.ir import KERNEL_SECTION, definition
from ptxlab.toolchains.modes import Modes, aggregate_positions, choose_modes

OLDEST, NEWEST = 12, 22
RELEASES = tuple(f"clang@{major}" for major in range(OLDEST, NEWEST + 1))
# The first release with each of these.
_PTX_78, _KERNEL_ATTRIBUTE, _GRID_CONSTANT, _VARIADICS, _GRID_CONSTANT_ATTRIBUTE = 16, 17, 19, 19, 22
_NEW_MANGLING = 18  # of some templates' arguments, which GCC and NVRTC do not follow

_CODE_FLAGS = ("--cuda-path=/nonexistent", "-ffp-contract=fast", "-fno-math-errno")
_CUDA_FLAGS = (
    f"--target={platform.machine()}-linux-gnu", "--cuda-device-only", "-nocudainc", "-nocudalib",
    "-Wno-unknown-cuda-version", "-DPTXLAB_KERNEL=__global__",
)  # fmt: skip
_DIALECTS = {Language.C: "c", Language.CXX: "c++", Language.CUDA: "cuda"}
# Calls and inline PTX may hold a barrier, so they are convergent. Only recent releases assume that for C.
_SOURCE_FLAGS = ("-nostdlibinc", "-fno-discard-value-names", "-Xclang", "-fconvergent-functions")
# With line information, old releases put a label for the debugger in the middle of a call.
_LABEL_IN_A_CALL = re.compile(r"(?<=, \n)\$?L_*tmp\d+:\n|(?<=call\.uni \n)\$?L_*tmp\d+:\n")


@dataclass(frozen=True)
class Clang(Toolchain):
    """`path` is the program or a build tree. Without one, `release` is taken from conda-forge."""

    release: str = ""
    languages = SOURCES | {Language.IR}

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
        return Identity(f"clang {self.version}", digest(self.version, llvm_stamps(self.program)))

    def unit(self, source: Source, scratch: Path) -> Unit:
        if source.language == Language.IR:
            back_end = partial(ir_back_end, self, optimise=True)
            return FileUnit(self, source, scratch, File.read(source.path), back_end)
        return ClangUnit(self, source, scratch)

    def ptx_flags(self, at_least: int = 0) -> list[str]:
        return ["-Xclang", "-target-feature", "-Xclang", ptx_feature(self.major, at_least)]

    def for_nvptx(self, cpu: str, version: int = 0) -> tools.Command:
        target = [f"-march={cpu}", *self.ptx_flags(version)]
        return [self.program, f"--target={ir_files.TRIPLE}", *_CODE_FLAGS, *target]

    def back_end(self, opt: Level, cpu: str, version: int = 0, optimise: bool = False) -> tools.Command:
        """From IR on standard input to PTX on standard output."""
        passes = [] if optimise else ["-Xclang", "-disable-llvm-passes"]
        return [
            *self.for_nvptx(cpu, version), f"-{opt}", *self.flags, "-Qunused-arguments", *passes,
            "-S", "-x", "ir", "-", "-o", "-",
        ]  # fmt: skip


def llvm_stamps(program: Path) -> object:
    """What changes when one of LLVM's programs, or a shared library of its installation, is rebuilt."""
    real = program.resolve()
    shared = [path for name in ("LLVM", "clang") for path in real.parents[1].glob(f"lib/lib{name}*.so*")]
    return sorted(map(stamp, [real, *shared]))


def ptx_feature(major: int, at_least: int = 0) -> str:
    # `cvta.param` needs PTX 7.7, and clang 22 crashes unless the version is pinned.
    return f"+ptx{max(at_least, 78 if major >= _PTX_78 else 70)}"


def ir_back_end(clang: Clang, unit: Unit, file: File, opt: Level, optimise: bool) -> Made:
    """PTX from a user's file of IR."""
    command = clang.back_end(opt, *ir_files.target_of(file, unit.source.arch), optimise)
    try:
        done = unit.run(command, file.text)
    except CompileError as error:
        raise CompileError(re.sub(r"(?m)^(?:<stdin>|-)(?=:\d)", lambda _: file.name, str(error))) from None
    label = clang.identity.label + ("" if optimise else " back end")
    shown = f"{unit.shown(command)} < {tools.shown([file.name])}"
    return Made(done.stdout, ir_files.labelled(label, file), (shown,), done.stderr)


class ClangUnit(Unit):
    """Source to optimised IR once for each level; then each mode edits that IR and runs only the back end."""

    toolchain: Clang

    def __init__(self, clang: Clang, source: Source, scratch: Path) -> None:
        super().__init__(clang, source, scratch)
        self._linked = cache(self._link)
        self.known_limits = limits.CLANG if clang.major >= _VARIADICS else {**limits.CLANG, **limits.VARIADIC}

    def build(self, opt: Level, aggregates: Aggregates) -> tuple[Output, Modes]:
        ir, modes, notes = self._edited(opt, aggregates)
        back = self._linked(opt, ir)
        commands = (f"{self.shown([*self._front_end(opt), *self._input])} |", *notes, *back.commands)
        return replace(back, commands=commands, warnings=self._optimised(opt).stderr + back.warnings), modes

    def _edited(self, opt: Level, aggregates: Aggregates) -> tuple[str, Modes, list[str]]:
        """The optimised IR in a mode, the modes that its aggregates got, and a comment on each edit."""
        front, major = self._optimised(opt), self.toolchain.major
        analysis = partial(self._must_copy, opt) if aggregates == Aggregates.BYREF else None
        modes, ir = choose_modes(self.kernels, aggregates, analysis), front.stdout
        notes = modes.notes("edits the IR")
        for signature, changed in modes.changed.items():
            kernel = definition(ir, signature.name)
            if len(kernel.parameters) != len(signature.parameters):
                raise Unsupported(f"clang's IR does not give {kernel.name} one parameter for each argument")
            in_place = [index for index, mode in changed.items() if mode == Aggregates.BYREF]
            kernel.read_in_place(in_place, annotate=major < _GRID_CONSTANT_ATTRIBUTE)
            for index in sorted(changed.keys() - in_place):
                kernel.copy_on_entry(index, signature.parameters[index].type.size)
            if major < _KERNEL_ATTRIBUTE and self.source.language != Language.CUDA:
                notes.append(f"# ptxlab edits the IR: {signature.name} becomes a ptx_kernel")
            ir = kernel.edited()
        return ir, modes, notes

    def intermediate(self, opt: Level, aggregates: Aggregates) -> str:
        return self._edited(opt, aggregates)[0]

    def translate(self, opt: Level) -> Output:
        return self._back_end(opt, self._optimised(opt).stdout)

    def generate(self, command: tools.Command, ir: str) -> tools.Finished:
        """The one run of the code generator, which a bisection steers."""
        return self.run(command, ir)

    def preprocess(self) -> str:
        return self.run([*self._front_end(Level.O2), "-E", *self._input]).stdout

    def describe(self, epilogue: str = "") -> Description:
        # The driver gives types only at -O0, where the front end would mark every function noinline.
        unoptimised = ["-O0", "-g", "-w", "-Xclang", "-O1", "-Xclang", "-disable-llvm-passes"]
        language = self.source.language
        whole = ["-fstandalone-debug"] if language.is_cxx else []
        stdin = ["-x", _DIALECTS[language], "-"]
        command = [*self._front_end(Level.O0), *unoptimised, *whole, *self.dependency_flags, *stdin]
        ir = self.run(command, self.included + epilogue).stdout
        return signatures.describe_cxx(ir) if language.is_cxx else signatures.describe(ir)

    @property
    def dependency_flags(self) -> list[str | Path]:
        """The driver writes no such list for a compile that is only for CUDA's device."""
        if self.source.language != Language.CUDA:
            return super().dependency_flags
        asked = ["-dependency-file", super().dependency_flags[-1], "-MT", "kernel"]
        return [word for flag in asked for word in ("-Xclang", flag)]

    @property
    def _input(self) -> list[str]:
        named = [] if self.source.path.suffix == ".c" else ["-x", _DIALECTS[self.source.language]]
        return [*named, self.source.path.name]

    @property
    def _compiler(self) -> tools.Command:
        return self.toolchain.for_nvptx(self.target)

    @property
    def _reader(self) -> tools.Command:
        """The compiler, with the language and the headers."""
        language, major = self.source.language, self.toolchain.major
        mark = "nvptx_kernel" if major >= _KERNEL_ATTRIBUTE else f'section("{KERNEL_SECTION}")'
        if language == Language.C:
            kernel = f"-DPTXLAB_KERNEL=__attribute__(({mark}))"
            return [*self._compiler, "-std=gnu17", *_SOURCE_FLAGS, kernel, "-isystem", paths.INCLUDE]
        if language == Language.CXX:
            start = [*self._compiler, "-fignore-exceptions", f"-DPTXLAB_KERNEL=__attribute__(({mark}, used))"]
        else:
            target = [f"--cuda-gpu-arch={self.target}", *self.toolchain.ptx_flags()]
            start = [self.toolchain.program, *_CUDA_FLAGS, *_CODE_FLAGS, *target]
        mangling = [f"-fclang-abi-compat={_NEW_MANGLING - 1}"] if major >= _NEW_MANGLING else []
        includes = [
            *headers.of_host(for_nvptx=language == Language.CXX),
            *headers.own(language, self.target),
        ]
        return [*start, headers.STANDARD, *_SOURCE_FLAGS, "-fno-threadsafe-statics", *mangling, *includes]

    def _front_end(self, opt: Level) -> tools.Command:
        return [
            *self._reader,
            *self.user_flags,
            f"-{opt}",
            *self.toolchain.flags,
            "-S",
            "-emit-llvm",
            "-o",
            "-",
        ]

    def _optimised(self, opt: Level) -> tools.Finished:
        return self.run([*self._front_end(opt), *self._input])

    def _back_end(self, opt: Level, ir: str) -> Output:
        command = self.toolchain.back_end(opt, self.target)
        done = self.generate(command, ir)
        return Output(ptx.parse(_LABEL_IN_A_CALL.sub("", done.stdout)), (self.shown(command),), done.stderr)

    def _link(self, opt: Level, ir: str) -> Output:
        return link(self, self._back_end(opt, ir), partial(complex_arithmetic, self))

    def _must_copy(self, opt: Level, signature: Signature) -> dict[int, str]:
        """The write analysis, on a build of the kernel that takes its aggregates through pointers."""
        if (major := self.toolchain.major) < _GRID_CONSTANT:
            raise Unsupported(f"clang {major} has no byref: grid constants came with LLVM {_GRID_CONSTANT}")
        kernel = definition(self._optimised(opt).stdout, signature.name)
        positions = aggregate_positions(signature)
        doubtful = [index for index in positions if not kernel.parameters[index].is_read_only]
        if not doubtful:
            return {}
        for index in positions:
            kernel.as_pointer(index)
        reasons = must_copy(self._linked(opt, kernel.edited()).module, signature)
        return {index: reason for index, reason in reasons.items() if index in doubtful}
