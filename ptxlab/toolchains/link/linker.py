"""Making a compiler's PTX a whole program that ptxas accepts."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from ptxlab.errors import CompileError, Unsupported
from ptxlab.ptx import Comment, Function, Module, Statement, Variable
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains.base import Output, Unit
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.link import libm, runtime
from ptxlab.toolchains.link.library import Library, declarations, definitions
from ptxlab.toolchains.names import demangled, source_name
from ptxlab.toolchains.numba.functions import device_functions
from ptxlab.toolchains.nvidia.libraries import NVRTC

# The driver supplies these.
SYSTEM_CALLS = frozenset({"vprintf", "malloc", "free", "__assertfail"})
# Variables of compilers and of ptxlab's headers, and those that are local to a function.
_MADE_UP = re.compile(r"ptxlab|\$|^_Z[ZTG]|^__|threadIdx|blockIdx|blockDim|gridDim|warpSize|^_ZL?St")
# A compiler's own libraries. The collection holds what is still undefined, and changes as they are linked.
Supplier = Callable[[Collection[str]], Iterable[Library]]


def link(unit: Unit, output: Output, own_libraries: Supplier = lambda wanted: ()) -> Output:
    """What the kernels can reach, declared before use, with all that they need from libraries."""
    module, kernels = output.module, [kernel.name for kernel in unit.kernels]
    graph = symbols.references(module)
    used = symbols.reachable(graph, [*kernels, *symbols.aliases(module), *_host_symbols(unit, module)])
    defined = {item.name for item in definitions(module)} | symbols.aliases(module).keys()
    external = {item.name: item for item in declarations(module) if item.name in used - defined}
    origins = []
    for library in _libraries(unit, external, own_libraries):
        found = sorted(library.origins.keys() & external.keys())
        for name in found:
            if isinstance(declared := external.pop(name), Function):
                _check_call(declared, library.module.function(name), library.origins[name])
        needed = symbols.reachable(library.references, found) - defined
        items = [item for item in definitions(library.module) if item.name in needed]
        module = Module([*module.items, *items]).requiring(library.version) if found else module
        graph |= {name: library.references[name] for name in needed}
        used |= needed
        defined |= {item.name for item in items}
        external |= {i.name: i for i in declarations(library.module) if i.name in needed - defined}
        origins += [library.origins[name] for name in found]
    if missing := sorted(external.keys() - SYSTEM_CALLS):
        verb = "calls" if isinstance(external[missing[0]], Function) else "uses"
        users, wanted = " or ".join(map(source_name, kernels)), ", ".join(map(demangled, missing))
        raise CompileError(f"{users} {verb} {wanted}, which nothing defines")
    functions = [function for function in module.functions if function.name in used]
    # GCC declares variables and library functions after their use, which ptxas rejects.
    prototypes = [replace(f, body=None) for f in functions if not f.is_kernel]
    prototypes += [p for p in module.prototypes if p.name in symbols.aliases(module)]
    variables = _in_order({v.name: v for v in module.variables if v.name in used}, graph)
    start = next(n for n, item in enumerate(module.items) if isinstance(item, Function | Variable))
    head = [item for item in module.items[:start] if not _is_marker(item)]
    tail = [item for item in module.items[start:] if not isinstance(item, Function | Variable | Comment)]
    linked = Module([*head, *external.values(), *prototypes, *variables, *functions, *tail])
    return replace(output, module=linked, libraries=tuple(dict.fromkeys(origins)))


def _host_symbols(unit: Unit, module: Module) -> list[str]:
    """CUDA's host code may copy to and from a variable that no kernel uses."""
    if unit.source.language != Language.CUDA:
        return []
    stored = (v.name for v in module.variables if v.space in ("global", "const") and v.linkage != "extern")
    return [name for name in stored if not _MADE_UP.search(name)]


def _libraries(unit: Unit, wanted: Collection[str], own_libraries: Supplier) -> Iterator[Library]:
    """Those that can supply something still `wanted`, which changes as they do."""
    if wanted:
        yield from device_functions(unit, set(wanted))
        yield from own_libraries(wanted)
    for listed in libm.LISTS:
        if libm.names((listed,)).intersection(wanted):
            unit.extra_includes.add(NVRTC.find())
            yield libm.library(unit.target, listed)
    if wanted:
        yield runtime.strings()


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
