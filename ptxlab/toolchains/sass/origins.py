"""The line of PTX that each machine instruction came from.

`ptxas -lineinfo` writes this as a DWARF 2 line program, and makes the same machine code as without. The
program is run here because pyelftools takes a tenth of ptxas's own time over it.
"""

from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise

from elftools.elf.relocation import RelocationSection

from ptxlab.toolchains.sass import cubin
from ptxlab.toolchains.sass.cubin import INSTRUCTION_BYTES, TEXT

_TABLE = ".nv_debug_line_sass"
_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _CONST_ADD_PC = 0, 1, 2, 3, 8
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_BEFORE_HEADER = 6  # the bytes of the table's length and version


def ptx_lines(binary: bytes) -> dict[str, tuple[int, ...]]:
    """For each section of code, by its function's name, the line of each instruction, or 0 for none.

    The cubin is what one run of ptxas wrote, whole or relocatable. A prologue has the line of its function's
    opening brace, and a routine that ptxas adds, such as division, has that of whatever precedes it.
    """
    sections = cubin.sections(binary)
    named = {section.name: section for section in sections}
    lines = {
        name: [0] * (section.data_size // INSTRUCTION_BYTES)
        for name, section in named.items()
        if name.startswith(TEXT)
    }
    starts = {}
    for table in (s for s in sections if isinstance(s, RelocationSection) and s.name.endswith(_TABLE)):
        for entry in (relocation.entry for relocation in table.iter_relocations()):
            symbol = cubin.symbols(binary)[entry.r_info_sym]
            home = sections[symbol["st_shndx"]].name
            starts[entry.r_offset] = home, symbol["st_value"] + entry.get("r_addend", 0)
    for relocated, rows in _sequences(named[_TABLE].data()) if starts else ():
        home, start = starts[relocated]
        for (address, line), (end, _) in pairwise(rows):
            first, last = (start + address) // INSTRUCTION_BYTES, (start + end) // INSTRUCTION_BYTES
            lines[home][first:last] = [line] * (last - first)
    return {name.removeprefix(TEXT): tuple(own) for name, own in lines.items()}


def _sequences(table: bytes) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """For each run of code, where in the table its first address stands, and its (address, line) rows."""
    stream = BytesIO(table)
    stream.seek(_BEFORE_HEADER)
    header = stream.read(int.from_bytes(stream.read(4), "little"))
    step, _, line_base, line_range, first_special = header[:5]
    line_base -= 256 if line_base > 127 else 0
    relocated, address, line, rows = 0, 0, 1, list[tuple[int, int]]()
    for (opcode,) in iter(lambda: stream.read(1), b""):
        if opcode >= first_special:
            ahead, down = divmod(opcode - first_special, line_range)
            address, line = address + ahead * step, line + line_base + down
            rows.append((address, line))
        elif opcode == _COPY:
            rows.append((address, line))
        elif opcode == _ADVANCE_PC:
            address += _number(stream) * step
        elif opcode == _ADVANCE_LINE:
            line += _number(stream, signed=True)
        elif opcode == _CONST_ADD_PC:
            address += (255 - first_special) // line_range * step
        elif opcode == _EXTENDED:
            kind, *operand = stream.read(_number(stream))
            if kind == _SET_ADDRESS:
                relocated, address = stream.tell() - len(operand), int.from_bytes(operand, "little")
            elif kind == _END_SEQUENCE:
                yield relocated, [*rows, (address, line)]
                line, rows = 1, []
        else:
            for _ in range(header[4 + opcode]):
                _number(stream)


def _number(stream: BytesIO, signed: bool = False) -> int:
    """The next LEB128 number."""
    value, shift, byte = 0, 0, 0x80
    while byte & 0x80:
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        shift += 7
    return value - (1 << shift) if signed and byte & 0x40 else value
