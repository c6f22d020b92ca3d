"""The variables of SHARED and DYNAMIC_SHARED, as GCC's back end writes them when it knows their space.

The offload route's host compiler drops `__attribute__((shared))`, so they come out in global memory. No
route can declare an array of unknown size, so the dynamic one comes out with a nominal size.
"""

from dataclasses import replace

from ptxlab.ptx import Instruction, Module, Statement, Variable
from ptxlab.ptx.flow import symbols

_PREFIX = "ptxlab_shared_"


def in_shared_memory(module: Module) -> Module:
    def declared(item: Statement) -> Statement:
        if not (isinstance(item, Variable) and item.name.startswith(_PREFIX)):
            return item
        shape = (None,) if item.linkage == "extern" else item.shape
        return replace(item, space="shared", shape=shape, initialiser=None)

    def used(statement: Statement) -> Statement:
        if isinstance(statement, Instruction) and symbols.referenced(statement) & names:
            modifiers = tuple("shared" if word == "global" else word for word in statement.modifiers)
            return replace(statement, modifiers=modifiers)
        return statement

    names = {variable.name for variable in module.variables if variable.name.startswith(_PREFIX)}
    if not names:
        return module
    functions = [
        replace(function, body=list(map(used, function.body or ()))) for function in module.functions
    ]
    return Module(list(map(declared, module.replacing(functions).items)))
