"""Signatures for compilers whose debug information is of no use: a standalone GCC's and NVRTC's.

Another compiler describes the source. The compiler under study is then made to confirm every size,
alignment and offset that a launch relies on, so a difference costs the row and never gives a wrong argument.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ptxlab.signature import CType, Signature
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Description, Toolchain, Unit
from ptxlab.toolchains.gcc.offload import OffloadGcc
from ptxlab.toolchains.limits import LAYOUT_ASSERTION
from ptxlab.toolchains.llvm.clang import Clang

_PREPROCESSOR = ("-D", "-U", "-I")


@cache
def _describer(names: tuple[str, ...], flags: tuple[str, ...]) -> Toolchain:
    toolchains = {"clang": Clang("clang", flags=flags), "gcc": OffloadGcc("gcc", Path("gcc"), flags)}
    for name in names:
        with suppress(tools.MissingTool):
            tools.find(name)
            return toolchains[name]
    raise tools.MissingTool("reading a kernel's argument types takes clang or the host's gcc: install either")


class HostDescribedUnit(Unit):
    """A unit whose source another compiler describes."""

    describers: tuple[str, ...]  # the nearest in dialect first

    @cached_property
    def _described(self) -> Unit:
        flags = tuple(flag for flag in self.toolchain.flags if flag.startswith(_PREPROCESSOR))
        return _describer(self.describers, flags).unit(self.source, self.scratch)

    def describe(self, epilogue: str = "") -> Description:
        return self._described.describe(epilogue)

    def preprocess(self) -> str:
        return self._described.preprocess()


def assertions(kernels: Iterable[Signature]) -> str:
    """C that compiles only where the kernels' arguments are laid out as described."""
    facts = dict.fromkeys(fact for kernel in kernels for fact in _facts(kernel))
    return "".join(f'_Static_assert({fact}, "{LAYOUT_ASSERTION}{fact}");\n' for fact in facts)


def _facts(signature: Signature) -> Iterator[str]:
    for parameter in signature.parameters:
        type = parameter.type
        while type.element:
            type = type.element
        # The host's long double is wider than a double, and the device's is not.
        if type.name and (type.members or (type.kind == "float" and type.size > 8)):
            yield f"sizeof({type.name}) == {type.size}"
            if parameter.type.is_aggregate:
                yield f"__alignof__({type.name}) == {parameter.align}"
            for member, offset in _offsets(type, "", 0):
                yield f"__builtin_offsetof({type.name}, {member}) == {offset}"


def _offsets(type: CType, path: str, start: int) -> Iterator[tuple[str, int]]:
    """The designator and byte offset of each member but bit-fields; of an array, its first element's."""
    if type.kind == "array" and type.element and type.element.is_aggregate and type.count:
        yield from _offsets(type.element, f"{path}[0]", start)
    for member in type.members:
        if not member.bits:
            inner, offset = ".".join(filter(None, (path, member.name))), start + member.bit_offset // 8
            if member.name:
                yield inner, offset
            yield from _offsets(member.type, inner, offset)
