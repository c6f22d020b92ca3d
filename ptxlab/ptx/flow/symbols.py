"""Which of a module's functions and variables refer to which."""

from collections.abc import Iterable

from ptxlab.ptx import isa
from ptxlab.ptx.syntax.operands import names
from ptxlab.ptx.syntax.tree import Directive, Function, Instruction, Module, Statement, Targets, Variable


def referenced(item: Statement) -> set[str]:
    """The names that a function, variable or statement mentions, its own registers among them."""
    if isinstance(item, Function):
        return {name for statement in item.statements() for name in _named(statement)}
    return set(_named(item))


def _named(item: Statement) -> Iterable[str]:
    if isinstance(item, Instruction):
        return isa.mentions(item)
    if isinstance(item, Variable) and item.initialiser:
        return [name.name for name in names(item.initialiser)]
    return item.names if isinstance(item, Targets) else ()


def aliases(module: Module) -> dict[str, str]:
    """The function behind each `.alias`."""
    listed = (i.text for i in module.items if isinstance(i, Directive) and i.name == ".alias")
    return dict(text.replace(",", " ").replace(";", " ").split() for text in listed)


def references(module: Module) -> dict[str, set[str]]:
    """For each function and variable of a module, the others that it calls or takes the address of."""
    items = [item for item in module.items if isinstance(item, Function | Variable)]
    graph: dict[str, set[str]] = {item.name: set() for item in items}
    for item in items:
        statements = item.statements() if isinstance(item, Function) else [item]
        graph[item.name].update(name for s in statements for name in _named(s) if name in graph)
    for alias, function in aliases(module).items():
        graph.setdefault(alias, set()).add(function)
    return graph


def reachable(graph: dict[str, set[str]], roots: Iterable[str]) -> set[str]:
    """`roots` and all that they lead to in a graph of `references`."""
    found = set(roots)
    pending = list(found)
    while pending:
        new = graph.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found
