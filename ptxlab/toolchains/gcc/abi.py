"""From GCC's PTX, by either route, to linked kernels in an aggregate mode."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from msgspec import structs

from ptxlab.errors import RowError, Unsupported
from ptxlab.modes import Aggregates, Level
from ptxlab.passes.driver.aggregates import lower, must_copy
from ptxlab.ptx import Comment, Function, Instruction, Statement, isa
from ptxlab.signature import CType, Parameter, Signature
from ptxlab.toolchains.base import Output, Source, Toolchain, Unit
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.cxx.declarations import KERNEL_MARK
from ptxlab.toolchains.gcc.marks import in_their_spaces, with_bounds, with_untyped_operands
from ptxlab.toolchains.link import libm, runtime
from ptxlab.toolchains.link.archives import Archive
from ptxlab.toolchains.link.library import Library
from ptxlab.toolchains.link.linker import SYSTEM_CALLS, link
from ptxlab.toolchains.modes import Modes, choose_modes
from ptxlab.toolchains.tools import MissingTool

_CODE_FLAGS = ("-fsigned-char", "-ffp-contract=fast", "-fno-math-errno", "-Wno-psabi")
C_FLAGS = ("-std=gnu17", "-ffreestanding", "-fbuiltin", *_CODE_FLAGS)
CXX_FLAGS = (headers.STANDARD, "-fno-threadsafe-statics", *_CODE_FLAGS)
# The first keeps a system header's macro in the user's line that it is used in.
PREPROCESS_FLAGS = ("-ftrack-macro-expansion=0", f"-DPTXLAB_KERNEL={KERNEL_MARK}", "-U_FORTIFY_SOURCE", "-E")
PREPROCESSED = ("-x", "c++-cpp-output", "-")
FRONT_ENDS = ("cc1", "cc1plus")
REWRITES = "# ptxlab rewrites CUDA's syntax and marks the kernels"
_PLACE = re.compile(r'// \d+ "')


class Gcc(Toolchain):
    @property
    @abstractmethod
    def archives(self) -> Sequence[Archive]:
        """The libraries that this compiler's users link."""


class GccUnit(Unit):
    """The modes of one level share GCC's output and the write analysis."""

    toolchain: Gcc

    def __init__(self, toolchain: Gcc, source: Source, scratch: Path) -> None:
        super().__init__(toolchain, source, scratch)
        self._linked = cache(self._link)
        # The default mode needs this too: all threads share the device copy, and GCC writes through it.
        self._must_copy = cache(lambda opt, kernel: must_copy(self._linked(opt).module, kernel))

    def build(self, opt: Level, aggregates: Aggregates) -> tuple[Output, Modes]:
        output = self._linked(opt)
        kernels = [Signature(k.name, tuple(map(_as_passed, k.parameters))) for k in self.kernels]
        modes, module = choose_modes(kernels, aggregates, partial(self._must_copy, opt)), output.module
        for kernel, changed in modes.changed.items():
            if changed:
                module = module.replacing([_narrowed(module.function(kernel.name), kernel)])
                module = lower(module, kernel, changed)
        commands = (*output.commands, *modes.notes("rewrites the PTX"))
        return replace(output, module=module, commands=commands), modes

    @abstractmethod
    def translate(self, opt: Level, *dump: str) -> Output:
        """`dump` holds flags for the program that writes the PTX."""

    def intermediate(self, opt: Level, aggregates: Aggregates) -> str:
        """The same for every mode, since those are made in the PTX."""
        path = self.scratch / "kernel.optimized"
        if str(self.translate(opt, f"-fdump-tree-optimized={path}").module) != str(
            self.translate(opt).module
        ):
            raise RowError("GCC writes other PTX when it is asked for a dump")
        return path.read_text(encoding="utf-8", errors="replace")

    def constants(self) -> Collection[str]:
        """The variables that belong in constant memory, though GCC does not know it."""
        return ()

    def _link(self, opt: Level) -> Output:
        output = self.translate(opt)
        functions = map(_without_places, output.module.functions)
        if self.source.language.is_cxx:
            functions = map(with_untyped_operands, functions)
        module = output.module.replacing(functions)
        module = in_their_spaces(module, self.constants())
        for signature in self.kernels:
            kernel = with_bounds(module.function(signature.name))
            if any(parameter.type.kind == "complex" for parameter in signature.parameters):
                raise Unsupported("GCC passes a complex number as two parameters: wrap it in a struct")
            if kernel.results or len(kernel.params) != len(signature.parameters):
                raise Unsupported(f"GCC gives {kernel.name} a result, or not one .param for each argument")
            module = module.replacing([replace(kernel, kind="entry", linkage="visible")])
        return link(self, replace(output, module=module), self._members)

    def _members(self, wanted: Collection[str]) -> Iterator[Library]:
        """The members of GCC's archives that define what is `wanted`, and what those want in turn."""
        tried = set(SYSTEM_CALLS | libm.names())
        while name := min(set(wanted) - tried, default=None):
            tried.add(name)
            archives = self.toolchain.archives
            self.extra_includes.update(archive.path for archive in archives)
            if member := next(filter(None, (archive.find(name) for archive in archives)), None):
                yield member
            elif not archives and name not in runtime.strings().origins:
                raise MissingTool(f"{name} needs GCC's libraries for nvptx: install gcc-offload-nvptx")


def _as_passed(parameter: Parameter) -> Parameter:
    """GCC passes a vector or an __int128 as it does a struct that holds one."""
    if not parameter.type.is_compound:
        return parameter
    return structs.replace(parameter, type=CType("struct", parameter.type.size), align=parameter.type.size)


def _without_places(function: Function) -> Function:
    """GCC notes the file that inline PTX came from. That path would tie a row's PTX to one installation."""
    body = [s for s in function.body or () if not (isinstance(s, Comment) and _PLACE.match(s.text))]
    return replace(function, body=body)


def _narrowed(kernel: Function, signature: Signature) -> Function:
    """GCC widens `char` and `short` parameters to 32 bits. Give them the sizes that others declare."""
    narrow = {
        declared.name: f"{'s' if parameter.type.kind == 'int' else 'u'}{8 * parameter.type.size}"
        for declared, parameter in zip(kernel.params, signature.parameters, strict=True)
        if parameter.type.kind in ("int", "uint", "bool") and parameter.type.size < declared.size
    }

    def loading(statement: Statement) -> Statement:
        address = isa.address(statement) if isinstance(statement, Instruction) else None
        if isinstance(statement, Instruction) and address and address.base and address.base.name in narrow:
            return replace(statement, modifiers=("param", narrow[address.base.name]))
        return statement

    params = [replace(p, type=narrow.get(p.name, p.type)) for p in kernel.params]
    return replace(kernel, params=params, body=[loading(statement) for statement in kernel.body or ()])
