"""A GCC configured for nvptx-none: installed, in its build tree, or built by `make gcc`."""

from functools import cached_property
from pathlib import Path

from ptxlab import paths, ptx
from ptxlab.errors import Unsupported
from ptxlab.files import digest, stamp
from ptxlab.signature import CType, Signature
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import TARGET, Identity, Source, Toolchain, Unit
from ptxlab.toolchains.gcc.abi import LANGUAGE_FLAGS, GccUnit
from ptxlab.toolchains.host_signatures import BorrowingUnit, assertions

PROGRAM = "nvptx-none-gcc"
MACHINE = "nvptx-none"
_CURE = "build one with `make gcc`, or give a toolchain its path"
# Where the driver is in a build tree, in that tree's gcc/, and in an installation.
_INSIDE = ("gcc/xgcc", "xgcc", f"bin/{PROGRAM}", PROGRAM)


class StandaloneGcc(Toolchain):
    """`path` is the driver, a build tree or a prefix. Without one: what `make gcc` built, or else PATH's."""

    @cached_property
    def driver(self) -> tools.Command:
        built = paths.built_compilers() / "gcc-standalone"
        place = self.path or (built if built.exists() else tools.find(PROGRAM, _CURE))
        program = tools.inside(place, _INSIDE)
        return [program, "-B", program.parent] if program.name == "xgcc" else [program]

    def identify(self) -> Identity:
        def ask(question: str) -> str:
            return tools.run([*self.driver, *self.flags, question]).stdout.strip()

        if not (machine := ask("-dumpmachine")).startswith("nvptx"):
            raise tools.MissingTool(f"{self.driver[0]} compiles for {machine}, not {MACHINE}: {_CURE}")
        version = ask("-dumpfullversion")
        stamps = stamp(self.driver[0]), stamp(ask("-print-prog-name=cc1"))
        return Identity(f"GCC {version} standalone", digest(version, stamps))

    def unit(self, source: Source, scratch: Path) -> Unit:
        return _StandaloneUnit(self, source, scratch)


class _StandaloneUnit(BorrowingUnit, GccUnit):
    toolchain: StandaloneGcc
    describers = ("gcc", "clang")

    def translate(self, opt: str) -> tuple[ptx.Module, tuple[str, ...]]:
        command = [
            *self._compiler,
            f"-{opt}",
            *self.toolchain.flags,
            "-S",
            "-x",
            "c",
            self.source.path.name,
            "-o",
            "-",
        ]
        return ptx.parse(self.run(command)), (self.shown(command),)

    @cached_property
    def signature(self) -> Signature:
        signature = super().signature
        if loose := next(filter(None, (loose_bit_field(p.type) for p in signature.parameters)), None):
            raise Unsupported(f"GCC for nvptx leaves no gap before the bit-field {loose}, and the host does")
        if text := assertions(signature):
            self.checked(
                [*self._compiler, *self.toolchain.flags, "-fsyntax-only", "-x", "c", "-"],
                self.included + text,
            )
        return signature

    @property
    def _compiler(self) -> tools.Command:
        return [
            *self.toolchain.driver, *LANGUAGE_FLAGS, f"-misa={TARGET}", "-isystem", paths.INCLUDE,
            "-DPTXLAB_KERNEL=__attribute__((kernel))", *self.defines,
        ]  # fmt: skip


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
