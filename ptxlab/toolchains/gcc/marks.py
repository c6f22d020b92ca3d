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
_SHORT_FLOAT = re.compile(r"(?:b?f16|tf32|e\dm\d)(?:x2)?")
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


def with_untyped_halves(function: Function) -> Function:
    """PTX keeps a 16-bit float in an untyped register, and GCC gives inline PTX only typed ones."""
    short = (i for i in function.instructions() if any(map(_SHORT_FLOAT.fullmatch, i.modifiers)))
    holders = {name for instruction in short for name in re.findall(r"%\w+", str(instruction))}

    def untyped(statement: Statement) -> Statement:
        if isinstance(statement, Variable) and statement.name in holders and statement.type in ("u16", "u32"):
            return replace(statement, type=f"b{statement.type[1:]}")
        return statement

    return replace(function, body=list(map(untyped, function.body or ()))) if holders else function
