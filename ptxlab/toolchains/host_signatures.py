"""Signatures for compilers whose debug information is of no use: a standalone GCC's and NVRTC's.

Another compiler describes the source. The compiler under study is then made to confirm every size,
alignment and offset that a launch relies on, so a difference costs the row and never gives a wrong argument.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ptxlab.errors import Unsupported
from ptxlab.signature import CType, Signature
from ptxlab.toolchains import names, tools
from ptxlab.toolchains.base import Description, Source, Toolchain, Unit
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.gcc.offload import CxxUnit, OffloadGcc
from ptxlab.toolchains.limits import LAYOUT_ASSERTION
from ptxlab.toolchains.llvm.clang import Clang

_PREPROCESSOR = ("-D", "-U", "-I")


@cache
def _describer(choices: tuple[str, ...], flags: tuple[str, ...]) -> Toolchain:
    toolchains = {"clang": Clang("clang", flags=flags), "gcc": OffloadGcc("gcc", Path("gcc"), flags)}
    for name in choices:
        with suppress(tools.MissingTool):
            tools.find(name)
            return toolchains[name]
    raise tools.MissingTool("reading a kernel's argument types takes clang or the host's gcc: install either")


def describing_unit(
    source: Source, scratch: Path, choices: tuple[str, ...] = ("clang", "gcc"), flags: tuple[str, ...] = ()
) -> Unit:
    """`choices` are the compilers that may describe C. The host's g++ describes C++."""
    if source.language.is_cxx:
        return CxxUnit(OffloadGcc("gcc", headers.host_compiler(), flags), source, scratch)
    return _describer(choices, flags).unit(source, scratch)


class HostDescribedUnit(Unit):
    """A unit whose source another compiler describes."""

    describers: tuple[str, ...] = ("gcc", "clang")  # the nearest in dialect first
    has_host_bit_fields = True

    @cached_property
    def _described(self) -> Unit:
        flags = tuple(flag for flag in self.toolchain.flags if flag.startswith(_PREPROCESSOR))
        return describing_unit(self.source, self.scratch, self.describers, flags)

    def describe(self, epilogue: str = "") -> Description:
        description = self._described.describe(epilogue)
        if self.source.language.is_cxx:
            for name in description.kernels:
                self._check_cxx(description.signatures[name])
        return description

    def _check_cxx(self, kernel: Signature) -> None:
        """C++ types cannot all be named in an assertion, so refuse those that may be laid out another way."""
        if re.search(r"\{lambda|\{unnamed type|\)::", name := names.source_name(kernel.name)):
            raise Unsupported(f"this compiler does not read host code, which alone can name {name}")
        for type in (inner for parameter in kernel.parameters for inner in _within(parameter.type)):
            if type.kind == "float" and type.size > 8:
                raise Unsupported("this compiler's long double is not the host's")
            if not self.has_host_bit_fields and any(member.bits for member in type.members):
                raise Unsupported(f"this compiler packs the bit-fields of {type.name} unlike the host's")

    def preprocess(self) -> str:
        return self._described.preprocess()


def _within(type: CType) -> Iterator[CType]:
    yield type
    for inner in filter(None, [type.element, *(member.type for member in type.members)]):
        yield from _within(inner)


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
