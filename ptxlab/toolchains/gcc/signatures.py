"""Signatures as a host GCC lays them out, read from the DWARF that `-dA` annotates."""

import re
from collections.abc import Iterator

from ptxlab.toolchains.base import Description
from ptxlab.toolchains.debuginfo import ENCODINGS, Entry, is_natural, qualify, signature

# Only the probe sees marks that DWARF keeps: for KERNEL an alignment that no program asks for, and noreturn
# for noinline. A function that truly never returns is as well left a call.
_KERNEL_MARK = 1 << 15
KERNEL_ATTRIBUTE = f"aligned({_KERNEL_MARK})"
_DEBUG_FLAGS = ("-O0", "-g", "-gdwarf-5", "-dA", "-w", "-S", "-fkeep-static-functions")
# -flto stops before code generation, which could not take inline PTX.
PROBE_FLAGS = (
    *_DEBUG_FLAGS, "-flto", f"-DPTXLAB_KERNEL=__attribute__(({KERNEL_ATTRIBUTE}))",
    "-Dnoinline=noreturn", "-D__noinline__=__noreturn__",
    "-DPTXLAB_COUNT(count)=1",  # only an optimising GCC takes a const variable for the length of SHARED
)  # fmt: skip
# Only generated code tells the symbol of a static C++ function.
CXX_PROBE_FLAGS = (*_DEBUG_FLAGS, "-femit-class-debug-always")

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
    entries = list(_entries(assembly, {}))
    functions = [entry for entry in entries if entry.tag == "subprogram" and entry.name]
    return Description(
        {found.name: found for found in map(signature, functions)},
        # GCC lists functions from the last to the first.
        tuple(function.name for function in reversed(functions) if function.align == _KERNEL_MARK),
        frozenset(function.name for function in functions if function.noreturn),
        natural=is_natural(entries),
    )


def describe_cxx(assembly: str) -> Description:
    """The functions in what a compile with CXX_PROBE_FLAGS has written."""
    starts: dict[str, Entry] = {}
    qualify(_entries(assembly, starts))
    labels = re.findall(r"^([^\s:]+):\n(\.LFB\d+):", assembly, re.MULTILINE)
    functions = {symbol: starts[label] for symbol, label in labels if label in starts}
    kernels = [symbol for symbol, function in functions.items() if function.align == _KERNEL_MARK]
    return Description.of_cxx(functions, kernels, "_GLOBAL__sub_I" in assembly)


def _entries(assembly: str, starts: dict[str, Entry]) -> Iterator[Entry]:
    """Every entry in the text. A function keeps only its parameters as children.

    `starts` gets each function that has code, by the label at which that starts.
    """
    parents = set(re.findall(r"end of children of DIE 0x(\w+)", assembly))
    entries: dict[int, Entry] = {}
    types: dict[Entry, int] = {}
    origins: dict[Entry, int] = {}  # the declarations that definitions complete
    stack = [entry := Entry("root")]
    for match in _LINE.finditer(assembly):
        if match["tag"]:
            entries[int(match["offset"], 16)] = entry = Entry(match["tag"], scope=stack[-1])
            if stack[-1].tag != "subprogram" or entry.tag == "formal_parameter":
                stack[-1].children.append(entry)
            if match["offset"] in parents:
                stack.append(stack[-1] if entry.tag == "GNU_formal_parameter_pack" else entry)
        elif not (attribute := match["attribute"]):
            stack.pop()
        elif attribute == "name":
            entry.name = _text(match["note"].removeprefix(": ") or match["data"])
        elif attribute == "noreturn":
            entry.noreturn = True
        elif attribute == "GNU_vector":
            entry.vector = True
        elif attribute == "low_pc" and entry.tag == "subprogram":
            starts[match["data"]] = entry
        elif (value := _number(match["data"] or match["note"].strip(" ()"))) is None:
            continue  # worked out at run time, such as the length of a variable array
        elif attribute in _NUMBERS:
            setattr(entry, _NUMBERS[attribute], value)
        elif attribute == "type":
            types[entry] = value
        elif attribute in ("specification", "abstract_origin"):
            origins[entry] = value
        elif attribute == "encoding":
            entry.kind = _KINDS.get(value, "")
        elif attribute == "data_member_location":
            entry.bit_offset = 8 * value
        elif attribute == "upper_bound":
            entry.count = value + 1
    for entry, offset in types.items():
        entry.type = entries[offset]
    for entry, offset in origins.items():
        while origin := entries.get(offset):
            entry.name, entry.type = entry.name or origin.name, entry.type or origin.type
            entry.align, entry.noreturn = entry.align or origin.align, entry.noreturn or origin.noreturn
            entry.scope, offset = origin.scope, origins.get(origin, 0)
    return iter(entries.values())


def _number(text: str) -> int | None:
    return int(text, 0) if re.fullmatch(r"-?(0x[0-9a-f]+|[1-9]\d*|0)", text) else None


def _text(quoted: str) -> str:
    raw = re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), quoted.strip('"').encode())
    return raw.decode().removesuffix("\\0")
