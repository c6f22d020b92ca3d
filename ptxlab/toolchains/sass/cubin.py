"""The sections, symbols and relocations of a cubin, which is a 64-bit ELF file."""

import hashlib
import struct
from dataclasses import dataclass
from typing import NamedTuple

_SYMBOLS, _RELOCATIONS_WITH_ADDEND, _NO_BITS, _RELOCATIONS = 2, 4, 8, 9
_FUNCTION = 2
_TEXT = ".text."


class _Section(NamedTuple):
    name: str
    kind: int
    link: int
    info: int
    data: bytes


class _Symbol(NamedTuple):
    name: str
    kind: int
    section: int  # 0 where the driver supplies the symbol, as it does vprintf
    value: int


@dataclass(frozen=True)
class KernelCode:
    """A kernel's instructions. ptxas puts a copy of each callee after them: `callees` has their offsets."""

    text: bytes
    callees: tuple[tuple[int, str], ...]
    hash: str


def machine_code(cubin: bytes) -> dict[str, bytes]:
    """The sections that a GPU executes or reads as constants, by name."""
    return dict(sorted((s.name, s.data) for s in _sections(cubin) if _is_machine_code(s)))


def kernel_code(cubin: bytes, kernel: str) -> KernelCode:
    """The code of one kernel, with a hash of it and of the data that it can read.

    A relocation enters the hash as the place that it points to, so no name chosen in the source does.
    """
    sections = _sections(cubin)
    symbols = _symbols(sections)
    # Sections of one kernel end in its name, and those of the whole module do not.
    roles = {
        index: role
        for index, section in enumerate(sections)
        if (role := _role(section, kernel)) is not None and _is_machine_code(section)
    }
    parts = [(role, sections[index].data.hex()) for index, role in roles.items()]
    for table in sections:
        if table.kind in (_RELOCATIONS, _RELOCATIONS_WITH_ADDEND) and table.info in roles:
            layout = "<QII" if table.kind == _RELOCATIONS else "<QIIq"
            for offset, kind, number, *addend in struct.iter_unpack(layout, table.data):
                symbol = symbols[number]
                home = _role(sections[symbol.section], kernel) if symbol.section else symbol.name
                parts.append((roles[table.info], f"{offset} {kind} {home} {symbol.value + sum(addend)}"))
    text = next(index for index, section in enumerate(sections) if section.name == _TEXT + kernel)
    callees = sorted(
        (symbol.value, symbol.name.removeprefix(f"${kernel}$"))
        for symbol in symbols
        if symbol.section == text and symbol.kind == _FUNCTION and symbol.value
    )
    digest = hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:16]
    return KernelCode(sections[text].data, tuple(callees), digest)


def _is_machine_code(section: _Section) -> bool:
    """Constant bank 0 is only room for the parameters."""
    wanted = section.name.startswith((_TEXT, ".nv.constant", ".nv.global.init"))
    return wanted and not section.name.startswith(".nv.constant0")


def _role(section: _Section, kernel: str) -> str | None:
    """A section's name without the kernel's, or None if it belongs to another kernel."""
    if not section.name.startswith((_TEXT, ".nv.constant")):
        return section.name.removesuffix(f".{kernel}")
    role, _, owner = section.name.removeprefix(".nv").removeprefix(".").partition(".")
    return role if owner in ("", kernel) else None


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(b"\0", start)].decode()


def _sections(cubin: bytes) -> list[_Section]:
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    stride, count, names_index = struct.unpack_from("<HHH", cubin, 0x3A)
    headers = [struct.unpack_from("<II16xQQII", cubin, table + stride * index) for index in range(count)]
    names = headers[names_index][2]
    return [
        _Section(
            _string(cubin, names + name), kind, link, info, b"" if kind == _NO_BITS else cubin[at : at + size]
        )
        for name, kind, at, size, link, info in headers
    ]


def _symbols(sections: list[_Section]) -> list[_Symbol]:
    table = next(section for section in sections if section.kind == _SYMBOLS)
    return [
        _Symbol(_string(sections[table.link].data, name), info & 0xF, section, value)
        for name, info, section, value in struct.iter_unpack("<IBxHQ8x", table.data)
    ]
