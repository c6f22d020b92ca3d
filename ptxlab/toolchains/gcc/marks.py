"""What GCC's front ends cannot be told, marked in the source and then carried out in the PTX.

The offload route's host compiler drops `__attribute__((shared))`, so shared variables come out in global
memory, as `__constant__` ones do by both routes. Moved, they are as GCC's back end writes them when it knows
their space. No route can declare an array of unknown size, so a dynamic one comes out with a nominal size.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from ptxlab.ptx import Comment, Directive, Function, Instruction, Module, Statement, Variable
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains.names import source_name

SHARED = "ptxlab_shared_"  # part of a variable's symbol
BOUNDS = "ptxlab_launch_bounds"  # a comment in a kernel, followed by threads + blocks * 65536
_GUARD = "_ZGV"  # the symbol of the flag that says whether a static variable's constructor has run


def in_their_spaces(module: Module, constants: Collection[str] = ()) -> Module:
    """`constants` holds the names of variables as the source has them."""

    def declared(item: Statement) -> Statement:
        if not (isinstance(item, Variable) and item.name in spaces):
            return item
        if spaces[item.name] == "const":
            return replace(item, space="const")
        if item.linkage == "extern":
            return replace(item, space="shared", shape=(None,))
        return replace(item, space="shared", linkage=None, initialiser=None)

    def used(statement: Statement) -> Statement:
        if isinstance(statement, Instruction) and (named := symbols.referenced(statement) & spaces.keys()):
            modifiers = (spaces[min(named)] if word == "global" else word for word in statement.modifiers)
            return replace(statement, modifiers=tuple(modifiers))
        return statement

    names = [variable.name for variable in module.variables]
    spaces = {name: "shared" for name in names if SHARED in name and not name.startswith(_GUARD)}
    spaces |= {name: "const" for name in names if constants and source_name(name) in constants}
    if not spaces:
        return module
    functions = [
        replace(function, body=list(map(used, function.body or ()))) for function in module.functions
    ]
    return Module(list(map(declared, module.replacing(functions).items)))


def with_bounds(kernel: Function) -> Function:
    """The kernel with the directives that `__launch_bounds__` stands for."""
    for statement in kernel.body or ():
        if isinstance(statement, Comment) and (found := re.search(rf"{BOUNDS} (\d+)", statement.text)):
            blocks, threads = divmod(int(found[1]), 1 << 16)
            asked = {".maxntid": threads and f"{threads}, 1, 1", ".minnctapersm": blocks}
            directives = [Directive(name, str(value)) for name, value in asked.items() if value]
            return replace(kernel, directives=[*kernel.directives, *directives])
    return kernel


def with_untyped_operands(function: Function) -> Function:
    """Inline PTX with untyped registers, as NVIDIA's compiler gives it.

    GCC's registers are typed. Those cannot hold a 16-bit float, and where an operand is another value's bits,
    GCC writes that value's register, whose type the instruction then refuses.
    """
    operands, is_inline = set[str](), False
    for statement in function.statements():
        if isinstance(statement, Comment) and "APP" in statement.text:
            is_inline = "#NO_APP" not in statement.text
        elif is_inline and isinstance(statement, Instruction):
            operands.update(re.findall(r"%\w+", str(statement)))

    def untyped(statement: Statement) -> Statement:
        if isinstance(statement, Variable) and statement.name in operands and statement.type != "pred":
            return replace(statement, type=f"b{statement.type[1:]}")
        return statement

    return replace(function, body=list(map(untyped, function.body or ())))
