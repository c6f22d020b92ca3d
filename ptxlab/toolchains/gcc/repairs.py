"""Repairs to the PTX that lto1 writes for a small struct whose machine mode the host has chosen.

x86 gives a struct of 2, 4, 8 or 16 bytes an integer's mode whatever its members and alignment, which nvptx
never does. lto1 trusts that mode, and so writes instructions that cannot run:

    ld.u32 %float, [%p];     ->  ld.b32 %float, [%p];
    mov.u64 %r, {1, 0};      ->  mov.b64 %r, {1, 0};
    st.u64 [%frame+4], %r;   ->  st.u32 [%frame+4], %r; shr.b64 %piece, %r, 32; st.u32 [%frame+8], %piece;
"""

import re
from dataclasses import replace

from ptxlab.ptx import (
    Directive,
    Function,
    Group,
    Instruction,
    Module,
    Name,
    Statement,
    Variable,
    isa,
    parse,
    parse_statements,
)
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains.names import renamed


def repaired(module: Module) -> tuple[Module, tuple[str, ...]]:
    """The module, and a shell comment for each kind of repair that it needed."""
    notes: dict[str, None] = {}

    def function(old: Function) -> Function:
        types = {s.name: s.type for s in old.statements() if isinstance(s, Variable) and s.space == "reg"}
        body: list[Statement] = []
        for statement in old.body or ():
            if isinstance(statement, Instruction) and (repair := _repair(statement, types)):
                body += repair[0]
                notes[f"# ptxlab repairs the PTX: {repair[1]}"] = None
            else:
                body.append(statement)
        return replace(old, body=body)

    return module.replacing([function(old) for old in module.functions]), tuple(notes)


def _repair(access: Instruction, types: dict[str, str]) -> tuple[list[Statement], str] | None:
    if access.mnemonic == "mov.u64" and isinstance(access.operands[1], Group):
        return [replace(access, modifiers=("b64",))], "a move that packs two words becomes untyped"
    address = isa.address(access) if access.opcode in ("ld", "st") else None
    if address is None or not access.modifiers[-1].startswith("u"):
        return None
    value, width = access.operands[access.opcode == "st"], isa.width(access)
    if not isinstance(value, Name):
        return None
    if types.get(value.name, "").startswith("f"):
        bits = replace(access, modifiers=(*access.modifiers[:-1], f"b{8 * width}"))
        return [bits], "an integer access to a float register becomes untyped"
    if access.mnemonic == f"st.u{8 * width}" and address.base == Name("%frame") and address.offset % width:
        piece, bits_held = address.offset & -address.offset, types[value.name][1:]
        store = f"{str(access).partition(access.mnemonic)[0]}st.u{8 * piece}"  # under the same guard
        stores = f"{store} [%frame+{address.offset}], {value}; " + "".join(
            f"shr.b{bits_held} %piece, {value}, {8 * at}; {store} [%frame+{address.offset + at}], %piece; "
            for at in range(piece, width, piece)
        )
        return parse_statements(f"{{ .reg .u{bits_held} %piece; {stores}}}"), "a misaligned store is split"
    return None


def without_aliases(module: Module) -> Module:
    """The host makes one form of a C++ constructor an alias of another, which lto1 may leave undeclared."""
    known = {item.name for item in module.items if isinstance(item, Function)}
    undeclared = {name for function in module.functions for name in symbols.referenced(function)} - known
    # The symbol of a complete object's constructor has C1 where that of a base's has C2; a destructor's, D.
    twins = {name: re.sub(r"(?<=[CD])1(?=[EI])", "2", name) for name in undeclared if name.startswith("_Z")}
    aliases = {name: twin for name, twin in twins.items() if twin in known} | symbols.aliases(module)
    if not aliases:
        return module

    def is_alias(item: Statement) -> bool:
        return isinstance(item, Directive | Function) and (item.name == ".alias" or item.name in aliases)

    return parse(renamed(str(Module([item for item in module.items if not is_alias(item)])), aliases))
