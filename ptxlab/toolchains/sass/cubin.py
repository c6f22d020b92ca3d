"""The machine code in a cubin, which is a 64-bit ELF file."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Section, Symbol, SymbolTableSection

TEXT = ".text."
INSTRUCTION_BYTES = 16  # on every architecture since sm_70
# The low twelve bits of an instruction are its opcode.
_OPCODE, _NOP, BRA = 0xFFF, 0x918, 0x947


@dataclass(frozen=True)
class KernelCode:
    """A kernel's instructions. ptxas puts a copy of each callee after them: `callees` has their offsets.

    Relocatable code leaves the targets of its calls blank, and `calls` names them by the call's offset.
    """

    text: bytes
    callees: tuple[tuple[int, str], ...]
    hash: str
    calls: tuple[tuple[int, str], ...] = ()

    @property
    def length(self) -> int:
        """The instructions that its listing would have."""
        return len(without_padding(self.text)) // INSTRUCTION_BYTES


def ends_with(text: bytes, opcode: int) -> bool:
    return bool(text) and int.from_bytes(text[-INSTRUCTION_BYTES:][:2], "little") & _OPCODE == opcode


def without_padding(text: bytes) -> bytes:
    while ends_with(text, _NOP):
        text = text[:-INSTRUCTION_BYTES]
    return text


@lru_cache(maxsize=1)
def sections(cubin: bytes) -> list[Section]:
    return list(ELFFile(BytesIO(cubin)).iter_sections())


@lru_cache(maxsize=1)
def symbols(cubin: bytes) -> list[Symbol]:
    return list(next(s for s in sections(cubin) if isinstance(s, SymbolTableSection)).iter_symbols())


def machine_code(cubin: bytes) -> dict[str, bytes]:
    """The sections that a GPU executes or reads as constants, by name."""
    return dict(sorted((s.name, s.data()) for s in sections(cubin) if _is_machine_code(s.name)))


def kernel_code(cubin: bytes, kernel: str) -> KernelCode:
    """The code of one kernel, with a hash of it and of the data that it can read.

    A relocation enters the hash as the place that it points to, so no name chosen in the source does.
    """
    found, named = sections(cubin), symbols(cubin)
    names = [section.name for section in found]
    # Sections of one kernel end in its name, and those of the whole module do not.
    roles = {
        n: role for n, name in enumerate(names) if _is_machine_code(name) and (role := _role(name, kernel))
    }
    parts = [(role, found[index].data().hex()) for index, role in roles.items()]
    for table in found:
        if isinstance(table, RelocationSection) and table["sh_info"] in roles:
            for entry in (relocation.entry for relocation in table.iter_relocations()):
                symbol = named[entry.r_info_sym]
                # The driver places what is undefined, as vprintf is, or common, as clang's locks are.
                is_drivers = isinstance(symbol["st_shndx"], str)
                home = symbol.name if is_drivers else _role(names[symbol["st_shndx"]], kernel)
                place = symbol["st_value"] + entry.get("r_addend", 0)
                parts.append(
                    (roles[table["sh_info"]], f"{entry.r_offset} {entry.r_info_type} {home} {place}")
                )
    text = names.index(TEXT + kernel)
    callees = sorted(
        (symbol["st_value"], symbol.name.removeprefix(f"${kernel}$"))
        for symbol in named
        if symbol["st_shndx"] == text and symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_value"]
    )
    digest = hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:16]
    return KernelCode(found[text].data(), tuple(callees), digest)


def _is_machine_code(section: str) -> bool:
    """Constant bank 0 is only room for the parameters."""
    wanted = section.startswith((TEXT, ".nv.constant", ".nv.global.init"))
    return wanted and not section.startswith(".nv.constant0")


def _role(section: str, kernel: str) -> str | None:
    """A section's name without the kernel's, or None if it belongs to another kernel."""
    if not section.startswith((TEXT, ".nv.constant")):
        return section.removesuffix(f".{kernel}")
    role, _, owner = section.removeprefix(".nv").removeprefix(".").partition(".")
    return role if owner in ("", kernel) else None
