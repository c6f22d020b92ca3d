"""Machine code with the PTX lines that it came from, as the cost model reads it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from elftools.elf.relocation import RelocationSection

from ptxlab.toolchains.sass import cubin, listing, origins
from ptxlab.toolchains.sass.cubin import TEXT, KernelCode

# How the names start of the routines that ptxas adds by itself, in whole and in relocatable code.
OWN_ROUTINES = ("$__internal", "__cuda_")
_ENTRY_POINT = 0x10  # in a symbol's st_other
_OTHER, _SYMBOL_BYTES = 5, 24


@dataclass(frozen=True)
class Section:
    """One function, and any callees that ptxas put after it. `lines` has each instruction's PTX line."""

    name: str
    listing: str
    text: bytes
    lines: tuple[int, ...]
    is_kernel: bool = True


@dataclass(frozen=True)
class Unlisted:
    """A section that nvdisasm has yet to see."""

    name: str
    code: KernelCode
    lines: tuple[int, ...]
    is_kernel: bool

    def listed(self, text: str) -> Section:
        return Section(self.name, text, self.code.text, self.lines, self.is_kernel)


def holding(cubins: Iterable[tuple[bytes, int]], lines: Collection[int]) -> list[Unlisted]:
    """The sections that hold any of some PTX lines, and ptxas's routines.

    Each cubin comes from one run of `ptxas -lineinfo`, with or without `-c`. With it goes the number that
    the first line of its PTX has in the text that `lines` counts in.
    """
    found: dict[tuple[str, tuple[int, ...]], Unlisted] = {}
    wanted = set(lines)
    for binary, first_line in cubins:
        for name, own in origins.ptx_lines(binary).items():
            own = tuple(line and line + first_line - 1 for line in own)
            if name.startswith(OWN_ROUTINES) or not wanted.isdisjoint(own):
                code, is_kernel = _code(binary, name)
                found[name, own] = Unlisted(name, code, own, is_kernel)
    return list(found.values())


def executed(cubins: Iterable[tuple[bytes, int]], lines: Collection[int], arch: str) -> list[Section]:
    """What `holding` finds, with the listings from one run of nvdisasm."""
    found = holding(cubins, lines)
    return list(map(Unlisted.listed, found, listing.of_code([own.code for own in found], arch)))


def _code(binary: bytes, function: str) -> tuple[KernelCode, bool]:
    """A function's code with the names of its callees, and whether it is a kernel."""
    sections = cubin.sections(binary)
    names = [section.name for section in sections]
    table, home = sections[names.index(".symtab")], names.index(TEXT + function)
    symbols = cubin.symbols(binary)
    number = next(n for n, s in enumerate(symbols) if s.name == function and s["st_shndx"] == home)
    calls = tuple(
        (relocation["r_offset"], symbol.name)
        for section in sections
        if isinstance(section, RelocationSection) and section["sh_info"] == home
        for relocation in section.iter_relocations()
        if (symbol := symbols[relocation["r_info_sym"]])["st_info"]["type"] == "STT_FUNC"
    )
    is_kernel = bool(table.data()[number * _SYMBOL_BYTES + _OTHER] & _ENTRY_POINT)
    return replace(cubin.kernel_code(binary, function), calls=calls), is_kernel
