"""Making a compiler's PTX a whole program that ptxas accepts."""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ptxlab.errors import CompileError, Unsupported
from ptxlab.ptx import Block, Comment, Function, Module, Statement, Variable
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains.base import Linked, Unit
from ptxlab.toolchains.link import libm, runtime
from ptxlab.toolchains.link.library import Library, definitions
from ptxlab.toolchains.numba import functions as numba_functions
from ptxlab.toolchains.nvidia import libraries as nvidia

# The driver supplies these.
_SYSTEM_CALLS = frozenset({"vprintf", "malloc", "free", "__assertfail"})
_SHARED_PREFIX = "ptxlab_shared_"


def link(unit: Unit, module: Module) -> Linked:
    """What the kernel can reach, declared before use, with the functions that it needs from libraries."""
    kernel = unit.signature.name
    module = _hoist_shared(module)
    graph = symbols.references(module)
    used = symbols.reachable(graph, [kernel, *symbols.aliases(module)])
    defined = {function.name for function in module.functions} | symbols.aliases(module).keys()
    external = {p.name: p for p in module.prototypes if p.name in used - defined}
    origins = []
    for library in _libraries(unit, external):
        found = sorted(library.origins.keys() & external.keys())
        for name in found:
            _check_call(external.pop(name), library.module.function(name), library.origins[name])
        needed = symbols.reachable(library.references, found)
        items = [item for item in definitions(library.module) if item.name in needed]
        module = Module([*module.items, *items]).requiring(library.version) if found else module
        graph |= {name: library.references[name] for name in needed}
        used |= needed
        defined |= {item.name for item in items}
        external |= {p.name: p for p in library.module.prototypes if p.name in needed - defined}
        origins += [library.origins[name] for name in found]
    if missing := sorted(external.keys() - _SYSTEM_CALLS):
        raise CompileError(f"{kernel} calls {', '.join(missing)}, which nothing defines")
    functions = [function for function in module.functions if function.name in used]
    # GCC declares variables and library functions after their use, which ptxas rejects.
    prototypes = [replace(f, body=None) for f in functions if not f.is_kernel]
    prototypes += [p for p in module.prototypes if p.name in symbols.aliases(module)]
    variables = _in_order({v.name: v for v in module.variables if v.name in used}, graph)
    start = next(n for n, item in enumerate(module.items) if isinstance(item, Function | Variable))
    head = [item for item in module.items[:start] if not _is_marker(item)]
    tail = [item for item in module.items[start:] if not isinstance(item, Function | Variable | Comment)]
    linked = Module([*head, *external.values(), *prototypes, *variables, *functions, *tail])
    return Linked(linked, tuple(dict.fromkeys(origins)))


def _libraries(unit: Unit, wanted: dict[str, Function]) -> Iterator[Library]:
    """Those that can supply something still `wanted`, which changes as they do."""
    if wanted:
        yield from numba_functions.libraries(unit, set(wanted))
    if wanted.keys() & runtime.names():
        yield runtime.arithmetic(unit.toolchain)
    if wanted.keys() & libm.names():
        unit.extra_includes.add(nvidia.NVRTC.find())
        yield libm.library()
    if wanted:
        yield from map(runtime.written, ("string.ptx", "heap.ptx"))


def _check_call(declared: Function, defined: Function, origin: str) -> None:
    """The same C prototype is not always the same PTX one: GCC returns a struct through a pointer."""

    def sizes(function: Function) -> tuple[list[int], list[int]]:
        return [result.size for result in function.results], [param.size for param in function.params]

    if sizes(declared) != sizes(defined):
        raise Unsupported(f"this compiler calls `{declared.header()}`, but {origin} is `{defined.header()}`")


def _is_marker(item: Statement) -> bool:
    """Whether a comment belongs to a declaration, which is about to move."""
    return isinstance(item, Comment) and any(mark in item.text for mark in (" DECL: ", " DEF: ", ".globl"))


def _in_order(variables: dict[str, Variable], graph: dict[str, set[str]]) -> list[Variable]:
    """Each variable after those whose address it starts with."""
    needs = {name: sorted(graph[name] & variables.keys() - {name}) for name in variables}
    try:
        return [variables[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise CompileError(
            f"PTX cannot declare variables that point to each other: {error.args[1]}"
        ) from None


def _hoist_shared(module: Module) -> Module:
    """Move the arrays of SHARED to the module, so that each stays one if a compiler repeats its code."""
    arrays: dict[str, Variable] = {}

    def without(body: list[Statement]) -> list[Statement]:
        kept: list[Statement] = []
        for statement in body:
            if isinstance(statement, Variable) and statement.name.startswith(_SHARED_PREFIX):
                arrays[statement.name] = statement
            else:
                kept.append(Block(without(statement.body)) if isinstance(statement, Block) else statement)
        return kept

    functions = [replace(function, body=without(function.body or [])) for function in module.functions]
    return Module([*module.replacing(functions).items, *arrays.values()])
