"""Signatures from debug information, in the DWARF vocabulary that both GCC's and LLVM's are read into."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ptxlab.ptx.types import POINTER_BYTES
from ptxlab.signature import SHORT_FLOATS, CType, Member, Parameter, PointerToConst, Signature

# Debug information omits a function with no body. `void DECLAREDf(__typeof__(f) *) {}` stands for it.
DECLARED = "ptxlab_declared_"
_ALIASES = ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")
_AGGREGATES = {"structure_type": "struct", "class_type": "struct", "union_type": "union"}
_POINTERS = ("pointer_type", "reference_type", "rvalue_reference_type")
_SCOPES = ("namespace", *_AGGREGATES)
_NO_TYPES = ("subprogram", "formal_parameter")
_PARTS = ("member", "inheritance")
# DWARF's DW_ATE_* encodings, by name and by number.
ENCODINGS = {
    "boolean": (2, "bool"), "complex_float": (3, "complex"), "float": (4, "float"), "signed": (5, "int"),
    "signed_char": (6, "int"), "unsigned": (7, "uint"), "unsigned_char": (8, "uint"),
    "UTF": (16, "uint"),
}  # fmt: skip


@dataclass(eq=False)
class Entry:
    """A type, a member, an array's dimension, a function or its parameter. `tag` lacks its DW_TAG_."""

    tag: str
    name: str = ""
    type: Entry | None = None
    children: list[Entry] = field(default_factory=list)
    size: int = 0  # bytes
    kind: str = ""  # a base type's, as in CType
    bit_offset: int = 0
    bits: int = 0  # a bit-field's width
    count: int = 0  # a dimension's length
    align: int = 0
    noreturn: bool = False
    vector: bool = False
    scope: Entry | None = None  # what it is declared in


def qualify(entries: Iterable[Entry]) -> None:
    """Give C++ types the names that they have from outside their namespaces and classes."""

    def scopes(entry: Entry) -> list[str]:
        outer = entry.scope
        return [*scopes(outer), outer.name] if outer and outer.tag in _SCOPES else []

    named = [entry for entry in entries if entry.name and entry.tag in ("typedef", *_AGGREGATES)]
    for entry, name in [(e, "::".join(filter(None, [*scopes(e), e.name]))) for e in named]:
        entry.name = name


def cxx_signature(function: Entry, symbol: str) -> Signature:
    """Under its symbol, with each aggregate as aligned as its members ask, and each name used once."""
    parameters = [child for child in function.children if child.tag == "formal_parameter"]
    uses, result = Counter(parameter.name for parameter in parameters), function.type
    described = [
        _parameter(f"{p.name}{at}" if p.name and uses[p.name] > 1 else p.name, p.type, p.align, natural=True)
        for at, p in enumerate(parameters)
    ]
    returns = result and _unaliased(result)[-1].tag not in ("unspecified_type", *_ALIASES)
    return Signature(symbol, tuple(described), _parameter("", result, 0, natural=True) if returns else None)


def takes_an_object(function: Entry) -> bool:
    """Whether a parameter has a destructor. Its caller then sees what is done to it, as with a reference."""
    types = (_unaliased(child.type)[-1] for child in function.children if child.type)
    return any(member.name.startswith("~") for type in types for member in type.children)


def is_natural(entries: Iterable[Entry]) -> bool:
    """Whether no type of a unit is a vector, is atomic or asks for an alignment."""
    return not any(
        e.vector or e.tag == "atomic_type" or (e.align and e.tag not in _NO_TYPES) for e in entries
    )


def _alignment(entry: Entry | None) -> int:
    if entry is None:
        return 1
    if entry.tag in _AGGREGATES:
        return max([1, entry.align, *(_alignment(child) for child in entry.children if child.tag in _PARTS)])
    if entry.align or entry.tag in _POINTERS:
        return entry.align or POINTER_BYTES
    return (
        _alignment(entry.type) if entry.type else max(1, entry.size // (2 if entry.kind == "complex" else 1))
    )


def signature(function: Entry) -> Signature:
    """A function's signature, with each aggregate's alignment as its parameter's entry states it."""
    name = function.name.removeprefix(DECLARED)
    if name != function.name:
        pointer = function.children[0].type
        function = _unaliased(pointer and pointer.type)[-1]
    parameters = [child for child in function.children if child.tag == "formal_parameter"]
    result = _parameter("", function.type, 0) if function.type else None
    return Signature(name, tuple(_parameter(p.name, p.type, p.align) for p in parameters), result)


def _unaliased(entry: Entry | None) -> list[Entry]:
    """An entry, and each that stands behind it as far as the type itself."""
    if entry is None:
        return []
    return [entry, *(_unaliased(entry.type) if entry.tag in _ALIASES else ())]


def _parameter(name: str, entry: Entry | None, align: int, natural: bool = False) -> Parameter:
    type, chain = c_type(entry), _unaliased(entry)
    if type.element and type.element.kind in ("int", "uint", "bool", "float", "bfloat", "pointer"):
        stated = [alias.align for alias in _unaliased(chain[-1].type) if alias.align]
        align = min([type.element.size, *stated])
    elif natural and type.element and type.element.is_aggregate and type.element.size:
        align = _alignment(chain[-1].type)
    elif not type.is_aggregate:
        align = 0
    elif natural:
        align = align or _alignment(entry)
    qualifiers = {alias.tag for alias in chain}
    restrict = "restrict_type" in qualifiers and not _is_volatile(chain[-1].type)
    return Parameter(name, type, "const_type" in qualifiers, align, restrict)


def _is_const(entry: Entry | None) -> bool:
    """Whether a type is const. An array is where its elements are."""
    return any(
        e.tag == "const_type" or (e.tag == "array_type" and _is_const(e.type)) for e in _unaliased(entry)
    )


def _is_volatile(entry: Entry | None) -> bool:
    """Whether any part of an object is volatile or atomic. What it points to is no part of it."""
    if entry is None or entry.tag in _POINTERS:
        return False
    return entry.tag in ("volatile_type", "atomic_type") or any(
        map(_is_volatile, [entry.type, *(child for child in entry.children if child.tag in _PARTS)])
    )


def c_type(entry: Entry | None, alias: str = "", within: tuple[Entry, ...] = ()) -> CType:
    """`within` holds the aggregates being described, so that a list's link does not list them again."""
    if entry is None:
        return CType("opaque", name="void")
    if entry.tag in _ALIASES or (entry.tag == "enumeration_type" and entry.type):
        return c_type(entry.type, alias or (entry.name if entry.tag == "typedef" else ""), within)
    if entry.tag in _POINTERS:
        pointer = PointerToConst if _is_const(entry.type) else CType
        target = next(reversed(_unaliased(entry.type)), None)
        if target and target.name.startswith("std::basic_"):  # a stream reaches most of the library
            within = (*within, target)
        return pointer("pointer", POINTER_BYTES, alias, c_type(entry.type, "", within))
    if entry.tag == "array_type":
        type = c_type(entry.type, "", within)
        for dimension in reversed(entry.children):
            type = CType("array", type.size * dimension.count, "", type, dimension.count)
        return type
    if entry.name in SHORT_FLOATS:
        return CType(SHORT_FLOATS[entry.name], entry.size, entry.name)
    if kind := _AGGREGATES.get(entry.tag):
        members = () if entry in within else tuple(_members(entry, 0, (*within, entry)))
        return CType(kind, entry.size, alias or (entry.name and f"{kind} {entry.name}"), members=members)
    kind = "bfloat" if entry.name == "__bf16" else entry.kind  # DWARF has one encoding for all floats
    return CType(kind or "opaque", entry.size, alias or entry.name)


def _members(aggregate: Entry, start: int, within: tuple[Entry, ...]) -> Iterator[Member]:
    """Those of its base classes too, as if they were its own."""
    for child in aggregate.children:
        if child.tag == "inheritance":
            yield from _members(_unaliased(child.type)[-1], start + child.bit_offset, within)
        elif child.tag == "member":
            yield Member(child.name, c_type(child.type, "", within), start + child.bit_offset, child.bits)
