"""Signatures as a host GCC lays them out, read from the DWARF that `-dA` annotates."""

import re
from collections.abc import Iterator

from ptxlab.toolchains.base import Description
from ptxlab.toolchains.debuginfo import ENCODINGS, Entry, signature

# Only the probe sees marks that DWARF keeps: for KERNEL an alignment that no program asks for, and noreturn
# for noinline. A function that truly never returns is as well left a call.
_KERNEL_MARK = 1 << 15
# -flto stops before code generation, which could not take inline PTX.
PROBE_FLAGS = (
    "-O0", "-g", "-gdwarf-5", "-dA", "-w", "-flto", "-S", "-fkeep-static-functions",
    f"-DPTXLAB_KERNEL=__attribute__((aligned({_KERNEL_MARK})))",
    "-Dnoinline=noreturn", "-D__noinline__=__noreturn__",
    "-DPTXLAB_COUNT(count)=1",  # only an optimising GCC takes a const variable for the length of SHARED
)  # fmt: skip

_LINE = re.compile(
    r"\(DIE \(0x(?P<offset>\w+)\) DW_TAG_(?P<tag>\w+)\)$"
    r'|^\t(?:\.\w+\s+(?P<data>"[^"\n]*"|\S+))?\s*(?:#|//) DW_AT_(?P<attribute>\w+)(?P<note>.*)'
    r"|end of children of DIE",
    re.MULTILINE,
)
_KINDS = dict(ENCODINGS.values())
_NUMBERS = {
    "byte_size": "size", "bit_size": "bits", "data_bit_offset": "bit_offset", "alignment": "align",
    "count": "count",
}  # fmt: skip


def describe(assembly: str) -> Description:
    """The functions in what a compile with PROBE_FLAGS has written."""
    functions = [entry for entry in _entries(assembly) if entry.tag == "subprogram" and entry.name]
    return Description(
        {found.name: found for found in map(signature, functions)},
        # GCC lists functions from the last to the first.
        tuple(function.name for function in reversed(functions) if function.align == _KERNEL_MARK),
        frozenset(function.name for function in functions if function.noreturn),
    )


def _entries(assembly: str) -> Iterator[Entry]:
    """Every entry in the text. A function keeps only its parameters as children."""
    parents = set(re.findall(r"end of children of DIE 0x(\w+)", assembly))
    entries: dict[int, Entry] = {}
    types: dict[Entry, int] = {}
    stack = [entry := Entry("root")]
    for match in _LINE.finditer(assembly):
        if match["tag"]:
            entries[int(match["offset"], 16)] = entry = Entry(match["tag"])
            if stack[-1].tag != "subprogram" or entry.tag == "formal_parameter":
                stack[-1].children.append(entry)
            if match["offset"] in parents:
                stack.append(entry)
        elif not (attribute := match["attribute"]):
            stack.pop()
        elif attribute == "name":
            entry.name = _text(match["note"].removeprefix(": ") or match["data"])
        elif attribute == "noreturn":
            entry.noreturn = True
        elif (value := _number(match["data"] or match["note"].strip(" ()"))) is None:
            continue  # worked out at run time, such as the length of a variable array
        elif attribute in _NUMBERS:
            setattr(entry, _NUMBERS[attribute], value)
        elif attribute == "type":
            types[entry] = value
        elif attribute == "encoding":
            entry.kind = _KINDS.get(value, "")
        elif attribute == "data_member_location":
            entry.bit_offset = 8 * value
        elif attribute == "upper_bound":
            entry.count = value + 1
    for entry, offset in types.items():
        entry.type = entries[offset]
    return iter(entries.values())


def _number(text: str) -> int | None:
    return int(text, 0) if re.fullmatch(r"-?(0x[0-9a-f]+|[1-9]\d*|0)", text) else None


def _text(quoted: str) -> str:
    raw = re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), quoted.strip('"').encode())
    return raw.decode().removesuffix("\\0")
