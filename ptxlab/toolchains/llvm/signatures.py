"""Signatures as clang lays them out, read from the debug metadata of unoptimised LLVM IR."""

import re

from ptxlab.toolchains.base import Description
from ptxlab.toolchains.debuginfo import ENCODINGS, Entry, is_natural, qualify, signature
from ptxlab.toolchains.llvm.ir import Definition, definitions, unquoted

_NODE = re.compile(r"^!(\d+) = (?:distinct )?!(\w*)[({](.*)[)}]$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')
_TAGS = {
    "DIBasicType": "base_type", "DISubprogram": "subprogram", "DILocalVariable": "formal_parameter",
    "DINamespace": "namespace",
}  # fmt: skip


def describe(ir: str) -> Description:
    """The defined functions of C. Only the alignments of aggregates passed by value are in the IR."""
    functions, entries = _functions(ir)
    described = [(signature(function), definition) for function, definition in functions]
    return Description(
        {found.name: found for found, _ in described},
        tuple(found.name for found, definition in described if definition.is_kernel),
        frozenset(found.name for found, definition in described if "noinline" in definition.attributes),
        natural=is_natural(entries),
    )


def describe_cxx(ir: str) -> Description:
    functions, entries = _functions(ir)
    qualify(entries)
    for function, definition in functions:
        function.noreturn = "noinline" in definition.attributes
    kernels = [definition.name for _, definition in functions if definition.is_kernel]
    by_symbol = {definition.name: function for function, definition in functions}
    return Description.of_cxx(by_symbol, kernels, "@llvm.global_ctors" in ir)


def _functions(ir: str) -> tuple[list[tuple[Entry, Definition]], list[Entry]]:
    """Each defined function with its parameters as children, and every entry of the debug information."""
    nodes = {f"!{n}": (kind, text) for n, kind, text in _NODE.findall(ir) if kind != "DILocation"}
    lists = {key: text.split(", ") for key, (kind, text) in nodes.items() if not kind}
    fields = {key: dict(_FIELD.findall(text)) for key, (kind, text) in nodes.items() if kind}
    entries = {key: _entry(nodes[key][0], given) for key, given in fields.items()}
    parameters: dict[str, dict[int, Entry]] = {}
    for key, given in fields.items():
        entry = entries[key]
        entry.type = entries.get(given.get("baseType") or given.get("type", ""))
        entry.scope = entries.get(given.get("scope", ""))
        entry.children = [entries[k] for k in lists.get(given.get("elements", ""), ()) if k in entries]
        if given.get("types") in lists:  # a function's type; that of a sanitiser's check is null
            result, *arguments = (entries.get(k) for k in lists[given["types"]])
            entry.type, entry.children = result, [Entry("formal_parameter", type=t) for t in arguments if t]
        if "arg" in given:
            parameters.setdefault(given["scope"], {})[int(given["arg"])] = entry
    functions = []
    for definition in definitions(ir):
        if definition.debug_node in entries:
            function = entries[definition.debug_node]
            function.type = entries[fields[definition.debug_node]["type"]].type
            function.children = [p for _, p in sorted(parameters.get(definition.debug_node, {}).items())]
            alignments = {parameter.name: parameter.align for parameter in definition.parameters}
            for parameter in function.children:
                parameter.align = alignments.get(parameter.name, 0)
            functions.append((function, definition))
    return functions, list(entries.values())


def _entry(kind: str, given: dict[str, str]) -> Entry:
    def number(name: str) -> int:
        return int(given[name]) if given.get(name, "").isdecimal() else 0

    tag = _TAGS.get(kind) or given.get("tag", kind).removeprefix("DW_TAG_")
    return Entry(
        tag="variable" if tag == "member" and "DIFlagStaticMember" in given.get("flags", "") else tag,
        name=unquoted(given.get("name", "")),
        size=number("size") // 8,
        kind=ENCODINGS.get(given.get("encoding", "").removeprefix("DW_ATE_"), (0, ""))[1],
        bit_offset=number("offset"),
        bits=number("size") if "DIFlagBitField" in given.get("flags", "") else 0,
        count=number("count"),
        align=number("align") // 8,
        vector="DIFlagVector" in given.get("flags", ""),
    )
