"""A kernel's machine code in a cubin that nvlink made, where each function has a section of its own."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from elftools.elf.relocation import RelocationSection

from ptxlab.files import digest
from ptxlab.toolchains.sass import cubin
from ptxlab.toolchains.sass.cubin import INSTRUCTION_BYTES, TEXT, KernelCode
from ptxlab.toolchains.sass.sections import OWN_ROUTINES

# .nv.info is a list of attributes. One of the format with a length gives a symbol's number and its frame.
_WITH_LENGTH, _FRAME_SIZE = 4, 0x11


@dataclass(frozen=True)
class Split:
    """`own` lays the user's functions end to end. `runtime` has the length of each other that it reaches."""

    own: KernelCode
    functions: tuple[str, ...]
    runtime: dict[int, int]  # instructions, by the number of the function's section
    stack_bytes: int  # the frames along the deepest chain of the user's functions, without recursion


class LinkedCubin:
    def __init__(self, binary: bytes) -> None:
        sections, self._symbols = cubin.sections(binary), cubin.symbols(binary)
        self._names = {
            n: s.name.removeprefix(TEXT) for n, s in enumerate(sections) if s.name.startswith(TEXT)
        }
        self._code = {number: cubin.without_padding(sections[number].data()) for number in self._names}
        self._data = [data for name, data in cubin.machine_code(binary).items() if not name.startswith(TEXT)]
        frames = _frames(next(section.data() for section in sections if section.name == ".nv.info"))
        self._frames = {self._symbols[symbol]["st_shndx"]: size for symbol, size in frames}
        self._relocations: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for table in sections:
            if isinstance(table, RelocationSection) and "debug" not in table.name:
                entries = [(entry["r_offset"], entry["r_info_sym"]) for entry in table.iter_relocations()]
                self._relocations[table["sh_info"]] += sorted(entries)

    def split(self, kernel: str, users: Collection[str]) -> Split:
        """`users` names the user's functions. What ptxas adds for them, such as division, is theirs."""
        start = next(number for number, name in self._names.items() if name == kernel)
        reached = self._reached([start], self._names.keys())
        routines = [number for number in reached if self._names[number].startswith(OWN_ROUTINES)]
        own = self._reached([number for number in reached if self._names[number] in users], routines)
        text, callees, calls = b"", [], list[tuple[int, str]]()
        for number in own:
            text = _without_last_loop(text)
            callees.append((len(text), self._names[number]))
            calls += [(len(text) + at, self._symbols[to].name) for at, to in self._relocations[number]]
            text += self._code[number]
        targets = [[reached.index(target) for target in self._named_by(number)] for number in reached]
        hashed = digest(*(self._code[number] for number in reached), targets, *self._data)[:16]
        others = {
            n: len(_without_last_loop(self._code[n])) // INSTRUCTION_BYTES for n in reached if n not in own
        }
        code = KernelCode(text, tuple(callees[1:]), hashed, tuple(calls))
        return Split(code, tuple(name for _, name in callees), others, self._deepest(start, own, {}))

    def _deepest(self, function: int, allowed: Collection[int], known: dict[int, int]) -> int:
        if function not in known:
            known[function] = 0
            below = (self._deepest(n, allowed, known) for n in self._named_by(function) if n in allowed)
            known[function] = self._frames.get(function, 0) + max(below, default=0)
        return known[function]

    def _reached(self, starts: Iterable[int], allowed: Collection[int]) -> list[int]:
        found = list(starts)
        for number in found:
            found += [n for n in dict.fromkeys(self._named_by(number)) if n in allowed and n not in found]
        return found

    def _named_by(self, function: int) -> list[int]:
        """The functions that one calls or takes the address of, also through a table such as a vtable."""
        found, pending = [], [symbol for _, symbol in self._relocations[function]]
        for index in pending:
            symbol = self._symbols[index]
            home, start = symbol["st_shndx"], symbol["st_value"]
            if home in self._names:
                found.append(home)
            else:
                inside = (to for at, to in self._relocations[home] if start <= at < start + symbol["st_size"])
                pending += [to for to in inside if to not in pending]
        return found


def _frames(attributes: bytes) -> Iterator[tuple[int, int]]:
    place = 0
    while place < len(attributes):
        form, kind, length = struct.unpack_from("<BBH", attributes, place)
        if (form, kind) == (_WITH_LENGTH, _FRAME_SIZE):
            yield struct.unpack_from("<II", attributes, place + 4)
        place += 4 + (length if form == _WITH_LENGTH else 0)


def _without_last_loop(text: bytes) -> bytes:
    """ptxas closes each section with a branch to itself. A kernel's listing has one, at its end."""
    return text[:-INSTRUCTION_BYTES] if cubin.ends_with(text, cubin.BRA) else text
